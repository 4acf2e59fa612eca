"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("media", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex(
                    model_name="attachment",
                    name="attachment_by_content",
                ),
                migrations.AlterField(
                    model_name="attachment",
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
                    model_name="attachment",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="attachment",
                    name="fingerprint",
                    field=models.CharField(
                        blank=True, help_text="Empty if it is encrypted: it would test a guess.", max_length=32
                    ),
                ),
                migrations.AddIndex(
                    model_name="attachment",
                    index=models.Index(fields=["end_user", "fingerprint"], name="attachment_by_content"),
                ),
            ],
        ),
    ]
