from django.db import migrations

import layers.core.models.encryption


class Migration(migrations.Migration):
    dependencies = [("procedural", "0003_sealing")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="turns",
            field=layers.core.models.encryption.EncryptedJSONField(
                blank=True,
                default=list,
                help_text="The user's own messages, until its job has read them for requests to forget.",
            ),
        ),
    ]
