from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]

    operations = [
        migrations.AddIndex(model_name="item", index=models.Index(fields=["address"], name="item_by_address")),
    ]
