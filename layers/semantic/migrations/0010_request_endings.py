from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("semantic", "0009_forget_requests")]

    operations = [
        migrations.AddField(
            model_name="forgetrequest",
            name="endings",
            field=models.JSONField(
                default=dict,
                help_text="By id, why each card that was history already had ended, and what had replaced it.",
            ),
        ),
    ]
