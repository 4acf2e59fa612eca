"""Planning a rebuild: reading a user's messages with today's models, and matching the result with their cards."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import F, Q

from layers.core.embeddings import Embeddings, text_digest
from layers.core.memories import revise_memory
from layers.core.models import EndUser, Memory, ReviewItem, Revision, State
from layers.core.models.encryption import keyed_digest
from layers.core.models.memories import BY_RULES
from layers.language.dates import first_period_in
from layers.language.statements import claim
from layers.language.statements.claim import SOMEONE, SPEAKER
from layers.language.terms import canonical, terms
from layers.semantic import bookkeeping, cards
from layers.semantic.card_text import file_under
from layers.semantic.comparison import Link, Rules, nearest, verdicts
from layers.semantic.conflict_answers import LONGEST_ANSWER
from layers.semantic.extraction import UserMessage, own_words, posts_of, readings_of, statements_in
from layers.semantic.models import Card, Entity, Evidence
from layers.semantic.statements import Statement, as_statement, bare_statement

# --- Reading again


@dataclass(frozen=True)
class EpisodeReading:
    """What one episode says today."""

    text: str
    answers_a_question: bool
    by_sentence: claim.Reading
    statements: list[Statement] = field(default_factory=list)


def read_episodes_again(
    end_user: EndUser, embeddings: Embeddings, advance: Callable[[int], object], only: Memory | None = None
) -> dict[UUID, EpisodeReading]:
    """Read the user's episodes with today's models. It is slow, takes no lock and stores no memory.

    The result is by episode. `advance` is told of each batch's size.
    """
    readings: dict[UUID, EpisodeReading] = {}
    for user_messages in posts_of(end_user, holding=only):
        read = readings_of(end_user, user_messages)
        readings |= {
            said.episode.pk: _without_statements(said, one) for said, one in zip(user_messages, read, strict=True)
        }
        for statement in statements_in(user_messages, read, embeddings):
            if statement.episode:
                readings[statement.episode.pk].statements.append(statement)
        advance(len(user_messages))
    return {pk: reading for pk, reading in readings.items() if only is None or pk == only.pk}


def still_true(end_user: EndUser, readings: dict[UUID, EpisodeReading]) -> dict[UUID, EpisodeReading]:
    """Return the readings without the episodes that have been corrected or archived since they were read."""
    texts = dict(own_words(end_user).values_list("pk", "text"))
    return {pk: reading for pk, reading in readings.items() if texts.get(pk) == reading.text}


def _without_statements(said: UserMessage, by_sentence: claim.Reading) -> EpisodeReading:
    return EpisodeReading(said.episode.text, bool(said.asked) and len(said.episode.text) <= LONGEST_ANSWER, by_sentence)


# --- Pairing stored cards with today's statements of nearly the same words

Key = TypeVar("Key")

# Two readings of one clause differ at its edges, so the longer has nearly all the words of the shorter.
LEAST_SHARED = 0.75


def paired(texts: Mapping[Key, str], statements: Sequence[Statement]) -> dict[Key, Statement]:
    """Pair one episode's stored texts with its statements. Each is in one pair at most, and the most alike go first."""
    likenesses = {
        (key, place): _likeness(text, statement.claim.text)
        for key, text in texts.items()
        for place, statement in enumerate(statements)
    }
    places: dict[Key, int] = {}
    for key, place in sorted(likenesses, key=likenesses.__getitem__, reverse=True):
        if likenesses[key, place] and key not in places and place not in places.values():
            places[key] = place
    return {key: statements[place] for key, place in places.items()}


def without_loss(statement: Statement, stored: str, beside: Sequence[Statement]) -> Statement:
    """Give a statement the stored text, if its own only leaves words out and no statement `beside` it has most."""
    had, has = set(terms(stored)), set(terms(statement.claim.text))
    lost = (had - has).difference(*(terms(one.claim.text) for one in beside))
    if has < had and len(lost) > len(had - has) / 2:
        return replace(statement, claim=replace(statement.claim, text=stored))
    return statement


def _likeness(one: str, other: str) -> float:
    """Return the share of terms that two texts have in common, or 0 if they are different statements."""
    shorter, longer = sorted([set(terms(one)), set(terms(other))], key=len)
    shared = len(shorter & longer)
    return shared / len(shorter | longer) if shared and shared >= LEAST_SHARED * len(shorter) else 0


# --- What people and apps have decided

# The ending of a card that a rebuild took back. Its episodes were misread, so it must not mark them as outdated.
WITHDRAWN = Card.Ending.MERGED


