"""An item as a page shows it, and as a form names it again."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.utils import timezone

from dashboard.review.kinds import KINDS, Choice, Kind, Suggestion
from layers.core import reviews
from layers.core.models import ReviewItem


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
class Entry:
    item: ReviewItem

    @property
    def kind(self) -> Kind:
        return KINDS[self.item.kind]

    @cached_property
    def offered(self) -> list[Choice]:
        return self.kind.offered(self.item)

    @cached_property
    def suggestion(self) -> Suggestion | None:
        return self.kind.suggestion(self.item)

    @property
    def taken(self) -> Choice | None:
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
