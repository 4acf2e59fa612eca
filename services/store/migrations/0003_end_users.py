"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("store", "0002_item_by_address"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="item",
                    name="item_unique",
                ),
                migrations.AlterField(
                    model_name="item",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                    ),
                ),
                migrations.RenameField(
                    model_name="item",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AddConstraint(
                    model_name="item",
                    constraint=models.UniqueConstraint(fields=("end_user", "address"), name="item_unique"),
                ),
            ],
        ),
    ]