def is_withdrawn(card: Card) -> bool:
    """Whether a rebuild took the card back as misread."""
    return card.memory.state == State.ARCHIVED and card.ending == WITHDRAWN and not card.curated


class Decisions:
    """What people and apps have said about a user's cards, which no rebuild may undo."""

    def __init__(self, end_user: EndUser, rules: Rules) -> None:
        self._rules = rules
        own = cards.cards_of(end_user.workspace_id, end_user.pk)
        items = ReviewItem.objects.filter(workspace=end_user.workspace_id, end_user=end_user)
        self._items = list(items.values_list("state", "memory", "other"))
        ruled_on = (ReviewItem.State.DECIDED, ReviewItem.State.ASKING)
        decided = own.filter(
            Q(curated=True)
            | Q(memory__pinned=True)
            | Q(evidence__origin__in=[Card.Origin.APP, Card.Origin.PERSON])
            | (Q(memory__state=State.ARCHIVED) & ~Q(ending=WITHDRAWN))
            | Q(pk__in=[pk for state, *pair in self._items if state in ruled_on for pk in pair])
        )
        self.cards: set[UUID] = set(decided.values_list("pk", flat=True))
        self._rejected = [bare_statement(text, speaker) for text, speaker in self._rejected_texts()]

    def reject(self, statement: Statement) -> bool:
        """Whether it would bring back words that a person archived or corrected."""
        new = bare_statement(statement.claim.text, statement.speaker)
        near = [self._rejected[place] for place in nearest(new, self._rejected, self._rules)]
        if any(new.claim.words <= old.claim.words for old in near):  # one clause of it
            return True
        return any(one.link is Link.SAME for one in verdicts([(old, new) for old in near], self._rules))

    def beyond(self, misread: Collection[UUID]) -> set[UUID]:
        """Return the decided cards that none of these had replaced or disputed. A better reading may do so again."""
        near = {pk for _, *pair in self._items if any(one in misread for one in pair) for pk in pair}
        return self.cards - near

    def _rejected_texts(self) -> Iterable[tuple[str, str]]:
        revisions = Revision.objects.filter(memory__in=self.cards)
        gone = revisions.filter(Q(memory__state=State.ARCHIVED) | ~Q(text=F("memory__text")))
        return gone.values_list("text", "memory__speaker").distinct()


def standing(ids: Collection[UUID]) -> tuple[set[tuple[UUID, str]], set[UUID]]:
    """Return these cards' states and open conflicts: all that learning could change, short of confirming them."""
    return (
        set(Memory.objects.filter(pk__in=ids).values_list("pk", "state")),
        set(bookkeeping.unsettled_conflicts(list(ids)).values_list("pk", flat=True)),
    )


# --- Filing a stored card as its words are read today


def can_be_refiled(card: Card, statement: Statement) -> bool:
    """Whether the card can be filed as the statement. Not if it ended by its own words, and these now say otherwise."""
    if card.ending == Card.Ending.EXPIRED and _lasts_otherwise(card, statement):
        return False
    return statement.claim.past == (card.ending == Card.Ending.PAST)


def refile(card: Card, statement: Statement, embeddings: Embeddings, *, actor: str, reason: str) -> None:
    """File a stored card as its words are read today.

    It keeps its id, its use and its history. Nothing is written if it stands as the statement would have made it.
    """
    memory, claim = card.memory, statement.claim
    changes = _changes_to_memory(card, statement)
    is_about_the_same = _is_about(statement, card.entity) or (bool(card.about) and claim.about != SPEAKER)
    filed = (card.attribute, card.value, card.stance, card.context, card.marker)
    read = (claim.attribute, claim.value, claim.stance, claim.context, claim.marker)
    domains = [] if card.is_encrypted else statement.domains
    if not changes and is_about_the_same and filed == read and set(card.domains) == set(domains):
        return
    file_under(card, claim, is_about_the_same=is_about_the_same)
    if claim.about[:1] == SOMEONE:
        card.entity, card.about = None, ""
    card.marker, card.domains = claim.marker, domains
    if "valid_until" in changes:
        card.utc_offset = statement.utc_offset
    card.save()
    if "text" in changes:
        memory.reword(claim.text)
    revise_memory(memory=memory, actor=actor, reason=reason, passages=cards.passages_of(card, embeddings), **changes)


