"""Drawing memories for a spot check, and a reviewer's decision on one that was drawn or reported."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import Any

from django.db import connection, transaction
from django.db.models import Count, DateField, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, TruncWeek
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit, reviews
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import Layer, Memory, ReviewItem, Revision, State, Workspace
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND
from layers.core.policy import policy_of
from layers.core.reviews import SPOT_CHECK
from layers.core.sensitive_data import guarded_reason
from layers.core.workspaces import lock_owner
from layers.semantic import editing
from layers.semantic.models import Card, CardKind
from layers.semantic.rulings import ruling
from services.recall.block import DOUBTFUL_BELOW
from services.recall.feedback import REPORT

# --- Drawing a random sample of current memories for the review inbox

CONFIRMED = "confirm"
ACTOR = "job:spot_check"
# One page in a hundred of the table is read. That will do if it holds this many memories for each that is drawn:
# neighbours on a page are then seldom drawn together. If it does not, the workspace is small enough to read whole.
SAMPLED_PERCENT, POOL_FOR_EACH = 1, 20
_POOL = "SELECT id FROM core_memory TABLESAMPLE SYSTEM (%s) WHERE workspace_id = %s ORDER BY random() LIMIT %s"


@dataclass(frozen=True)
class Week:
    """How one week's spot checks were answered."""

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
        ReviewItem(workspace=workspace, end_user_id=memory.end_user_id, kind=SPOT_CHECK, memory=memory)
        for memory in _sample(workspace, room, stored_by or timezone.now())
    )
    if items:
        audit.record(workspace_id=workspace.pk, actor=actor, action="review.draw", target=workspace, count=len(items))
    return items


def weeks_of(workspace: Workspace, *, latest: int) -> list[Week]:
    """Return the latest weeks that have an answer, oldest first. A check counts in the week in which it was drawn."""
    since = week_start(workspace) - timedelta(weeks=latest - 1)
    answered = checks_of(workspace).filter(state=ReviewItem.State.DECIDED, created_at__gte=since)
    weeks = answered.values(monday=TruncWeek("created_at", DateField(), tzinfo=workspace.zone)).order_by("monday")
    counted = weeks.annotate(answered=Count("pk"), confirmed=Count("pk", filter=Q(decision=CONFIRMED)))
    return [Week(**week) for week in counted]


def _sample(workspace: Workspace, size: int, stored_by: datetime) -> list[Memory]:
    """Draw current memories at random.

    Skills and disputed cards have reviews of their own, a profile repeats cards, and no memory is checked twice.
    """
    checked = checks_of(workspace).filter(memory=OuterRef("pk")).exclude(state=ReviewItem.State.MOOT)
    current = Memory.objects.filter(workspace=workspace, state=State.ACTIVE, outdated=False, created_at__lte=stored_by)
    own = current.exclude(layer=Layer.PROCEDURAL).exclude(kind__in=[CardKind.PORTRAIT, ITEM_KIND])
    shuffled = own.exclude(Exists(checked)).only("end_user").order_by("?")
    with connection.cursor() as cursor:
        cursor.execute(_POOL, [SAMPLED_PERCENT, workspace.pk, size * POOL_FOR_EACH])
        pool = [pk for (pk,) in cursor]
    drawn = list(shuffled.filter(pk__in=pool)[:size]) if len(pool) == size * POOL_FOR_EACH else []
    return drawn if len(drawn) == size else list(shuffled[:size])


# --- Deciding on a memory that was drawn or reported

DOUBTED = DOUBTFUL_BELOW / 2


class MemoryDecision(StrEnum):
    KEEP = "keep"
    CONFIRM = CONFIRMED
    CORRECT = "correct"
    DOUBT = "doubt"
    """The prompt block marks it as unsure."""
    ARCHIVE = "archive"


@transaction.atomic
def decide(*, item: ReviewItem, decision: MemoryDecision, actor: str, reason: str = "", text: str = "") -> None:
    """Carry out a reviewer's decision on one memory, and keep what is needed to undo it.

    Raise `AlreadyDecided` if another reviewer, or a change to the memory, got there since `item` was read.
    """
    memory = _locked(item)
    if item.state != ReviewItem.State.OPEN or _overtaken().filter(pk=item.pk).exists():
        raise AlreadyDecided(gettext("This item has already been settled."))
    if decision is MemoryDecision.CORRECT and editing.checked_text(text) == memory.text:
        raise InvalidInput("text", gettext("That is what it already says."))
    reason = guarded_reason(reason, item.workspace)
    touched = [memory, *(_twins(memory) if decision is MemoryDecision.DOUBT else [])]
    before = [_snapshot(one) for one in touched]
    if decision is MemoryDecision.CONFIRM:
        Card.objects.filter(pk=memory.pk).update(confirmed=True)
    elif decision is MemoryDecision.CORRECT:
        editing.correct(memory=memory, text=text, actor=actor, reason=reason)
    elif decision is MemoryDecision.ARCHIVE:
        editing.archive(memory=memory, actor=actor, reason=reason)
    elif decision is MemoryDecision.DOUBT:
        for one in touched:
            revise_memory(memory=one, actor=actor, reason=reason or "doubted", confidence=min(one.confidence, DOUBTED))
    after = {str(one.pk): _content(one) for one in Memory.objects.filter(pk__in=[one.pk for one in touched])}
    decided = {"decision": decision, "reason": reason, "decided_by": actor, "decided_at": timezone.now()}
    reviews.update(
        item, state=ReviewItem.State.DECIDED, undo={"before": before, "after": after}, snoozed_until=None, **decided
    )
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.decide", target=item, decision=decision)


