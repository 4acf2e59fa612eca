from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0019_withholding"),
    ]

    operations = [
        migrations.AddField(
            model_name="reviewitem",
            name="odds",
            field=models.JSONField(editable=False, help_text="The judge's, if it was asked about the two.", null=True),
        ),
    ]
