"""What the inbox needs to know about one kind of item."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from django.forms import BaseForm, Form
from django_stubs_ext import StrOrPromise

from layers.core.models import ReviewItem


@dataclass(frozen=True)
class Choice:
    value: str
    key: str
    label: StrOrPromise
    effect: StrOrPromise
    """What choosing it will do."""
    done: StrOrPromise
    """What it did, for a closed item."""
    dialog: str = ""
    """The template in which the reviewer fills in `Kind.form_for`. Such a choice is not offered in bulk."""


@dataclass(frozen=True)
class Suggestion:
    choice: Choice
    why: StrOrPromise
    by_llm: bool = False


class Kind(ABC):
    name: str
    """As in `ReviewItem.kind`."""
    label: StrOrPromise
    question: StrOrPromise
    """The heading of an item's page."""
    choices: tuple[Choice, ...]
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
    def offered(self, item: ReviewItem) -> list[Choice]:
        """The choices that are open now."""

    @abstractmethod
    def context(self, item: ReviewItem) -> dict[str, Any]:
        """For the templates."""

    @abstractmethod
    def decide(self, *, item: ReviewItem, choice: Choice, actor: str, reason: str, given: Mapping[str, Any]) -> None:
        """Update `item`, or raise `AlreadyDecided`. `given` is the cleaned data of the choice's dialog."""

    @abstractmethod
    def undo(self, *, item: ReviewItem, actor: str) -> None:
        """Update `item`, or raise `AlreadyDecided`."""

    def form_for(self, item: ReviewItem, choice: Choice, data: Any) -> BaseForm:
        """The fields of a choice's dialog."""
        return Form(data)

    def can_undo(self, item: ReviewItem) -> bool:
        """Whether to offer it for the decision that stands."""
        return True

    def suggestion(self, item: ReviewItem) -> Suggestion | None:
        return None

    def taken(self, item: ReviewItem) -> Choice | None:
        return next((choice for choice in self.choices if choice.value == item.decision), None)


KINDS: dict[str, Kind] = {}
SomeKind = TypeVar("SomeKind", bound=type[Kind])


def register(kind: SomeKind) -> SomeKind:
    KINDS[kind.name] = kind()
    return kind
