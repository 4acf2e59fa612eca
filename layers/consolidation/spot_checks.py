"""The weekly spot check: a random sample of current memories joins the review inbox, where `judging` decides it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db import connection, transaction
from django.db.models import Count, DateField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import TruncWeek
from django.utils import timezone

from layers.core import audit
from layers.core.models import Layer, Memory, ReviewItem, State, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.core.policy import policy_of
from layers.core.reviews import SPOT_CHECK
from layers.core.workspaces import lock_owner
from layers.semantic.models import Kind

CONFIRMED = "confirm"
ACTOR = "job:spot_check"
# One page in a hundred of the table is read. That will do if it holds this many memories for each that is drawn:
# neighbours on a page are then seldom drawn together. If it does not, the workspace is small enough to read whole.
SAMPLED_PERCENT, POOL_FOR_EACH = 1, 20
_POOL = "SELECT id FROM core_memory TABLESAMPLE SYSTEM (%s) WHERE workspace_id = %s ORDER BY random() LIMIT %s"


@dataclass(frozen=True)
class Week:
    monday: date
    answered: int
    confirmed: int


def checks_of(workspace: Workspace) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(workspace=workspace, kind=SPOT_CHECK)


def week_start(workspace: Workspace) -> datetime:
    today = timezone.localdate(timezone=workspace.zone)
    return datetime.combine(today - timedelta(days=today.weekday()), time.min, workspace.zone)


def draw_weekly() -> None:
    """Draw for each workspace that has had no sample this week, so that a hub which was off on Monday catches up."""
    for workspace in Workspace.objects.all():
        monday = week_start(workspace)
        with transaction.atomic():
            lock_owner(workspace.pk, None)
            if not checks_of(workspace).filter(Q(created_at__gte=monday) | Q(state=ReviewItem.State.OPEN)).exists():
                draw(workspace=workspace, actor=ACTOR, stored_by=monday)


@transaction.atomic
def draw(*, workspace: Workspace, actor: str, stored_by: datetime | None = None) -> list[ReviewItem]:
    """Fill the open checks up to the policy's size."""
    lock_owner(workspace.pk, None)
    room = policy_of(workspace).spot_check_size - checks_of(workspace).filter(state=ReviewItem.State.OPEN).count()
    if room <= 0:
        return []
    items = ReviewItem.objects.bulk_create(
        ReviewItem(workspace=workspace, subject_id=memory.subject_id, kind=SPOT_CHECK, memory=memory)
        for memory in _sample(workspace, room, stored_by or timezone.now())
    )
    if items:
        audit.record(workspace_id=workspace.pk, actor=actor, action="review.draw", target=workspace, count=len(items))
    return items


def weeks_of(workspace: Workspace, *, latest: int) -> list[Week]:
    """Oldest first, without those that have no answer. A check counts in the week in which it was drawn."""
    since = week_start(workspace) - timedelta(weeks=latest - 1)
    answered = checks_of(workspace).filter(state=ReviewItem.State.DECIDED, created_at__gte=since)
    weeks = answered.values(monday=TruncWeek("created_at", DateField(), tzinfo=workspace.zone)).order_by("monday")
    counted = weeks.annotate(answered=Count("pk"), confirmed=Count("pk", filter=Q(decision=CONFIRMED)))
    return [Week(**week) for week in counted]


def _sample(workspace: Workspace, size: int, stored_by: datetime) -> list[Memory]:
    """Skills and disputed cards have reviews of their own, a profile repeats cards, and no memory is checked twice."""
    checked = checks_of(workspace).filter(memory=OuterRef("pk")).exclude(state=ReviewItem.State.MOOT)
    current = Memory.objects.filter(workspace=workspace, state=State.ACTIVE, outdated=False, created_at__lte=stored_by)
    own = current.exclude(layer=Layer.PROCEDURAL).exclude(kind__in=[Kind.PORTRAIT, ITEM_KIND])
    shuffled = own.exclude(Exists(checked)).only("subject").order_by("?")
    with connection.cursor() as cursor:
        cursor.execute(_POOL, [SAMPLED_PERCENT, workspace.pk, size * POOL_FOR_EACH])
        pool = [pk for (pk,) in cursor]
    drawn = list(shuffled.filter(pk__in=pool)[:size]) if len(pool) == size * POOL_FOR_EACH else []
    return drawn if len(drawn) == size else list(shuffled[:size])
