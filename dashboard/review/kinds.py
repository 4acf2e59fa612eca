"""What the review inbox needs to know about a kind of item, and how it shows one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import F, Max
from django.forms import BaseForm, Form
from django.utils import timezone
from django_stubs_ext import StrOrPromise

from dashboard.transcripts import Excerpt, excerpts
from layers.core import reviews
from layers.core.models import Memory, ReviewItem, Revision
from layers.working.models import Message

# --- Kinds


@dataclass(frozen=True)
class ReviewChoice:
    """One decision that a reviewer can make. `key` is its keyboard shortcut."""

    value: str
    key: str
    label: StrOrPromise
    effect: StrOrPromise
    """What choosing it will do."""
    done: StrOrPromise
    """What it did, for a closed item."""
    dialog: str = ""
    """The template in which the reviewer fills in `ReviewKind.form_for`. Such a choice is not offered in bulk."""


@dataclass(frozen=True)
class SuggestedChoice:
    choice: ReviewChoice
    why: StrOrPromise
    by_llm: bool = False


class ReviewKind(ABC):
    """How the inbox shows, decides and undoes one kind of item. Subclass it, and decorate that with `register`."""

    name: str
    """As in `ReviewItem.kind`."""
    label: StrOrPromise
    question: StrOrPromise
    """The heading of an item's page."""
    choices: tuple[ReviewChoice, ...]
    summary_template: str
    """An item's line in the list. It is given `item`."""
    template: str
    """What an item's page shows above the choices. It is given `item` and `context`."""
    evidence_template = ""
    """What it shows below them."""
    afterwards: StrOrPromise
    """What the page of a closed item says, if it has no decision to undo."""
    stylesheets: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    """What to fetch with each item."""

    @abstractmethod
    def offered(self, item: ReviewItem) -> list[ReviewChoice]:
        """The choices that are open now."""

    @abstractmethod
    def context(self, item: ReviewItem) -> dict[str, Any]:
        """What the kind's templates need to show the item."""

    @abstractmethod
    def decide(
        self, *, item: ReviewItem, choice: ReviewChoice, actor: str, reason: str, given: Mapping[str, Any]
    ) -> None:
        """Carry out a choice and update `item`, or raise `AlreadyDecided`. `given` is its dialog's cleaned data."""

    @abstractmethod
    def undo(self, *, item: ReviewItem, actor: str) -> None:
        """Take the decision back and update `item`, or raise `AlreadyDecided`."""

    def form_for(self, item: ReviewItem, choice: ReviewChoice, data: Any) -> BaseForm:
        """The fields of a choice's dialog."""
        return Form(data)

    def can_undo(self, item: ReviewItem) -> bool:
        """Whether to offer undoing the decision that stands."""
        return True

    def suggestion(self, item: ReviewItem) -> SuggestedChoice | None:
        """The choice to recommend, if any."""
        return None

    def taken(self, item: ReviewItem) -> ReviewChoice | None:
        """The choice that the item's stored decision stands for."""
        return next((choice for choice in self.choices if choice.value == item.decision), None)


KINDS: dict[str, ReviewKind] = {}
SomeKind = TypeVar("SomeKind", bound=type[ReviewKind])


def register(kind: SomeKind) -> SomeKind:
    """Add a kind to the inbox."""
    KINDS[kind.name] = kind()
    return kind


# --- An item on a page


@dataclass(frozen=True)
class Seen:
    """What a reviewer had before them. A form sends it back, so that nobody acts on what they have not seen."""

    pk: UUID
    stamp: str
    suggested: str

    def __str__(self) -> str:
        return f"{self.pk}/{self.stamp}/{self.suggested}"

    @classmethod
    def parse(cls, text: str) -> "Seen":
        pk, stamp, suggested = text.split("/")
        return cls(UUID(pk), stamp, suggested)


@dataclass
class ReviewEntry:
    """An item together with what its kind says of it, for a page."""

    item: ReviewItem

    @property
    def kind(self) -> ReviewKind:
        return KINDS[self.item.kind]

    @cached_property
    def offered(self) -> list[ReviewChoice]:
        return self.kind.offered(self.item)

    @cached_property
    def suggestion(self) -> SuggestedChoice | None:
        return self.kind.suggestion(self.item)

    @property
    def taken(self) -> ReviewChoice | None:
        """The decision that stands."""
        stands = self.item.state in (ReviewItem.State.DECIDED, ReviewItem.State.ASKING)
        return self.kind.taken(self.item) if stands else None

    @cached_property
    def can_undo(self) -> bool:
        return self.taken is not None and self.kind.can_undo(self.item)

    @property
    def decider(self) -> str:
        return self.item.decided_by.removeprefix("user:")

    @property
    def is_open(self) -> bool:
        return self.item.state == ReviewItem.State.OPEN

    @property
    def is_snoozed(self) -> bool:
        return self.is_open and self.item.snoozed_until is not None and self.item.snoozed_until > timezone.now()

    @property
    def seen(self) -> Seen:
        return Seen(self.item.pk, reviews.stamp(self.item), self.suggestion.choice.value if self.suggestion else "")


# --- A memory's sources

SHOWN = 3


@dataclass(frozen=True)
class Sources:
    excerpts: list[Excerpt]
    """The latest first."""
    unshown: int
    correction: Revision | None
    """The version that gave it its present words, if those are not the ones that it was stored with."""
    first_words: str


def sources_of(memory: Memory) -> Sources:
    """What a reviewer checks a memory against: its latest messages, and its first words if it was corrected."""
    messages = Message.objects.filter(produced__memory=memory).select_related("conversation").order_by("-at", "-pk")
    first = memory.revisions.earliest("version")
    correction = None
    if first.text != memory.text:
        last_unlike = memory.revisions.exclude(text=F("memory__text")).aggregate(version=Max("version"))["version"]
        correction = memory.revisions.filter(version__gt=last_unlike).order_by("version").first()
    return Sources(excerpts(list(messages[:SHOWN])), max(messages.count() - SHOWN, 0), correction, first.text)
