"""Whether the worker and the scheduler are running."""

from datetime import datetime, timedelta

from django.utils import timezone

from layers.observability.models import Pulse

# The scheduler sends a task every ten seconds, so neither is ever idle for this long.
SILENT_AFTER = timedelta(seconds=60)


def beat(process: Pulse.Process) -> None:
    pulse = Pulse(process=process, at=timezone.now())
    Pulse.objects.bulk_create([pulse], update_conflicts=True, unique_fields=["process"], update_fields=["at"])


def last_seen() -> dict[str, datetime]:
    return dict(Pulse.objects.values_list("process", "at"))


def is_silent(seen: datetime | None) -> bool:
    return seen is None or timezone.now() - seen > SILENT_AFTER
