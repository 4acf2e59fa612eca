"""Promoting to a card what a user reports day after day, though no one report is a lasting statement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean

from django.db.models import F
from pgvector import HalfVector
from pgvector.django import CosineDistance

from layers.core import memories
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Passage, Revision, State
from layers.core.models.encryption import highest
from layers.core.models.owners import owned_by
from layers.core.passages import BY_ASSISTANT
from layers.core.policy import policy_of
from layers.language.lexicon import Cue, cue, fold, has_chinese, plain
from layers.language.model_io import Vector
from layers.language.sentences import is_question, sentence_spans
from layers.language.smalltalk import is_small_talk
from layers.language.statements import clauses
from layers.language.statements.claim import Claim
from layers.language.statements.grammar import without
from layers.language.statements.own_words import voice_of
from layers.language.terms import terms
from layers.language.traits import confidence
from layers.semantic import cards
from layers.semantic.extraction import UserMessage, domains_of, own_words, user_messages_of
from layers.semantic.learning import learn
from layers.semantic.models import Card, CardKind
from layers.semantic.rebuild_plan import is_withdrawn
from layers.semantic.statements import Statement

# --- What two reports of a habit must share

LONGEST_DOING = 120


@lru_cache(maxsize=1024)
def doings(text: str) -> tuple[str, ...]:
    """Return a message's short sentences in which its speaker reports, in their own voice, something that they did."""
    return tuple(
        sentence
        for sentence in _own_statements(text)
        if len(sentence) <= LONGEST_DOING
        and (_cue("doing").at(plain(sentence)) or _cue("unsaid_subject").at(plain(sentence)))
        and not _cue("no_doing").is_in(plain(sentence))
        and activity(sentence)
    )


def timeless(sentence: str) -> str:
    """Return a sentence without the words that say when it happened."""
    return " ".join(_cue("occasion").blank(fold(sentence)).split()).strip(" ,.!。")


def activity(sentence: str) -> frozenset[str]:
    """Return the words for what was done, whenever it was and in whichever tense it is told.

    Words decide whether two reports match, since "before work" and "after work" embed alike.
    """
    return frozenset(_telling_terms(_cue("light").blank(timeless(sentence))))


def _telling_terms(words: str) -> Iterator[str]:
    # Chinese verbs split (游了个泳), so characters count and their pairs do not.
    yield from (term for term in terms(words) if len(term) == 1 or not has_chinese(term))
    yield from (found[0] for found in _cue("telling").matches(words))


def _own_statements(text: str) -> Iterator[str]:
    """Yield the clauses that are neither asked nor quoted. What follows a colon at the end of a line was pasted."""
    voice = voice_of(text)
    for span in sentence_spans(voice.text):
        sentence = span.of(voice.text)
        if sentence.endswith((":", "：")):
            return
        if not voice.is_quoted(span):
            yield from (_past_pleasantries(one) for one in clauses.split(sentence, []) if not is_question(one))


def _past_pleasantries(clause: str) -> str:
    opening, _, rest = clause.partition(", ")
    return rest if rest and is_small_talk(opening) else clause


def _cue(key: str) -> Cue:
    return cue("recurring", key)


# --- Whether reports from several days tell of one habit

FEWEST_DAYS = 3
ALIKE = 0.6
# A report may say this many times as much as the habit that it supports.
MOST_DETAIL = 3


@dataclass(frozen=True, eq=False)
class HabitReport:
    """One sentence in which the speaker did something."""

    user_message: UserMessage
    sentence: str
    vector: Vector
    """Of the sentence without its time."""

    @cached_property
    def activity(self) -> frozenset[str]:
        return activity(self.sentence)

    def bears_out(self, words: frozenset[str], vector: Vector) -> bool:
        """Whether it says all that the other sentence does, names and numbers included, and means much the same."""
        return (
            words <= self.activity
            and len(self.activity) <= MOST_DETAIL * len(words)
            and ("not" in words) == ("not" in self.activity)
            and float(vector @ self.vector) >= ALIKE
        )


@dataclass(frozen=True)
class Habit:
    """The reports of one habit, and the one whose words its card gets."""

    typical: HabitReport
    reports: list[HabitReport]

    @property
    def days(self) -> int:
        """On how many days it was reported. A long text that comes back to the letter was pasted, and counts once."""
        days = {}
        for report in self.reports:
            episode = report.user_message.episode
            days[episode.text if len(episode.text) > LONGEST_DOING else episode.pk] = episode.said_on
        return len(set(days.values()))

    @property
    def typicality(self) -> float:
        return fmean(float(self.typical.vector @ report.vector) for report in self.reports)


def habit_behind(report: HabitReport, reports: Sequence[HabitReport]) -> Habit | None:
    """Return the habit that `report` is one case of, in the words that the most days bear out. `reports` include it."""
    habits = [
        Habit(one, [other for other in reports if other.bears_out(one.activity, one.vector)])
        for one in reports
        if report.bears_out(one.activity, one.vector)
    ]
    return max(
        (habit for habit in habits if habit.days >= FEWEST_DAYS),
        # "This morning" would date a card that holds for every morning.
        key=lambda habit: (habit.days, habit.typical.user_message.episode.happened_on is None, habit.typicality),
        default=None,
    )


