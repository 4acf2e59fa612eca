"""A user's page: their profile, and what happened to their memory in order."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Case, Exists, F, IntegerChoices, OuterRef, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.memories.details import marked_diff
from layers.core.models import EndUser, Layer, Memory, Revision, State
from layers.procedural.models import Run
from layers.semantic.graph import known_entities
from layers.semantic.models import Card
from layers.semantic.profile import Profile, profile_of
from layers.semantic.rulings import RELEASED, WITHHELD
from layers.working.models import Message, Role
from services.llm.proposals import portrait_of

# --- The profile

# Of each section. The list of memories has the rest.
SHOWN = 12


@dataclass(frozen=True)
class ProfileSection:
    heading: str
    cards: list[Card]
    unshown: int


@dataclass(frozen=True)
class Glance:
    """A profile, arranged for reading."""

    speakers: list[str]
    """Those who can have a profile. An empty name stands for the user."""
    speaker: str
    profile: Profile
    sections: list[ProfileSection]
    portrait: Card | None


def glance_at(end_user: EndUser, speaker: str) -> Glance:
    """The profile of a user, or of one of their speakers.

    Where every message names its speaker, there is no profile of "the user", and the first speaker's is shown.
    """
    has_own = (
        not end_user.speakers
        or known_entities(workspace=end_user.workspace).filter(end_user=end_user, is_user=True).exists()
    )
    speakers = ["", *end_user.speakers] if has_own else end_user.speakers
    speaker = speaker if speaker in speakers else speakers[0]
    profile = profile_of(end_user=end_user, speaker=speaker)
    sections = {
        gettext("Standing instructions"): profile.instructions,
        gettext("Constraints"): profile.constraints,
        gettext("Likes"): profile.likes,
        gettext("Dislikes"): profile.dislikes,
        gettext("Plans"): profile.plans,
        gettext("For the time being"): profile.states,
        gettext("Also known"): profile.other,
    }
    return Glance(
        speakers,
        speaker,
        profile,
        [ProfileSection(name, cards[:SHOWN], len(cards[SHOWN:])) for name, cards in sections.items() if cards],
        None if speaker else portrait_of(end_user),
    )


# --- The timeline

PAGE = 60
LONGEST = 400


class Happening(IntegerChoices):
    """The kinds of event on a timeline, in the order in which they follow from one another at one moment."""

    SAID = 1, _("Said")
    LEARNED = 2, _("Learned")
    CHANGED = 3, _("Changed")
    RAN = 4, _("Task")


@dataclass(frozen=True)
class TimelineEvent:
    happening: Happening
    at: datetime
    row: Message | Memory | Run
    words: str
    revision: Revision | None = None
    successor: Memory | None = None

    @property
    def day(self) -> date:
        return timezone.localdate(self.at)


def timeline(
    end_user: EndUser, only: Happening | None, page_number: str | None
) -> tuple[Page[Any], list[TimelineEvent]]:
    """One page of what a user said and what the hub learned and changed, the newest first."""
    streams: dict[Happening, QuerySet[Any]] = {
        Happening.SAID: Message.objects.filter(conversation__end_user=end_user, role=Role.USER).annotate(when=F("at")),
        Happening.LEARNED: Memory.objects.filter(end_user=end_user, layer=Layer.SEMANTIC).annotate(when=F("at")),
        Happening.CHANGED: _changes(end_user),
        Happening.RAN: Run.objects.filter(end_user=end_user).only("task", "outcome").annotate(when=F("at")),
    }
    first, *others = (
        rows.annotate(happening=Value(happening.value), key=Cast("pk", TextField())).values_list(
            "when", "happening", "key"
        )
        for happening, rows in streams.items()
        if only in (None, happening)
    )
    ordered = first.union(*others, all=True).order_by("-when", "-happening", "-key")
    page = Paginator(ordered, PAGE).get_page(page_number)
    events = {
        (happening, str(row.pk)): _event(happening, row)
        for happening, rows in streams.items()
        for row in rows.filter(pk__in=[key for _when, of, key in page if of == happening])
    }
    return page, [events[happening, key] for _when, happening, key in page if (happening, key) in events]


def _changes(end_user: EndUser) -> QuerySet[Revision]:
    """The versions that changed a text or a pin, ended a memory or brought it back."""
    standing = Case(When(state=State.DISPUTED, then=Value(State.ACTIVE)), default="state")
    revisions = Revision.objects.annotate(standing=standing)
    before = revisions.filter(memory=OuterRef("memory"), version=OuterRef("version") - 1)
    alike = before.filter(text=OuterRef("text"), pinned=OuterRef("pinned"), standing=OuterRef("standing"))
    # A replacement happens when the user says so, however much later the hub hears of it.
    replaced = When(Exists(before.filter(standing=State.ACTIVE)), state=State.SUPERSEDED, then="valid_until")
    return (
        revisions.filter(~Exists(alike), memory__end_user=end_user, version__gt=1)
        .exclude(reason__in=[WITHHELD, RELEASED])  # these only follow from another memory's change
        .annotate(when=Coalesce(Case(replaced), "created_at"), text_before=Subquery(before.values("text")))
        .select_related("memory__card__replaced_by__memory")
    )


def _event(happening: Happening, row: Any) -> TimelineEvent:
    if happening is Happening.RAN:
        return TimelineEvent(happening, row.when, row, Truncator(row.task).chars(LONGEST))
    if happening is not Happening.CHANGED:
        return TimelineEvent(happening, row.when, row, Truncator(row.text).chars(LONGEST) or "—")
    card = getattr(row.memory, "card", None)
    is_replaced = card and card.replaced_by and row.state == State.SUPERSEDED and row.text == row.text_before
    successor = card.replaced_by.memory if card and is_replaced else None
    return TimelineEvent(happening, row.when, row.memory, marked_diff(row.text_before, row.text), row, successor)
