from datetime import timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.db import migrations, models

from layers.semantic.time_zones import likely_offset

FROM_MESSAGES = """
    UPDATE semantic_card c SET utc_offset = said.utc_offset
    FROM working_source s JOIN working_message said ON said.id = s.message_id
    WHERE s.memory_id = c.memory_id AND said.at = c.last_said_at
"""
BATCH = 1000


def fill_in(apps: Any, editor: Any) -> None:
    editor.execute(FROM_MESSAGES)
    cards = apps.get_model("semantic", "Card")
    by_message = apps.get_model("working", "Source").objects.filter(
        memory=models.OuterRef("pk"), message__at=models.OuterRef("last_said_at")
    )
    names = ("pk", "last_said_at", "ending", "memory__said_on", "memory__valid_until", "memory__workspace__time_zone")
    rows = cards.objects.exclude(models.Exists(by_message)).values_list(*names).iterator(BATCH)
    filled = (
        cards(pk=pk, utc_offset=likely_offset(at, day, end if ending in ("", "expired") else None, ZoneInfo(zone)))
        for pk, at, ending, day, end, zone in rows
    )
    while batch := list(islice(filled, BATCH)):
        cards.objects.bulk_update(batch, ["utc_offset"])


class Migration(migrations.Migration):
    dependencies = [("semantic", "0005_evidence_labels"), ("working", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="card",
            name="utc_offset",
            field=models.DurationField(default=timedelta, help_text="That of the clock by which its days end."),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
