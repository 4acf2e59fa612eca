"""Finding or making the entity that a claim is about, and hiding its name while that is ruled out."""

from collections.abc import Collection, Iterable
from uuid import UUID, uuid4, uuid5

from django.db.models import Q, QuerySet

from layers.core.memories import current_or_asleep, put_away
from layers.core.models import State
from layers.core.models.owners import owned_by
from layers.language.restatements import Words, words_of
from layers.language.statements import attributes
from layers.language.statements.claim import SOMEONE, Claim, Referent, RelationStep
from layers.language.terms import canonical, terms
from layers.semantic.models import Card, Entity, Relation

Edge = tuple[Entity, str, Entity]
REJECTED = Q(card__memory__served="")
# The relations that hold now. One that was only taken for granted holds until a person rules its card out.
HOLDING = current_or_asleep("card__memory") | (Q(implied=True, card__memory__state=State.SUPERSEDED) & ~REJECTED)
OWNS = "has"


class World:
    """One owner's entities, and the relations that hold between them. Use it under `lock_owner`."""

    def __init__(self, workspace_id: int, end_user_id: int | None) -> None:
        self._owner = {"workspace_id": workspace_id, "end_user_id": end_user_id}
        self.readable = Q()
        """A condition on the relations by which a role, such as "my manager", is followed."""
        self.entities = {
            one.pk: one for one in Entity.objects.filter(owned_by(workspace_id, end_user_id)).order_by("pk")
        }

    def speaker(self, name: str = "") -> Entity:
        """Find or make the entity of the speaker with this name or, without one, of the user."""
        if name:
            return self.named(name, Entity.Type.PERSON)
        user = next((entity for entity in self.entities.values() if entity.is_user), None)
        return user or self._new("user", Entity.Type.PERSON, named=False, is_user=True)

    def find(self, name: str) -> Entity | None:
        key = canonical(name)
        return next((one for one in self.entities.values() if one.named and canonical(one.name) == key), None)

    def named(self, name: str, type: str) -> Entity:
        """Find or make the entity with this name."""
        return self.find(name) or self._new(name, type)

    def resolve(self, speaker: Entity, about: Referent, *, loosely: bool = False) -> tuple[Entity | None, list[Edge]]:
        """Return the entity at the end of the path, and the edges that the path takes for granted.

        `loosely` lets "the review" mean "the design review", which is safe when a change is being stated.
        """
        if about[:1] == SOMEONE:
            return None, []
        entity, edges = speaker, []
        for step in about:
            target = self._follow(entity, step, loosely) if step.role else self.named(step.name, Entity.Type.PERSON)
            if step.role:
                edges.append((entity, OWNS if target.type == Entity.Type.THING else step.role, target))
            entity = target
        return entity, edges

    def stand_in(self, speaker: Entity, about: Referent) -> UUID | None:
        """Return the id that stands for whom encrypted words are about, since they make no entity.

        It is that of a known entity, or one that the same path always gets.
        """
        if about[:1] == SOMEONE:
            return None
        reached, entity = speaker.pk, self.entities.get(speaker.pk)
        for step in about:
            is_clear = bool(step.role) and not attributes.is_one_of_many(step.role)
            known = self._in_role(entity, step.role) if entity and is_clear else []
            if attributes.type_of_role(step.role) == Entity.Type.THING:
                known = list(filter(None, [_thing_among(known, step.role, loosely=False)]))
            entity = self.find(step.name) if step.name else next(iter(known), None)
            word = step.role if is_clear else step.name
            reached = entity.pk if entity else uuid5(reached, canonical(word)) if word else uuid4()
        return reached

    def link(self, card: Card, claim: Claim, speaker: Entity, implied: Iterable[Edge]) -> None:
        """Store the relation that the card states, and those that it takes for granted."""
        if card.is_encrypted:
            return
        taken = [*implied, *(edge for about in claim.mentions for edge in self.resolve(speaker, about)[1])]
        edges = dict.fromkeys(taken, True)
        relation = attributes.relation_for(claim.attribute)
        if relation and card.entity and claim.stance > 0 and claim.value:
            type, target_type = relation
            if target_type in (Entity.Type.PERSON, Entity.Type.PET):
                target = self._follow(card.entity, RelationStep(type, claim.value), loosely=False)
            else:
                target = self.named(claim.value, target_type)
            edges[card.entity, type, target] = False
        Relation.objects.bulk_create(
            [
                Relation(source=source, type=type, target=target, card=card, implied=is_implied)
                for (source, type, target), is_implied in edges.items()
                if source != target
            ],
            ignore_conflicts=True,
        )

    def _in_role(self, owner: Entity, role: str) -> list[Entity]:
        is_owned = attributes.type_of_role(role) == Entity.Type.THING
        holding = Relation.objects.filter(HOLDING, self.readable, source=owner, type=OWNS if is_owned else role)
        ids = holding.order_by("implied", "-card__last_said_at").values_list("target_id", flat=True)
        return [self.entities[pk] for pk in dict.fromkeys(ids) if pk in self.entities]

    def _follow(self, owner: Entity, step: RelationStep, loosely: bool) -> Entity:
        """Find or make the entity that is one step from the owner, such as their sister."""
        type, known = attributes.type_of_role(step.role), self._in_role(owner, step.role)
        if type == Entity.Type.THING:
            return _thing_among(known, step.role, loosely) or self._new(step.role, type, named=False)
        if step.name:
            return self._by_name(step, type, unnamed=[] if attributes.is_one_of_many(step.role) else known)
        is_clear = len(known) == 1 or (known and attributes.is_one_at_a_time(step.role))
        if is_clear and (loosely or not attributes.is_one_of_many(step.role)):
            return known[0]
        return self._new(step.role, type, named=False)

    def _by_name(self, step: RelationStep, type: str, unnamed: list[Entity]) -> Entity:
        """Find or make the entity with the step's name and role. A sister who was known only as such gets her name."""
        entity = (
            self.find(step.name) or next((one for one in unnamed if not one.named), None) or self._new(step.name, type)
        )
        if not entity.named or step.role not in entity.aliases:
            entity.name, entity.named, entity.type = entity.name if entity.named else step.name, True, type
            entity.aliases = list(dict.fromkeys([*entity.aliases, step.role]))
            entity.save(update_fields=["name", "named", "type", "aliases"])
        return entity

    def _new(self, name: str, type: str, *, named: bool = True, is_user: bool = False) -> Entity:
        entity = Entity.objects.create(**self._owner, name=name, type=type, named=named, is_user=is_user)
        self.entities[entity.pk] = entity
        return entity