def _changes_to_memory(card: Card, statement: Statement) -> dict[str, Any]:
    memory, text = card.memory, statement.claim.text
    changes: dict[str, Any] = {}
    if memory.kind != statement.kind:
        changes["kind"] = statement.kind
    if not card.ending and _lasts_otherwise(card, statement):
        until = statement.valid_until
        changes["valid_until"] = until and until + (card.last_said_at - statement.at)
    # The LLM's wording stays, and a wider one must not bring in words that a person has ruled out.
    is_ruled_on = memory.served is not None or bool(statement.episode and statement.episode.served is not None)
    if memory.text != text and memory.extractor.startswith(BY_RULES) and not is_ruled_on:
        first_day, last_day = first_period_in(text, memory.said_on)
        changes |= {"text": text, "extractor": cards.EXTRACTOR, "happened_on": first_day, "happened_until": last_day}
    return changes


def _lasts_otherwise(card: Card, statement: Statement) -> bool:
    return (card.memory.valid_until is None) != (statement.valid_until is None)


def _is_about(statement: Statement, entity: Entity | None) -> bool:
    """Whether the statement may be about this entity.

    Who "my manager" was then cannot be looked up now, so a role fits anyone but the speaker.
    """
    about = statement.claim.about
    if entity is None or about[:1] == SOMEONE:
        return entity is None and about[:1] == SOMEONE
    if name := about[-1].name if about else statement.speaker:
        return canonical(name) in map(canonical, [entity.name, *entity.aliases])
    is_the_speaker = entity.is_user or canonical(entity.name) == canonical(statement.speaker)
    return is_the_speaker == (about == SPEAKER)


# --- Matching today's statements with the stored cards


@dataclass
class Differences:
    """Which cards today's reading bears out, which it does not, and which of its statements no card has yet."""

    same: list[tuple[Card, Statement]] = field(default_factory=list)
    """Each with the statement that it was made from, which may be worded or filed a little differently now."""
    amended: list[Card] = field(default_factory=list)
    """Those that a partial change made, in the words of the card that it changed."""
    said_again: dict[tuple[UUID, datetime], Statement] = field(default_factory=dict)
    """The statements that confirmed a card, by card and time."""
    misread: dict[Card, UUID] = field(default_factory=dict)
    """Each with the episode that it was made from."""
    unlearned: list[Statement] = field(default_factory=list)
    """In the order in which they were said."""


