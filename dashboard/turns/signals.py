"""Naming, explaining and drawing the signals of a score and the factors of its odds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

# --- Signals, named as the fields of `layers.core.policy.Weights`


class Family(TextChoices):
    """A group of signals. They are few enough to be told apart by colour.

    Each value is a class in static/console/turn.css.
    """

    MEANING = "meaning", _("Meaning")
    WORDS = "words", _("Words")
    CONTEXT = "context", _("Its conversation")
    TIME = "time", _("Time")
    ITSELF = "itself", _("Speaker and form")
    OTHER = "other", _("Other")


@dataclass(frozen=True)
class Signal:
    family: Family
    label: StrOrPromise
    explanation: StrOrPromise


MEANING, WORDS, CONTEXT, TIME, ITSELF, OTHER = Family

SIGNALS = {
    "meaning": Signal(MEANING, _("Meaning"), _("How much closer in meaning it is than the user's other memories.")),
    "need": Signal(MEANING, _("Need"), _("How near it is to what such a request needs, though no word is shared.")),
    "reranker": Signal(MEANING, _("Reranker"), _("The cross-encoder's verdict, in a deep recall.")),
    "keywords": Signal(WORDS, _("Keywords"), _("It has the query's words; rare ones count more.")),
    "coverage": Signal(WORDS, _("Coverage"), _("How much of the query its words cover.")),
    "entities": Signal(WORDS, _("Names"), _("It mentions the people, places or things that the query names.")),
    "nearby_coverage": Signal(
        CONTEXT, _("Nearby words"), _("The messages around it have the query's words that it lacks.")
    ),
    "conversation_meaning": Signal(
        CONTEXT, _("Conversation's meaning"), _("How close in meaning the best message of its conversation is.")
    ),
    "conversation_keywords": Signal(
        CONTEXT, _("Conversation's keywords"), _("Its conversation as a whole has the query's words.")
    ),
    "opening": Signal(CONTEXT, _("Opening"), _("It comes early in its conversation.")),
    "question_meaning": Signal(CONTEXT, _("Question's meaning"), _("It answers a question that is like the query.")),
    "question_keywords": Signal(
        CONTEXT, _("Question's keywords"), _("It answers a question that has the query's words.")
    ),
    "earlier_keywords": Signal(CONTEXT, _("Earlier keywords"), _("The message two before it has the query's words.")),
    "next_meaning": Signal(CONTEXT, _("Next message"), _("The message after it is close to the query in meaning.")),
    "task_coverage": Signal(WORDS, _("A task's words"), _("For a task, shared words count less than for a question.")),
    "task_conversation": Signal(
        CONTEXT, _("A task's conversation"), _("For a task, a like conversation counts less than for a question.")
    ),
    "task_card": Signal(ITSELF, _("Card for a task"), _("It is a card, and the request sets a task.")),
    "call": Signal(ITSELF, _("Tool call"), _("It is a tool call, which says less than its result.")),
    "last_conversation": Signal(
        CONTEXT, _("Last conversation"), _("The query asks to carry on, and it is from the last conversation.")
    ),
    "dates": Signal(TIME, _("Dates"), _("It falls in the dates that the query names.")),
    "time_word": Signal(TIME, _("Says when"), _("The query asks when, and it names a time.")),
    "recency": Signal(TIME, _("Recency"), _("It was said close to the time of asking.")),
    "speaker": Signal(ITSELF, _("Speaker"), _("The query names its speaker.")),
    "preference": Signal(ITSELF, _("Preference"), _("It states a taste, and the query seeks advice or tastes.")),
    "first_person": Signal(ITSELF, _("First person"), _("The speaker talks about themselves.")),
    "only_asks": Signal(ITSELF, _("Only asks"), _("It asks something and states nothing.")),
    "ends_in_question": Signal(ITSELF, _("Ends in a question"), _("Its last sentence is a question.")),
    "assistant": Signal(
        ITSELF, _("Assistant's words"), _("The assistant said it, and the query does not ask for that.")
    ),
    "long_reply": Signal(ITSELF, _("Long reply"), _("It is one part of a long reply by the assistant.")),
    "asks_assistant": Signal(
        ITSELF, _("Assistant's words, asked for"), _("The assistant said it, and the query asks for that.")
    ),
    "card": Signal(ITSELF, _("Card"), _("It is a card, not an episode.")),
    "overview": Signal(
        MEANING, _("Overview"), _("The query asks for all that is known of the user, or of their tastes.")
    ),
    "domain": Signal(MEANING, _("Life domain"), _("It is a card in a life domain that the query touches.")),
    "hop": Signal(CONTEXT, _("Graph"), _("It says who a relative or colleague in the query is.")),
    "widened": Signal(WORDS, _("Profile"), _("It has a name or a tool that the profile adds to the query.")),
    "outdated": Signal(TIME, _("Outdated"), _("Its statement has been replaced or has expired.")),
    "past": Signal(TIME, _("The past"), _("The query asks how things were, and it has been replaced.")),
    "replaces": Signal(TIME, _("Replaces"), _("It is put above the outdated memory that it replaces.")),
    "importance": Signal(ITSELF, _("Importance"), _("Decisions and constraints count more than remarks.")),
    "use": Signal(ITSELF, _("Use"), _("Earlier turns have loaded it.")),
}


def signal_named(name: str) -> Signal:
    """A signal's label and explanation. An unknown name gets a plain label, since a trace may outlive a signal."""
    return SIGNALS.get(name) or Signal(OTHER, name.replace("_", " ").capitalize(), "")


