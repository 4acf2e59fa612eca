"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("evaluation", "0003_retired_settings"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="goldenquestion",
                    name="golden_question_unique",
                ),
                migrations.AlterField(
                    model_name="goldenquestion",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="goldenquestion",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AddConstraint(
                    model_name="goldenquestion",
                    constraint=models.UniqueConstraint(
                        fields=("golden_set", "end_user", "digest"), name="golden_question_unique"
                    ),
                ),
            ],
        ),
    ]