class Matcher:
    """Matches a user's cards with today's statements.

    A card stands or falls by the statement that made it. Use it under `lock_owner`.
    """

    def __init__(self, end_user: EndUser, decisions: Decisions, rules: Rules) -> None:
        self._decided, self._rules = decisions.cards, rules
        own = cards.cards_of(end_user.workspace_id, end_user.pk)
        self._cards = {card.pk: card for card in own if not is_withdrawn(card)}
        self._first: dict[UUID, Evidence] = {}
        self._evidence: dict[UUID | None, list[Evidence]] = defaultdict(list)
        self._in_habits: set[UUID | None] = set()
        for one in Evidence.objects.filter(card__in=self._cards).order_by("pk"):
            self._first.setdefault(one.card_id, one)
            if one.origin == Card.Origin.SAID:
                self._evidence[one.episode_id].append(one)
            else:
                self._in_habits.add(one.episode_id)
        items = ReviewItem.objects.filter(workspace=end_user.workspace_id, end_user=end_user)
        self._replacing = set(items.filter(kind=bookkeeping.REPLACEMENT).values_list("other", flat=True))
        pairs = items.filter(kind=bookkeeping.CONFLICT).values_list("memory", "other")
        self._once_disputed = {pk for pair in pairs for pk in pair}
        self._amended = {one.replaced_by_id for one in self._cards.values() if one.ending == Card.Ending.PARTIAL}
        self._reworded: dict[Evidence, Statement] = {}

    def differences(self, readings: dict[UUID, EpisodeReading], *, corrected: bool) -> Differences:
        """Compare the readings with the stored cards.

        In `corrected` episodes, one word more may turn a statement round, so only the very same words match.
        """
        found = Differences()
        if not corrected:
            self._pair_reworded(readings)
        self._judge_cards(readings, found)
        self._find_unlearned(readings, found)
        return found

    def _pair_reworded(self, readings: dict[UUID, EpisodeReading]) -> None:
        """Find the statements that give a card's evidence in slightly other words."""
        as_made = dict(Revision.objects.filter(memory__in=self._cards, version=1).values_list("memory", "text"))
        for episode, reading in readings.items():
            stored, read = self._evidence[episode], reading.statements
            spare = [one for one in read if not any(self._has_its_words(one, evidence) for evidence in stored)]
            unmatched = [one for one in stored if not any(self._has_its_words(statement, one) for statement in read)]
            texts = {one: as_made[one.card_id] for one in unmatched if one.card_id not in self._amended}
            self._reworded |= paired(texts, spare)
            for evidence in unmatched:  # a repeat may have been in other words altogether
                card = self._cards[evidence.card_id]
                if evidence not in self._reworded and evidence is not self._first[card.pk]:
                    free = (one for one in spare if not any(self._reworded.get(other) is one for other in stored))
                    if repeat := next((one for one in free if self._confirms(one, card)), None):
                        self._reworded[evidence] = repeat

    def _judge_cards(self, readings: dict[UUID, EpisodeReading], found: Differences) -> None:
        """Sort the cards into those that read the same, were amended or were misread."""
        for episode, reading in readings.items():
            for evidence in self._evidence[episode]:
                card = self._cards[evidence.card_id]
                worded = next((one for one in reading.statements if self._has_its_words(one, evidence)), None)
                if worded and evidence is not self._first[card.pk]:
                    found.said_again[card.pk, evidence.at] = worded
                if evidence is not self._first[card.pk] or card.pk in self._decided:
                    continue
                if not any(self._gives(one, evidence) for one in reading.statements):
                    found.misread[card] = episode
                elif worded and not worded.claim.amends:
                    found.same.append((card, without_loss(worded, card.memory.text, reading.statements)))
                else:
                    found.amended.append(card)

    def _find_unlearned(self, readings: dict[UUID, EpisodeReading], found: Differences) -> None:
        """Collect the statements that no card holds."""
        may_be_amended = False
        for episode, statement in _in_order(readings):
            kept = [one for one in self._evidence[episode] if self._cards[one.card_id] not in found.misread]
            holder = next((self._cards[one.card_id] for one in kept if self._gives(statement, one)), None)
            is_new = not holder and not any(self._settles(one, readings[episode]) for one in kept)
            is_new = is_new and not (statement.claim.only_ends and episode in self._in_habits)  # it has been counted
            # "Make it 9" is about what was said just before. If that stands as it did, it has had its chance.
            is_new = is_new and (may_be_amended or not statement.claim.amends)
            if is_new:
                found.unlearned.append(statement)
            may_be_amended = is_new or bool(holder and _is_open_to_amendment(holder, statement))

    def _has_its_words(self, statement: Statement, evidence: Evidence) -> bool:
        digest, end_user_id = text_digest(statement.claim.text), self._cards[evidence.card_id].end_user_id
        return self._reworded.get(evidence) is statement or evidence.digest in (
            digest,
            keyed_digest(digest, end_user_id),
        )

    def _gives(self, statement: Statement, evidence: Evidence) -> bool:
        """Whether today's statement accounts for this piece of evidence."""
        card, claim = self._cards[evidence.card_id], statement.claim
        if not self._has_its_words(statement, evidence):
            # A partial change is stored in the words of the card that it changed.
            is_partial = claim.amends or claim.attribute == card.attribute == "details"
            return is_partial and card.pk in self._replacing
        if card.pk in self._decided or claim.amends:
            return True
        return can_be_refiled(card, statement) if evidence is self._first[card.pk] else self._confirms(statement, card)

    def _confirms(self, statement: Statement, card: Card) -> bool:
        old = as_statement(card)
        new = replace(statement, about_id=old.about_id)
        if (new.claim.words, new.claim.denies) == (old.claim.words, old.claim.denies):
            return True  # it did confirm the card, and has the same terms
        return any(one.link is Link.SAME for one in verdicts([(old, new), (new, old)], self._rules))

    def _settles(self, evidence: Evidence, reading: EpisodeReading) -> bool:
        """Whether the episode is spoken for, though it now reads otherwise: by a person, or as a conflict's answer."""
        if any(self._gives(statement, evidence) for statement in reading.statements):
            return False
        is_an_answer = reading.answers_a_question and evidence.card_id in self._once_disputed
        return is_an_answer or evidence.card_id in self._decided


def _in_order(readings: dict[UUID, EpisodeReading]) -> list[tuple[UUID, Statement]]:
    said = [(episode, statement) for episode, reading in readings.items() for statement in reading.statements]
    return sorted(said, key=lambda pair: pair[1].at)


def _is_open_to_amendment(card: Card, statement: Statement) -> bool:
    return cards.is_by_older_rules(card) and not card.ending and card.last_said_at == statement.at
