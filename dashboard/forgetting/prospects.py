"""What lies ahead of a current memory, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from layers.core.models import Memory, State, Workspace
from layers.core.policy import Forgetting
from layers.lifecycle.outlook import Outlook, outlook_of, with_outlook

PARTS = {"importance": _("Importance"), "time": _("Freshness"), "use": _("Use")}
HOLDS = {
    "shared": _("It stays, because it belongs to the whole workspace."),
    "pinned": _("It stays, because it is pinned."),
    "golden": _("It stays, because a golden question expects it."),
    "disputed": _("It stays while it is disputed."),
    "important": _("It stays, because it is an important episode."),
    "evidence": _("It stays, because a current card rests on it."),
    "own_expiry": _("It has an end date of its own, so the sweep leaves it."),
}


@dataclass(frozen=True)
class Prospect:
    memory: Memory
    outlook: Outlook
    now: datetime

    @property
    def rules(self) -> Forgetting:
        return self.outlook.retention.rules

    @property
    def idle(self) -> float:
        return max(self.outlook.idle_days(self.now), 0)

    @property
    def idle_days(self) -> int:
        return int(self.idle)

    @property
    def retention(self) -> float:
        return self.outlook.retention.after(self.idle)

    @property
    def parts(self) -> list[tuple[str, float]]:
        return [(str(PARTS[name]), part) for name, part in self.outlook.retention.parts(self.idle).items()]

    @property
    def goes_on(self) -> date | None:
        return timezone.localdate(self.outlook.goes_at) if self.outlook.goes_at and self.rules.enabled else None

    @property
    def is_due(self) -> bool:
        return self.outlook.goes_at is not None and self.outlook.goes_at <= self.now

    @property
    def fate(self) -> str:
        if self.outlook.hold:
            return str(HOLDS[self.outlook.hold])
        if not self.rules.enabled:
            return gettext("It stays, because forgetting is turned off.")
        if not (self.outlook.retention.half_life and self.outlook.least_idle):
            return gettext("It stays, because the policy never forgets a memory of its kind.")
        if self.goes_on is None:
            return gettext("It stays: its importance and use keep it above the line, however long it lies idle.")
        if self.is_due:
            return gettext("It is below the line and has been idle long enough, so the next sweep forgets it.")
        when = gettext("Unless it is used again, it is forgotten from %(day)s.") % {"day": self.goes_on.isoformat()}
        if self.retention >= self.rules.line:
            return when
        days = self.outlook.least_idle
        why = ngettext(
            "It is below the line, but is kept until it has been idle for %(count)d day.",
            "It is below the line, but is kept until it has been idle for %(count)d days.",
            days,
        )
        return f"{why % {'count': days}} {when}"


def oldest_first(workspace: Workspace) -> QuerySet[Memory]:
    """The order in which to weigh a workspace that is too large to weigh whole."""
    return Memory.objects.filter(workspace=workspace, state=State.ACTIVE).order_by("at", "pk")


def prospects(memories: QuerySet[Memory], rules: Forgetting) -> list[Prospect]:
    now, rows = timezone.now(), with_outlook(memories.select_related("subject"), rules)
    return [Prospect(row, outlook_of(row, rules), now) for row in rows]


def prospects_in_order(ids: Sequence[UUID], rules: Forgetting) -> list[Prospect]:
    return sorted(prospects(Memory.objects.filter(pk__in=ids), rules), key=lambda one: ids.index(one.memory.pk))
