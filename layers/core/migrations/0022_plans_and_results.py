from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0021_retired_settings")]

    operations = [
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("kind", "plan"), ("outdated", False)),
                fields=["subject", "-at"],
                name="memory_plans",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("kind", "observation"), ("outdated", False), ("sensitivity", "high")),
                fields=["subject"],
                name="memory_sealed_results",
            ),
        ),
    ]
