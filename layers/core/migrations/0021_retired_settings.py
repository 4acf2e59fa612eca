from django.apps.registry import Apps
from django.db import migrations

from layers.core.policy import RETIRED, with_retired_told, without_retired


def retire(apps: Apps, schema_editor: object) -> None:
    for version in apps.get_model("core", "PolicyVersion").objects.exclude(overrides={}):
        version.reason = with_retired_told(version.reason, version.overrides)
        version.overrides = without_retired(version.overrides)
        version.save(update_fields=["reason", "overrides"])
    dotted = {f"{section}.{name}" for section, names in RETIRED.items() for name in names}
    for fit in apps.get_model("core", "PolicyFit").objects.filter(report__has_key="changes"):
        fit.report["changes"] = {name: one for name, one in fit.report["changes"].items() if name not in dotted}
        fit.save(update_fields=["report"])
    # A fit that is under way measures its questions again, since the signals are others.
    apps.get_model("core", "FitCase").objects.update(measured=None)


class Migration(migrations.Migration):
    dependencies = [("core", "0020_judges_odds")]

    operations = [migrations.RunPython(retire, migrations.RunPython.noop)]
