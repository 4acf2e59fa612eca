"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("transfer", "0004_users_of_earlier_imports"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="importednote",
                    name="imported_note_unique",
                ),
                migrations.AlterField(
                    model_name="import",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                        verbose_name="end user",
                    ),
                ),
                migrations.RenameField(
                    model_name="import",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="importednote",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="core.enduser",
                    ),
                ),
                migrations.RenameField(
                    model_name="importednote",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AddConstraint(
                    model_name="importednote",
                    constraint=models.UniqueConstraint(
                        fields=("workspace", "end_user", "digest"), name="imported_note_unique", nulls_distinct=False
                    ),
                ),
            ],
        ),
    ]
