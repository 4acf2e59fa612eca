"""What a rebuild did to one user's cards, found by comparing them before and after."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from layers.semantic.models import Card
from layers.semantic.rebuilding.decisions import is_withdrawn


class Verb(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    HELD_BACK = "held back"
    """A statement that would have gone against a person's decision or an app's report."""


@dataclass(frozen=True)
class Change:
    verb: Verb
    text: str
    differences: tuple[tuple[str, object, object], ...] = ()
    """Each a field, with its value before and after."""


def changes_between(before: Mapping[UUID, Card], after: Mapping[UUID, Card]) -> list[Change]:
    changes = []
    added = {pk: card for pk, card in after.items() if pk not in before}
    for old in before.values():
        new = after[old.pk]
        if is_withdrawn(new) and not is_withdrawn(old):
            if new.replaced_by_id not in added:
                changes.append(Change(Verb.REMOVED, old.memory.text))
                continue
            new = added.pop(new.replaced_by_id)
        was, now = _fields(old), _fields(new)
        differences = tuple((name, was[name], now[name]) for name in was if was[name] != now[name])
        if differences or new.pk != old.pk:
            changes.append(Change(Verb.CHANGED, old.memory.text, differences))
    return changes + [Change(Verb.ADDED, card.memory.text) for card in added.values()]


def _fields(card: Card) -> dict[str, object]:
    return {
        **{name: getattr(card.memory, name) for name in ("text", "kind", "state", "confidence")},
        **{name: getattr(card, name) for name in ("attribute", "value", "stance", "context", "marker", "domains")},
        "about": card.entity.name if card.entity else "",
    }