# --- Finding and storing a user's habits

NEIGHBOURS = 40


class Habits:
    """One user's habits. `find` is slow and only reads; `keep` writes, under `lock_owner`."""

    def __init__(self, end_user: EndUser, embeddings: Embeddings, actor: str) -> None:
        self.end_user, self.embeddings, self.actor = end_user, embeddings, actor
        self.shared = policy_of(end_user.workspace).agents_share_memories

    def reports_in(self, user_message: UserMessage) -> list[HabitReport]:
        sentences = doings(user_message.episode.text)
        vectors = self.embeddings.of([timeless(sentence) for sentence in sentences]) if sentences else []
        return [
            HabitReport(user_message, sentence, vector) for sentence, vector in zip(sentences, vectors, strict=True)
        ]

    def find(self, report: HabitReport) -> Habit | None:
        """Return the habit that this report and the user's similar ones make, if they make one."""
        others = [other for said in self._neighbours(report) for other in self.reports_in(said)]
        return habit_behind(
            report, sorted([report, *others], key=lambda one: (one.user_message.at, one.user_message.episode.pk))
        )

    def keep(self, habit: Habit, report: HabitReport) -> bool:
        """Store a habit, and say whether it became a card.

        If one of its reports is a card already, the others confirm that.
        """
        holders = self._cards_saying(habit)
        if any(card.curated or card.memory.state == State.ARCHIVED or not card.ending for card in holders):
            for card in holders:
                self._confirm(card, habit)
            return False
        # What the user gave up is a habit again only on the strength of later days.
        ends = [card.memory.valid_until for card in holders if card.ending != Card.Ending.EXPIRED]
        fresh = [one for one in habit.reports if not any(end and one.user_message.at <= end for end in ends)]
        if report not in fresh or not (again := habit_behind(report, fresh)):
            return False
        level = highest(*(one.user_message.episode.sensitivity for one in again.reports))
        statements = [replace(self._statement(again.typical.sentence, one), sensitivity=level) for one in again.reports]
        once_each = {statement.episode: statement for statement in statements}
        learn(end_user=self.end_user, statements=list(once_each.values()), embeddings=self.embeddings, actor=self.actor)
        return True

    def _neighbours(self, report: HabitReport) -> list[UserMessage]:
        episode = report.user_message.episode
        near = (
            Passage.objects.filter(owned_by(episode.workspace_id, episode.end_user_id), layer=episode.layer)
            .alias(by_assistant=F("traits").bitand(BY_ASSISTANT))
            .filter(by_assistant=0, space=self.embeddings.space_id)
            .order_by(CosineDistance("vector", HalfVector(report.vector)))
        )
        found = own_words(self.end_user).filter(pk__in=list(near.values_list("memory", flat=True)[:NEIGHBOURS]))
        found = found.filter(speaker=episode.speaker).exclude(pk=episode.pk)
        found = found if self.shared else found.filter(agent_id=episode.agent_id)
        return user_messages_of(
            other for other in found if any(report.activity & activity(one) for one in doings(other.text))
        )

    def _cards_saying(self, habit: Habit) -> list[Card]:
        """Return the cards that say it, or did before a person corrected them."""
        episode = habit.typical.user_message.episode
        own = cards.cards_of(episode.workspace_id, episode.end_user_id).filter(memory__speaker=episode.speaker)
        own = own.exclude(memory__kind=CardKind.PORTRAIT)
        own = own if self.shared else own.filter(memory__agent_id=episode.agent_id)
        wordings = Revision.objects.filter(memory__card__in=own).values_list("memory", "text").distinct()
        saying = own.filter(pk__in={pk for pk, text in wordings if habit.typical.activity <= activity(text)})
        return [card for card in saying if not is_withdrawn(card)]

    def _confirm(self, card: Card, habit: Habit) -> None:
        text = card.memory.text
        if card.ending or not doings(text):
            return
        words, vector = activity(text), self.embeddings.of([timeless(text)])[0]
        known = set(card.evidence.values_list("episode", flat=True))
        for report in habit.reports:
            if report.user_message.episode.pk not in known and report.bears_out(words, vector):
                if card.memory.state == State.ARCHIVED:
                    memories.wake(card.memory, actor=self.actor, reason="spoken of again")
                cards.confirm_card(card=card, statement=self._statement(text, report), actor=self.actor)
                known.add(report.user_message.episode.pk)

    def _statement(self, text: str, report: HabitReport) -> Statement:
        claim, message = Claim(text, attribute="does", value=timeless(text)), report.user_message.message
        if "not" in report.activity:
            claim = replace(claim, value=without("negation", claim.value), stance=-1)
        return Statement(
            claim=claim,
            kind=CardKind.HABIT,
            at=report.user_message.at,
            said_on=message.said_on,
            origin=Card.Origin.DISTILLED,
            firmness=confidence(report.sentence),
            domains=domains_of(text, self.embeddings),
            speaker=message.name,
            episode=report.user_message.episode,
            message_id=message.pk,
            agent_id=message.agent_id,
            metadata=message.metadata,
            sensitivity=report.user_message.episode.sensitivity,
        )