@transaction.atomic
def undo(*, item: ReviewItem, actor: str) -> None:
    """Put back the memory and reopen the item, unless the memory has changed since."""
    _locked(item)
    if item.state != ReviewItem.State.DECIDED:
        raise AlreadyDecided(gettext("There is no decision to undo."))
    memories = {str(one.pk): one for one in Memory.objects.filter(pk__in=item.undo["after"])}
    if any(_content(one) != item.undo["after"][pk] for pk, one in memories.items()):
        raise AlreadyDecided(gettext("The memory has changed since that decision, so it cannot be undone."))
    with ruling():
        for snapshot in item.undo["before"]:
            if snapshot["id"] in memories:
                _put_back(memories[snapshot["id"]], snapshot, actor)
    # Whatever was reported meanwhile belongs to this item again.
    _close(item.memory.reviews.filter(kind=item.kind, state=ReviewItem.State.OPEN))
    reviews.update(item, state=ReviewItem.State.OPEN, decision="", reason="", decided_by="", decided_at=None, undo={})
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.undo", target=item)


def close_overtaken(workspace_id: int) -> None:
    """Close the open items whose memory has been replaced, archived or reworded since they were filed."""
    _close(_overtaken().filter(workspace=workspace_id))


def _overtaken() -> QuerySet[ReviewItem]:
    filed = Revision.objects.filter(memory=OuterRef("memory"), created_at__lte=OuterRef("created_at"))
    wording = Coalesce(Subquery(filed.order_by("-version").values("text")[:1]), "memory__text")
    items = ReviewItem.objects.filter(kind__in=[REPORT, SPOT_CHECK], state=ReviewItem.State.OPEN).alias(then=wording)
    return items.filter(~Q(memory__state__in=CURRENT_STATES) | ~Q(then=F("memory__text")))


def _close(items: QuerySet[ReviewItem]) -> None:
    still_open = ReviewItem.objects.filter(pk__in=items, state=ReviewItem.State.OPEN)
    still_open.update(state=ReviewItem.State.MOOT, decided_at=timezone.now())


def _locked(item: ReviewItem) -> Memory:
    lock_owner(item.workspace_id, item.end_user_id)
    reviews.read_again(item)
    return Memory.objects.get(pk=item.memory_id)


def _twins(memory: Memory) -> QuerySet[Memory]:
    """Return a card's current episodes, or an episode's current cards.

    A recall loads either a card or its episode, so a doubt on one alone might never reach the prompt.
    """
    cards = Memory.objects.filter(card__evidence__episode=memory)
    episodes = Memory.objects.filter(supports__card=memory.pk)
    return (episodes if hasattr(memory, "card") else cards).filter(state__in=CURRENT_STATES).distinct()


def _snapshot(memory: Memory) -> dict[str, Any]:
    marks = Card.objects.filter(pk=memory.pk).values("confirmed", "curated").first()
    return {"id": str(memory.pk), "version": memory.version, "card": marks}


def _content(memory: Memory) -> list[Any]:
    """Describe a memory so that a later change shows.

    An item holds no words, so the first version that had them stands for them.
    """
    wording = memory.revisions.filter(text=F("memory__text")).earliest("version").version
    return [wording, memory.state in CURRENT_STATES, memory.confidence]


def _put_back(memory: Memory, snapshot: dict[str, Any], actor: str) -> None:
    then = memory.revisions.get(version=snapshot["version"])
    if memory.state not in CURRENT_STATES:
        editing.restore(memory=memory, actor=actor, reason="undone")
    if memory.text != then.text:
        editing.correct(memory=memory, text=then.text, actor=actor, reason="undone")
    if memory.confidence != then.confidence:
        revise_memory(memory=memory, actor=actor, reason="undone", confidence=then.confidence)
    if snapshot["card"]:
        Card.objects.filter(pk=memory.pk).update(**snapshot["card"])
