"""What the sample's scripts share, and the clock that lets them play in the past."""

import heapq
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from importlib.resources import files
from itertools import takewhile
from typing import Any
from unittest.mock import patch

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from layers.core.models import EndUser, Trace, Usage, Workspace
from layers.core.workspaces import ensure_end_user
from services.metrics.counting import recount

Script = Iterator[datetime]
"""A generator that yields the time of its next step, and takes that step when it is resumed."""

ACTOR = "demo"
MARK = {"sample": True}
Sample = dict[str, Any]


def play(scripts: Iterable[Script], *, until: datetime) -> None:
    """Take the steps of all the scripts in the order of time, with Django's clock set back in this process.

    So each service dates its own rows. The clock runs on during each step, and never goes back.
    """
    behind = timedelta.max

    class SetBack(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> Any:
            return datetime.now(tz) - behind

    # Models hold `timezone.now` itself as their default, so it is the name inside it that has to change.
    with patch.object(timezone, "datetime", SetBack):
        for moment in takewhile(lambda moment: moment <= until, heapq.merge(*scripts)):
            behind = min(behind, datetime.now(UTC) - moment)


def date_the_rest(workspace: Workspace) -> None:
    """Backdate what Postgres dates by its own clock: each memory's last load, and the events of the rollups."""
    traces = Trace.objects.filter(workspace=workspace, loaded__contains=[OuterRef("memory")]).order_by("-created_at")
    Usage.objects.filter(memory__workspace=workspace).update(last_loaded_at=Subquery(traces.values("created_at")[:1]))
    recount(workspace)


@dataclass(frozen=True)
class SampleStage:
    """The workspace that the scripts fill, and the time from which they count back."""

    workspace: Workspace
    end: datetime
    """The real time of the load."""

    def ago(self, days: float, *, minutes: float = 0) -> datetime:
        return self.end - timedelta(days=days, minutes=minutes)

    def user(self, user_id: str) -> EndUser:
        return ensure_end_user(workspace=self.workspace, user_id=user_id)


def read(name: str) -> Sample:
    """Read one of the sample's TOML files."""
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
