import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0020_judges_odds"),
        ("semantic", "0008_echo"),
        ("working", "0008_off_the_record"),
    ]

    operations = [
        migrations.CreateModel(
            name="ForgetRequest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.PositiveIntegerField(help_text="Where it begins in the message's text.")),
                ("end", models.PositiveIntegerField()),
                (
                    "off_the_record",
                    models.BooleanField(help_text="It is about its own message, and nothing said before."),
                ),
                ("speaker", models.CharField(max_length=255)),
                ("said_at", models.DateTimeField()),
                (
                    "memory_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        help_text="What it took, and nobody has restored.",
                        size=None,
                    ),
                ),
                (
                    "restored_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list, size=None),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "deleted_at",
                    models.DateTimeField(help_text="When its words and memories were deleted for good.", null=True),
                ),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="forget_requests",
                        to="working.message",
                    ),
                ),
                ("subject", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="core.subject")),
            ],
        ),
    ]
