"""What other rules would do, beside what the live ones will. It only reads."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Right
from django.utils.translation import gettext as _

from dashboard.forgetting.prospects import Prospect, prospects_in_order
from dashboard.labels import kind_label, layer_label
from dashboard.listing import MOST_COUNTED
from dashboard.overview.amounts import change, whole
from layers.core.models import Memory, State, Workspace
from layers.core.policy import Forgetting
from layers.lifecycle import sweeping
from layers.lifecycle.outlook import going

EXAMPLES = 5


@dataclass(frozen=True)
class Comparison:
    label: str
    live: int
    tried: int
    most: int | None = None
    """Where counting stopped."""

    @property
    def cells(self) -> list[str]:
        counts = [whole(count) + "+" * (count == self.most) for count in (self.live, self.tried)]
        return [*counts, "?" if self.most in (self.live, self.tried) else change(self.tried - self.live)]


@dataclass(frozen=True)
class DryRun:
    kinds: list[Comparison]
    deletions: list[Comparison]
    more: int
    fewer: int
    would_go: list[Prospect]
    would_stay: list[Prospect]
    one_in: int
    """Above 1, only one memory in so many was tried, and the counts of memories are scaled up from those."""


def dry_run(workspace: Workspace, live: Forgetting, tried: Forgetting, *, by: datetime) -> DryRun:
    """Both sets of rules meet the same sample, of all ages: stricter rules tell most on the younger memories."""
    active = Memory.objects.filter(workspace=workspace, state=State.ACTIVE)
    one_in = math.ceil(active.count() / MOST_COUNTED) or 1

    def kinds_going(rules: Forgetting) -> dict[UUID, tuple[str, str]]:
        rows = _sample(going(workspace, rules, by=by), one_in)
        return {pk: (layer, kind) for pk, layer, kind in rows.values_list("pk", "layer", "kind")}

    before = kinds_going(live)
    after = before if tried == live else kinds_going(tried)
    more, fewer = [pk for pk in after if pk not in before], [pk for pk in before if pk not in after]
    old, new = Counter(before.values()), Counter(after.values())
    now, then = _deletions(workspace, live), _deletions(workspace, tried)
    return DryRun(
        kinds=[
            Comparison(
                f"{layer_label(layer)} · {kind_label(kind)}", one_in * old[layer, kind], one_in * new[layer, kind]
            )
            for (layer, kind), _count in (old | new).most_common()
        ],
        deletions=[Comparison(label, count, then[label], MOST_COUNTED) for label, count in now.items()],
        more=one_in * len(more),
        fewer=one_in * len(fewer),
        would_go=prospects_in_order(more[:EXAMPLES], tried),
        would_stay=prospects_in_order(fewer[:EXAMPLES], tried),
        one_in=one_in,
    )


def _sample(memories: QuerySet[Memory], one_in: int) -> QuerySet[Memory]:
    """By the last digits of their ids, which are random."""
    last = f"{16**6 // one_in - 1:06x}"
    return memories.alias(digits=Right(Cast("pk", TextField()), 6)).filter(digits__lte=last)


def _deletions(workspace: Workspace, rules: Forgetting) -> dict[str, int]:
    rows: dict[str, QuerySet[Any]] = {
        _("Forgotten memories purged"): sweeping.past_grace(rules).filter(forgotten__workspace=workspace),
        _("Messages emptied"): sweeping.messages_past(rules).filter(conversation__subject__workspace=workspace),
        _("Turns deleted"): sweeping.traces_past(rules).filter(workspace=workspace, subject__isnull=False),
    }
    return {label: found.order_by().values("pk")[:MOST_COUNTED].count() for label, found in rows.items()}
