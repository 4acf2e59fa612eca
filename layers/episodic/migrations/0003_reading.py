from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("episodic", "0002_run_episodes")]

    operations = [
        migrations.AddField(
            model_name="episode",
            name="reading",
            field=models.JSONField(
                editable=False,
                help_text=(
                    "How each sentence was read, without its words. Null if never noted, empty once the words changed."
                ),
                null=True,
            ),
        ),
    ]
