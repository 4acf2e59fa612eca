"""Reading a query: what to search for, what it leans on, and what kind of answer it wants."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from django.db.models import Case, Q, When
from django.db.models.functions import Right
from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.models import EndUser, Sensitivity, Trace, Workspace
from layers.core.models.encryption import MARK, EncryptedTextField
from layers.core.sql import fetch
from layers.language.dates import find_periods
from layers.language.entities import find_entities
from layers.language.grounding import inventions, support
from layers.language.lexicon import cue, excerpt, plain
from layers.language.llm_replies import LlmFailure
from layers.language.model_io import Wants
from layers.language.noise import strip_noise
from layers.language.periods import Period
from layers.language.queries import Intent, buried_request, clean_query, complete_query, is_follow_up, read_intent
from layers.language.sentences import only_asks
from layers.language.smalltalk import is_small_talk
from layers.language.terms import canonical, terms
from layers.working.models import OFF_RECORD, Message, Role
from services.recall.request import Ask
from services.recall.scope import Scope

# --- Reading the query's own words

MOST_TERMS = 64
MOST_PERIODS = 4
LIKELY = 0.5


@dataclass(frozen=True)
class Query:
    """A query as it has been read: what to search for, and what kind of answer it wants."""

    text: str
    """Cleaned of filler, and completed if it was a follow-up."""
    gist: str
    """What is embedded: the text without the speakers' names, which would draw it to messages that address them."""
    request: str
    """The sentence that asks, if it is a small part of a long text."""
    at: datetime
    intent: Intent
    completed: bool
    terms: list[str]
    entities: list[str]
    speakers: list[str]
    periods: list[Period]
    wants: Wants = Wants()  # noqa: RUF009 - a tuple
    """The query encoder's odds. They are zero until it has answered."""

    @property
    def asks_for_many(self) -> bool:
        return self.wants.many >= LIKELY

    @property
    def asks(self) -> bool:
        """Whether it asks for a fact, in place of setting a task."""
        return self.looks_up or self.wants.task < LIKELY

    @property
    def names_a_past_day(self) -> bool:
        return any(period.last < self.at.date() for period in self.periods)

    @property
    def looks_back(self) -> bool:
        """Whether it is about the past, so that what has since been replaced may answer it."""
        return bool(self.intent & (Intent.PAST | Intent.RECOLLECTION)) or self.names_a_past_day

    def wanting(self, wants: Wants) -> "Query":
        """Return it with the query encoder's odds, which may show that it is about the past."""
        return replace(self, wants=wants, intent=self.intent | (Intent.PAST if wants.past >= LIKELY else Intent(0)))

    @cached_property
    def looks_up(self) -> bool:
        """Whether its wording asks for a fact, and not for advice that any taste might bear on."""
        return Intent.ADVICE not in self.intent and (bool(self.intent) or only_asks(self.text))


def own_words(query: str) -> str:
    """Return the query without pasted noise, and shortened if it is long."""
    return excerpt(strip_noise(query))


def is_gated(query: str, speakers: Collection[str]) -> bool:
    """Whether the query is empty or small talk, and so is not searched."""
    words = own_words(query)
    return not words or (is_small_talk(words, speakers) and Intent.RESUME not in read_intent(words))


def needs_context(query: str) -> bool:
    """Whether the query is a follow-up, which must be completed from earlier messages."""
    words = own_words(query)
    return is_follow_up(words) and Intent.RESUME not in read_intent(words)


def read_query(
    query: str, *, at: datetime, speakers: Collection[str], earlier: Sequence[str] = (), completed_as: str = ""
) -> Query:
    """Find a query's terms, names, dates and intent.

    `earlier` is the conversation so far, and is given only for a query that `needs_context`.
    """
    words = own_words(query)
    text = completed_as or clean_query(words)
    if earlier:
        text = complete_query(text, earlier)
    gist, mentions = text, _speakers_in(text, speakers)
    for mention in mentions.values():
        gist = _mention(mention).sub("", gist)
    gist = " ".join(gist.split()) if terms(gist) else text
    return Query(
        text=text,
        gist=gist,
        request=buried_request(gist),
        at=at,
        intent=read_intent(words),
        completed=bool(earlier or completed_as),
        terms=_both_ends(list(dict.fromkeys(terms(gist)))),
        entities=[
            entity for entity in find_entities(text) if canonical(entity) not in map(canonical, mentions.values())
        ],
        speakers=list(mentions),
        periods=find_periods(text, at.date())[:MOST_PERIODS],
    )


def _speakers_in(text: str, speakers: Collection[str]) -> dict[str, str]:
    """Find the speakers that the text names, with the words used: the whole name, or a capitalised first name."""
    folded, found = canonical(text), {}
    for name in speakers:
        first = name.partition(" ")[0]
        if canonical(name) in folded and _mention(name).search(text):
            found[name] = name
        elif first != name and first.istitle() and first in find_entities(text):
            found[name] = first
    return found