def _thing_among(things: list[Entity], name: str, loosely: bool) -> Entity | None:
    words = set(terms(name))
    exact = (thing for thing in things if set(terms(thing.name)) == words)
    near = (thing for thing in things if words and (words < set(terms(thing.name)) or words > set(terms(thing.name))))
    return next(exact, None) or (next(near, None) if loosely else None)


# --- Keeping a name off the graph while every card that gives it is ruled out


def cards_tied_to(entity: Entity) -> QuerySet[Card]:
    return Card.objects.filter(Q(entity=entity) | Q(relations__source=entity) | Q(relations__target=entity))


def withhold_names(end_user_id: int, ruled_out: Collection[Words]) -> None:
    """Hide the names that are ruled out, and bring back those that no longer are.

    A sister whose name is ruled out is "sister" again, in the profile and on her other cards, until it is back.
    """
    in_a_role = Entity.objects.filter(end_user=end_user_id, is_user=False).exclude(aliases=[], withheld_name="")
    for entity in in_a_role:
        name = entity.name if entity.named else entity.withheld_name
        is_ruled_out = bool(words_of(name)) and any(words_of(name) <= words for words in ruled_out)
        if not (is_ruled_out or entity.withheld_name):
            continue
        if _is_served(entity, name) or (not is_ruled_out and entity.named):
            entity.name, entity.named, entity.withheld_name = name, True, ""
        else:  # with no ruling left to take back, its card has been deleted
            role = entity.aliases[0] if entity.named and entity.aliases else entity.name
            entity.name, entity.named, entity.withheld_name = role, False, name if is_ruled_out else ""
        entity.save(update_fields=["name", "named", "withheld_name"])


def _is_served(entity: Entity, name: str) -> bool:
    served = cards_tied_to(entity).exclude(put_away("memory")).exclude(memory__served="").select_related("memory")
    return any(words_of(name) <= words_of(f"{card.memory.speaker} {card.memory.served_text}") for card in served)
