from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("working", "0006_withholding"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="role_play_from",
            field=models.PositiveIntegerField(help_text="The position of the message that opened one.", null=True),
        ),
    ]