# --- Factors of the odds, named as the fields of `OddsWeights`

FACTORS = {
    "base": Signal(OTHER, _("Base"), _("What every candidate starts from.")),
    "request": Signal(OTHER, _("The request"), _("How unlikely it is that any memory helps this request.")),
    "many": Signal(OTHER, _("A list or a count"), _("The request asks for every instance, so more are of use.")),
    "size": Signal(OTHER, _("Memories"), _("With more memories, more of them bear on a request.")),
    "card": Signal(OTHER, _("Card"), _("It is a card, not an episode.")),
    "far_knowledge": Signal(OTHER, _("Far knowledge"), _("It is the workspace's knowledge, and far from the request.")),
    "share": Signal(
        OTHER, _("Share of the scores"), _("How far its score is behind those of the other candidates together.")
    ),
    "place": Signal(OTHER, _("Place in the ranking"), _("How many candidates rank above it.")),
}


def factor_named(name: str) -> Signal:
    return FACTORS.get(name) or signal_named(name)


# --- Scores as stacked bars

Contributions = Mapping[str, float]


@dataclass(frozen=True)
class Segment:
    family: Family
    amount: float
    start: float
    width: float
    """Both in percent of the bar."""


@dataclass(frozen=True)
class Scale:
    """One scale for the bars of all candidates: gains to the right of zero, losses to its left."""

    most_lost: float
    most_gained: float

    @classmethod
    def fitting(cls, candidates: Iterable[Contributions]) -> "Scale":
        """The smallest scale on which every candidate's bar fits."""
        parts = [list(contributions.values()) for contributions in candidates]
        return cls(
            most_lost=max((-sum(part for part in each if part < 0) for each in parts), default=0),
            most_gained=max((sum(part for part in each if part > 0) for each in parts), default=0),
        )

    @property
    def zero(self) -> float:
        return self._percent(self.most_lost)

    def segments(self, contributions: Contributions) -> list[Segment]:
        """One candidate's bar, with a segment for each family's gains and one for its losses."""
        segments = []
        for sign in (1, -1):
            edge = self.zero
            for family, amount in _by_family(contributions, sign).items():
                end = edge + self._percent(amount)
                segments.append(Segment(family, amount, min(edge, end), abs(end - edge)))
                edge = end
        return segments

    def _percent(self, amount: float) -> float:
        return 100 * amount / (self.most_lost + self.most_gained or 1)


def _by_family(contributions: Contributions, sign: int) -> dict[Family, float]:
    sums = dict.fromkeys(Family, 0.0)
    for name, part in contributions.items():
        if part * sign > 0:
            sums[signal_named(name).family] += part
    return {family: amount for family, amount in sums.items() if amount}
