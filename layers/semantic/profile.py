"""What is known of a user or an entity now. It is read from current cards, asleep or not, the latest said first."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import QuerySet

from layers.core.memories import current_or_asleep
from layers.core.models import EndUser, ReviewItem, Workspace
from layers.core.models.owners import owned_by
from layers.language.terms import canonical
from layers.semantic import bookkeeping, cards, graph
from layers.semantic.cards import readable_by
from layers.semantic.comparison import SHAPELESS, TASTES
from layers.semantic.models import Card, CardKind, Entity

_SECTIONS: dict[str, str] = {
    CardKind.INSTRUCTION: "instructions",
    CardKind.CONSTRAINT: "constraints",
    CardKind.PLAN: "plans",
    CardKind.STATE: "states",
}


@dataclass(frozen=True)
class Profile:
    """One person's current cards, sorted into sections."""

    entity: Entity | None = None
    """None until a card tells of them."""
    speakers: list[str] = field(default_factory=list)
    """The names in this user's conversations. Each has a profile of their own."""
    properties: dict[str, list[Card]] = field(default_factory=dict)
    likes: list[Card] = field(default_factory=list)
    dislikes: list[Card] = field(default_factory=list)
    constraints: list[Card] = field(default_factory=list)
    instructions: list[Card] = field(default_factory=list)
    plans: list[Card] = field(default_factory=list)
    states: list[Card] = field(default_factory=list)
    other: list[Card] = field(default_factory=list)
    """Their cards that stand nowhere else, such as habits."""
    relations: list[graph.Edge] = field(default_factory=list)
    conflicts: list[ReviewItem] = field(default_factory=list)
    """All of the user's, whomever they are about."""


@dataclass(frozen=True)
class EntityDescription:
    entity: Entity
    properties: dict[str, list[Card]]
    other: list[Card]
    relations: list[graph.Edge]


def profile_of(*, end_user: EndUser, speaker: str = "", agent_id: str | None = None) -> Profile:
    """Return the user's own profile or, by name, that of one `speaker` in their conversations."""
    workspace = end_user.workspace
    conflicts = list(open_conflicts(workspace=workspace, agent_id=agent_id).filter(end_user=end_user).order_by("pk"))
    people = graph.known_entities(workspace=workspace, agent_id=agent_id).filter(owned_by(workspace.pk, end_user.pk))
    entity = next(
        (one for one in people.filter(type=Entity.Type.PERSON).order_by("pk") if _is_speaker(one, speaker)), None
    )
    if entity is None:
        return Profile(speakers=end_user.speakers, conflicts=conflicts)
    entity.workspace = workspace  # spares the graph a query
    current = list(current_cards(workspace=workspace, end_user_id=end_user.pk, agent_id=agent_id))
    sections = defaultdict(list)
    for card in current:
        if card.entity_id == entity.pk or _is_of_a_thing_of(speaker or "user", card):
            sections[_section(card, entity)].append(card)
    sections.pop("properties", None)
    return Profile(
        entity=entity,
        speakers=end_user.speakers,
        properties=_properties(card for card in current if card.entity_id == entity.pk),
        relations=graph.edges_of(entity=entity, agent_id=agent_id),
        conflicts=conflicts,
        **sections,
    )


def describe(*, entity: Entity, agent_id: str | None = None) -> EntityDescription:
    """Return an entity's current cards and relations."""
    current = current_cards(workspace=entity.workspace, end_user_id=entity.end_user_id, agent_id=agent_id)
    own = list(current.filter(entity=entity))
    return EntityDescription(
        entity=entity,
        properties=_properties(own),
        other=[card for card in own if not _is_property(card)],
        relations=graph.edges_of(entity=entity, agent_id=agent_id),
    )


def current_cards(*, workspace: Workspace, end_user_id: int | None, agent_id: str | None = None) -> QuerySet[Card]:
    readable = readable_by(workspace, agent_id, through="memory")
    found = cards.cards_of(workspace.pk, end_user_id).filter(readable, current_or_asleep("memory"))
    return found.order_by("-last_said_at", "-pk")


def open_conflicts(*, workspace: Workspace, agent_id: str | None = None) -> QuerySet[ReviewItem]:
    """Return every user's unsettled conflicts, snoozed or being asked about too.

    An agent sees one only if it may read both sides.
    """
    return ReviewItem.objects.filter(
        readable_by(workspace, agent_id, through="memory"),
        readable_by(workspace, agent_id, through="other"),
        workspace=workspace,
        kind=bookkeeping.CONFLICT,
        state__in=ReviewItem.UNSETTLED,
    ).select_related("memory", "other")


def _is_speaker(entity: Entity, speaker: str) -> bool:
    return entity.named and canonical(entity.name) == canonical(speaker) if speaker else entity.is_user


def _is_of_a_thing_of(speaker: str, card: Card) -> bool:
    """Whether the card is about a thing that this speaker told of.

    "My exam is on Friday" is about the exam, and still the speaker's plan.
    """
    is_of_a_thing = card.entity is not None and card.entity.type == Entity.Type.THING
    return is_of_a_thing and canonical(card.memory.speaker) == canonical(speaker)


def _section(card: Card, owner: Entity) -> str:
    if card.memory.kind in _SECTIONS:
        return _SECTIONS[card.memory.kind]
    if card.entity_id != owner.pk:
        return "other"
    if card.attribute in TASTES:
        return "likes" if card.stance > 0 else "dislikes"
    return "properties" if _is_property(card) else "other"


def _is_property(card: Card) -> bool:
    is_lasting = card.memory.kind not in (CardKind.STATE, CardKind.PLAN, CardKind.INSTRUCTION)
    return is_lasting and card.stance > 0 and card.attribute not in (*SHAPELESS, *TASTES, "details")


def _properties(own: Iterable[Card]) -> dict[str, list[Card]]:
    found = defaultdict(list)
    for card in filter(_is_property, own):
        found[card.attribute].append(card)
    return dict(sorted(found.items()))
