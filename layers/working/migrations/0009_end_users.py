"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("working", "0008_off_the_record"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="conversation",
                    name="conversation_unique",
                ),
                migrations.AlterField(
                    model_name="conversation",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="conversation",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AddConstraint(
                    model_name="conversation",
                    constraint=models.UniqueConstraint(fields=("end_user", "external_id"), name="conversation_unique"),
                ),
            ],
        ),
    ]