def _mention(name: str) -> re.Pattern[str]:
    """A pattern for the name as a word of its own, with any possessive ending."""
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?:['’]s|的)?(?![A-Za-z0-9])", re.IGNORECASE)


def _both_ends(words: list[str]) -> list[str]:
    """Keep the first and last terms of a long message, since that is where it says what it wants."""
    return words if len(words) <= MOST_TERMS else words[: MOST_TERMS // 2] + words[-MOST_TERMS // 2 :]


# --- The earlier messages that a query leans on

EARLIER_MESSAGES = 4
MESSAGE_CHARACTERS = 1000
# From this many remembered messages, a conversation is under way.
UNDER_WAY = 4


def earlier_messages(end_user: EndUser, ask: Ask, *, only_agent: str | None) -> tuple[list[str], str]:
    """Return the conversation's last messages, oldest first, or its last queries if the agent has posted nothing.

    With them comes the sensitivity that a query takes on by quoting them.
    """
    if not ask.conversation_id:
        return [], ask.sensitivity
    visible = Q() if only_agent is None else Q(agent_id__in=["", only_agent])
    messages = Message.objects.filter(
        visible,
        conversation__end_user=end_user,
        conversation__external_id=ask.conversation_id,
        role__in=[Role.USER, Role.ASSISTANT],
    ).exclude(outcome__in=OFF_RECORD)
    # Encrypted text can only be read whole.
    whole = Q(text__contains=MARK)
    ending = Case(
        When(whole, then="text"), default=Right("text", MESSAGE_CHARACTERS), output_field=EncryptedTextField()
    )
    texts = messages.order_by("-position").values_list(ending, "sensitivity")
    queries = Trace.objects.filter(
        visible, end_user=end_user, conversation_id=ask.conversation_id, origin=Trace.Origin.API
    )
    for latest in (texts, queries.order_by("-created_at").values_list("rewritten_query", "sensitivity")):
        said = [(own_words(text), level) for text, level in latest[: 2 * EARLIER_MESSAGES] if text != ask.query]
        telling = [(text, level) for text, level in said if text and not is_small_talk(text, end_user.speakers)]
        if kept := telling[:EARLIER_MESSAGES]:
            is_encrypted = any(level == Sensitivity.HIGH for _, level in kept)
            return [text for text, _ in reversed(kept)], Sensitivity.HIGH if is_encrypted else ask.sensitivity
    return [], ask.sensitivity


def conversation_to_resume(ask: Ask, scope: Scope) -> int | None:
    """Return the id of the conversation that the query wants to take up again.

    That is the current one if it is under way and the query does not say "last time", and else the latest other.
    """
    statement = f"""
        SELECT c.id, c.external_id = %(current)s, said FROM working_conversation c,
            LATERAL (SELECT count(*) AS said FROM core_passage p WHERE p.whole AND p.thread = c.id AND {scope.sql}) t
        WHERE c.subject_id = %(end_user)s AND said > 0
        ORDER BY 2 DESC, c.last_message_at DESC, c.id DESC LIMIT 2
    """
    found = fetch(statement, scope.parameters | {"current": ask.conversation_id})
    means_another = cue("queries", "another_time").is_in(plain(ask.query))
    fitting = [pk for pk, is_current, said in found if not is_current or (said >= UNDER_WAY and not means_another)]
    return next(iter(fitting or [pk for pk, _, _ in found]), None)


# --- Rewriting by an LLM, in deep recall

PATIENCE_SECONDS = 4
# After a failure, recalls do not wait for the LLM again for this long.
REST_SECONDS = 30
LONGEST_TO_REWRITE = 500

_resting_until = 0.0


class Rewritten(BaseModel):
    query: str = Field(min_length=1, max_length=2 * LONGEST_TO_REWRITE)


@dataclass(frozen=True)
class Rewrite:
    """The outcome of asking the LLM to rewrite a query."""

    text: str = ""
    """Empty if the query is to stay as it was."""
    failure: str = ""


def rewrite_query(workspace: Workspace, query: str, earlier: Sequence[str]) -> Rewrite:
    """Ask the LLM for a better query. Whatever goes wrong, the search goes on with the query as it was."""
    global _resting_until
    if len(query) > LONGEST_TO_REWRITE:
        return Rewrite()
    if time.monotonic() < _resting_until:
        return Rewrite(failure="The LLM failed a moment ago, and was not asked.")
    material = {"earlier": list(earlier), "query": query}
    try:
        text = llm.ask(workspace, llm.LlmPurpose.QUERY, material, Rewritten, seconds=PATIENCE_SECONDS).query
    except llm.CapReached as failure:
        return Rewrite(failure=str(failure))
    except LlmFailure as failure:
        _resting_until = time.monotonic() + REST_SECONDS
        return Rewrite(failure=str(failure))
    source = "\n".join([*earlier, query])
    if inventions(text, source) or not support(text, source):
        return Rewrite(failure="The LLM's rewrite strayed from the query, and was not used.")
    return Rewrite(text if support(query, text) == 1 else f"{query} {text}")
