"""Only names in Python change. Tables, columns and indexes stay as they are."""

import django.db.models.deletion
from django.db import migrations, models

import layers.core.models.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0023_end_users"),
        ("semantic", "0010_request_endings"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint(
                    model_name="entity",
                    name="entity_one_user",
                ),
                migrations.AlterField(
                    model_name="entity",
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
                    model_name="entity",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="forgetrequest",
                    name="subject",
                    field=models.ForeignKey(
                        db_column="subject_id", on_delete=django.db.models.deletion.CASCADE, to="core.enduser"
                    ),
                ),
                migrations.RenameField(
                    model_name="forgetrequest",
                    old_name="subject",
                    new_name="end_user",
                ),
                migrations.AlterField(
                    model_name="card",
                    name="about",
                    field=layers.core.models.encryption.EncryptedTextField(
                        blank=True, help_text="An encrypted card names no entity but its speaker. This id stands in."
                    ),
                ),
                migrations.AddConstraint(
                    model_name="entity",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("is_user", True)), fields=("end_user",), name="entity_one_user"
                    ),
                ),
            ],
        ),
    ]
