"""What a memory's page shows beside its text: its history, its lineage and how it was read."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from django.db.models import Q
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext

from dashboard.display import anchor, entity_url, show
from dashboard.labels import domain_label, entity_label, term_label
from layers.core.models import Memory, ReviewItem, Revision
from layers.language.text import storable
from layers.semantic.bookkeeping import unsettled_conflicts
from layers.semantic.models import Card, Evidence

# --- Word differences

_MARKUP = {"kept": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
_LETTERS = rf"[^\W{_UNSPACED}]+"
_WORD = re.compile(rf"{_LETTERS}(?:['’.:]{_LETTERS})*|\s+|.")


class DiffPiece(NamedTuple):
    change: Literal["kept", "removed", "added"]
    text: str


def marked_diff(before: str, after: str) -> str:
    """The difference between two texts as HTML, with `<del>` and `<ins>`."""
    pieces = word_diff(before, after)
    return format_html_join("", "{}", ([format_html(_MARKUP[change], text)] for change, text in pieces))


def word_diff(before: str, after: str) -> list[DiffPiece]:
    """The difference between two texts, word by word. Chinese has no spaces, so each of its characters is a word."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    pieces: list[DiffPiece] = []
    old_at = new_at = 0
    for old_start, new_start, size in SequenceMatcher(None, old, new).get_matching_blocks():
        kept = "".join(old[old_start : old_start + size])
        # A space that two rewritten phrases happen to share would only chop them up.
        if kept.isspace():
            continue
        removed, added = "".join(old[old_at:old_start]), "".join(new[new_at:new_start])
        pieces += [DiffPiece("removed", removed), DiffPiece("added", added), DiffPiece("kept", kept)]
        old_at, new_at = old_start + size, new_start + size
    return [piece for piece in pieces if piece.text]


# --- Versions

COMPARED = ["state", "pinned", "outdated", "to_ask", "confidence", "valid_until", "happened_on"]


@dataclass(frozen=True)
class FieldChange:
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class Version:
    revision: Revision
    words: str
    """Empty where the text is that of the version before."""
    changes: list[FieldChange]


def versions_of(memory: Memory) -> list[Version]:
    """A memory's versions, the newest first, each with what it changed."""
    revisions = list(memory.revisions.order_by("-version"))
    return [_version(one, before) for one, before in zip(revisions, [*revisions[1:], None], strict=True)]


def _version(revision: Revision, before: Revision | None) -> Version:
    if before is None:
        return Version(revision, revision.text, [])
    labels = {field.name: capfirst(str(field.verbose_name)) for field in Revision._meta.fields}
    changes = [FieldChange(labels[name], _shown(before, name), _shown(revision, name)) for name in COMPARED]
    words = "" if before.text == revision.text else marked_diff(before.text, revision.text)
    return Version(revision, words, [change for change in changes if change.before != change.after])


def _shown(revision: Revision, name: str) -> str:
    return show(revision.get_state_display() if name == "state" else getattr(revision, name))


# --- Store items

SHOWN_CHARACTERS = 20_000


def stored_as(memory: Memory) -> dict[str, Any] | None:
    """Where a store item is kept, and its value. None for any other memory."""
    if not hasattr(memory, "item"):
        return None
    value = storable(json.dumps(memory.item.value, indent=2, ensure_ascii=False))
    return {"item": memory.item, "value": Truncator(value).chars(SHOWN_CHARACTERS)}


# --- Lineage

# Steps along a chain, each way. Its ends link on to the rest.
REACH = 10
SHOWN_EVIDENCE = 20


@dataclass(frozen=True)
class Lineage:
    """How a card stands to other memories: what it replaced, clashes with and was drawn from."""

    chain: list[Card]
    """The oldest first, this card among them. Empty if it has neither replaced another nor ended."""
    rivals: list[Memory]
    evidence: list[Evidence]
    mentions: int


def lineage_of(card: Card) -> Lineage:
    evidence = card.evidence.select_related("episode").order_by("-at", "-pk")
    chain = _chain(card)
    return Lineage(
        chain=chain if len(chain) > 1 or card.ending else [],
        rivals=[_rival(item, card) for item in unsettled_conflicts([card.pk]).select_related("memory", "other")],
        evidence=list(evidence[:SHOWN_EVIDENCE]),
        mentions=evidence.count(),
    )


def cards_drawn_from(episode: Memory) -> list[Memory]:
    return list(Memory.objects.filter(pk__in=episode.supports.values("card")).order_by("pk"))


def cards_portrayed_in(portrait: Card) -> list[Memory]:
    own = Memory.objects.filter(workspace=portrait.memory.workspace_id, end_user=portrait.memory.end_user_id)
    return list(own.filter(pk__in=portrait.details.get("cards", [])).order_by("-importance", "pk"))


def _rival(item: ReviewItem, card: Card) -> Memory:
    return item.other if item.other and item.memory_id == card.pk else item.memory


def _chain(card: Card) -> list[Card]:
    """The cards that this one replaced, itself, and those that replaced it, the oldest first."""
    cards = Card.objects.filter(memory__workspace=card.memory.workspace_id).select_related("memory")
    chain, earlier, later = [card], [card], [card]
    for _step in range(REACH):
        before, after = Q(replaced_by__in=earlier), Q(pk__in=[one.replaced_by_id for one in later])
        found = list(cards.filter(before | after).exclude(pk__in=[one.pk for one in chain]).order_by("memory__at"))
        if not found:
            break
        later = [one for one in found if later and one.pk == later[0].replaced_by_id]
        earlier = [one for one in found if one not in later]
        chain = [*earlier, *chain, *later]
    return chain


# --- How a card was read


def reading_of(card: Card) -> list[tuple[str, str]]:
    """What the hub took a card's sentence to mean, as labels and their HTML. What the card leaves open is left out."""
    memory, entity = card.memory, card.entity
    claim = {
        gettext("About"): entity and anchor(entity_url(entity), entity_label(entity)),
        gettext("Attribute"): term_label(card.attribute),
        gettext("Value"): card.attribute and card.value,
        gettext("Stance"): gettext("Affirms") if card.stance > 0 else gettext("Denies or dislikes"),
        gettext("Context"): card.context,
    }
    standing = {
        gettext("Life domains"): [domain_label(domain) for domain in card.domains],
        gettext("Confidence"): memory.confidence,
        gettext("Stability"): card.get_stability_display(),
        gettext("Valid from"): memory.at,
        gettext("Valid until"): memory.valid_until or gettext("Further notice"),
        gettext("Origin"): card.get_origin_display(),
    }
    facts = claim | standing if memory.end_user_id else standing
    return [(label, show(value)) for label, value in facts.items() if value]
