"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("procedural", "0004_run_turns"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="run",
                    name="run_unique",
                ),
                migrations.AlterField(
                    model_name="run",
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
                    model_name="run",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="skill",
                    name="fields",
                    field=models.JSONField(help_text="All of its `SkillContent`."),
                ),
                migrations.AddConstraint(
                    model_name="run",
                    constraint=models.UniqueConstraint(fields=("end_user", "external_id"), name="run_unique"),
                ),
            ],
        ),
    ]
