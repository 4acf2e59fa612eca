from django.apps.registry import Apps
from django.db import migrations

from layers.core.policy import without_retired


def retire(apps: Apps, schema_editor: object) -> None:
    for run in apps.get_model("evaluation", "Evaluation").objects.filter(draft_policy__isnull=False):
        run.draft_policy = without_retired(run.draft_policy)
        run.save(update_fields=["draft_policy"])


class Migration(migrations.Migration):
    dependencies = [("evaluation", "0002_sealing")]

    operations = [migrations.RunPython(retire, migrations.RunPython.noop)]
