from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("working", "0007_role_play")]

    operations = [
        migrations.AddField(
            model_name="message",
            name="own_words",
            field=models.BooleanField(
                default=True,
                help_text="If not, it is an episode, and makes, ends and forgets nothing.",
                verbose_name="its speaker's own words",
            ),
        ),
        migrations.AlterField(
            model_name="message",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("pending", "Waiting for its job"),
                    ("remembered", "Remembered"),
                    ("failed", "Failed"),
                    ("small_talk", "Skipped: small talk"),
                    ("system_prompt", "Skipped: a system prompt"),
                    ("recalled_block", "Skipped: our own recalled block"),
                    ("blob", "Skipped: encoded data"),
                    ("no_text", "Skipped: no text"),
                    ("off_the_record", "Off the record"),
                    ("forget_request", "A request to forget"),
                    ("deleted", "Its words were deleted"),
                    ("expired", "Its words passed their retention period"),
                    ("purged", "Its memory was forgotten and purged"),
                ],
                default="pending",
                max_length=16,
                verbose_name="outcome",
            ),
        ),
    ]
