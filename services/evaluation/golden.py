"""Golden questions: adding and changing them, and what answers one today."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import AwareDatetime, BaseModel, ConfigDict

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import Depth, EndUser, Layer, Memory, Sensitivity, State, Trace, Workspace
from layers.core.models.encryption import Sensitive, highest, keyed_digest
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard_json
from layers.core.workspaces import lock_owner
from layers.language.terms import canonical
from layers.language.text import is_storable, storable
from layers.semantic.models import Card, Evidence
from layers.working.models import Message, Source
from services.evaluation.models import SET_NAME_LENGTH, Expectation, GoldenQuestion, GoldenSet
from services.recall.replay import ask_of
from services.recall.request import LONGEST_QUERY, Ask, Filters

DEFAULT_SET = "default"


# --- How a question is asked


class Manner(BaseModel):
    """How a golden question is asked: what an `Ask` holds beside its workspace, user and query."""

    model_config = ConfigDict(frozen=True, from_attributes=True, extra="forbid", allow_inf_nan=False)

    at: AwareDatetime
    """It is fixed, so that "yesterday" is the same day in every run."""
    conversation_id: str = ""
    agent_id: str = ""
    completed_as: str = ""
    depth: Depth = Depth.FAST
    layers: list[Layer] = list(Layer)
    filters: Filters = Filters()
    include_archived: bool = False
    as_of: AwareDatetime | None = None
    facts: dict[str, list[str]] = {}
    tools: list[str] | None = None

    @classmethod
    def of(cls, ask: Ask) -> "Manner":
        return cls.model_validate(ask)

    @classmethod
    def read(cls, text: str, *, at: datetime, agent_id: str) -> "Manner":
        """Read it from the JSON of an export."""
        given = {**json.loads(text), "at": at, "agent_id": agent_id}
        written = json.dumps(given, ensure_ascii=False, allow_nan=False, default=str)
        if not is_storable(written) or "\\u0000" in written:
            raise ValueError("It holds a character that cannot be stored.")
        return cls.model_validate(given)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


# --- Adding and changing questions


@dataclass(frozen=True)
class GoldenAnswers:
    """The memories that should and must not load for a question, as they are today."""

    should: dict[Expectation, frozenset[UUID]]
    """For each expected thing, the memories of which any one will do. Empty if it made none, or was deleted."""
    forbidden: frozenset[UUID]

    @property
    def expected(self) -> list[frozenset[UUID]]:
        return list(self.should.values())


def ensure_set(*, workspace: Workspace, name: str = DEFAULT_SET) -> GoldenSet:
    name = " ".join(storable(name).split()) or DEFAULT_SET
    if len(name) > SET_NAME_LENGTH:
        raise InvalidInput("set", _("A set's name has at most 80 characters."))
    known = GoldenSet.objects.filter(workspace=workspace, name__iexact=name).first()
    return known or GoldenSet.objects.get_or_create(workspace=workspace, name=name)[0]


@transaction.atomic
def add_question(
    *,
    end_user: EndUser,
    query: str,
    actor: str,
    should: Sequence[Memory | Message],
    must_not: Sequence[Memory] = (),
    golden_set: GoldenSet | None = None,
    trace: Trace | None = None,
    manner: Manner | None = None,
) -> GoldenQuestion:
    """Add a golden question. One that the user already has is extended, and the later word on a memory wins.

    It is asked as `trace` was, or else in `manner`.
    """
    query = storable(query).strip()
    _check(end_user, query, should, must_not)
    if trace:
        manner = Manner.of(ask_of(trace))
    manner = manner or Manner(at=timezone.localtime(timezone=end_user.workspace.zone))
    lock_owner(end_user.workspace_id, end_user.pk)
    query, manner, level = _guarded(end_user, query, manner, [*should, *must_not, *filter(None, [trace])])
    digest = question_digest(query, manner)
    encrypted_digest = str(keyed_digest(int(digest, 16), end_user.pk))
    same = GoldenQuestion.objects.filter(end_user=end_user, digest__in=[digest, encrypted_digest]).order_by("pk")
    question = (same.filter(golden_set=golden_set) if golden_set else same).first() or GoldenQuestion.objects.create(
        workspace_id=end_user.workspace_id,
        golden_set=golden_set or ensure_set(workspace=end_user.workspace),
        end_user=end_user,
        query=query,
        sensitivity=level,
        digest=encrypted_digest if level == Sensitivity.HIGH else digest,
        asked=manner.stored(),
        trace=trace,
        created_by=actor,
    )
    if _expect(question, should, forbidden=False) + _expect(question, must_not, forbidden=True):
        _revise(question, actor, "golden.extend" if question.revision else "golden.add")
    return question


@transaction.atomic
def remove_expectation(*, expectation: Expectation, actor: str) -> None:
    """Take one answer from a question, unless it is the last."""
    question = expectation.question
    lock_owner(question.workspace_id, question.end_user_id)
    if not question.expectations.exclude(pk=expectation.pk).exists():
        raise InvalidInput("expectation", _("A question needs at least one answer. Delete the question instead."))
    expectation.delete()
    _revise(question, actor, "golden.narrow")


@transaction.atomic
def delete_question(*, question: GoldenQuestion, actor: str) -> None:
    """Delete a question with its results, and its set if that is then empty. The runs keep their figures."""
    audit.record(workspace_id=question.workspace_id, actor=actor, action="golden.delete", target=question)
    question.delete()
    GoldenSet.objects.filter(pk=question.golden_set_id, questions=None).delete()


@transaction.atomic
def delete_set(*, golden_set: GoldenSet, actor: str) -> None:
    audit.record(workspace_id=golden_set.workspace_id, actor=actor, action="golden.delete_set", target=golden_set)
    golden_set.delete()


def ask_for(question: GoldenQuestion) -> Ask:
    """Make the request that asks this question."""
    manner = Manner.model_validate(question.asked)
    fields: dict[str, Any] = dict(manner) | {"query": question.query, "sensitivity": question.sensitivity}
    return Ask(workspace=question.workspace, user_id=question.end_user.external_id, **fields)


def answers_of(question: GoldenQuestion) -> GoldenAnswers:
    """Find a question's answers among today's memories.

    What is named outright wins over what only stands for another.
    """
    expectations = list(question.expectations.all())
    banned = {one.memory_id for one in expectations if one.forbidden and one.memory_id}
    should = {one: frozenset(_standing_for(one) - banned) for one in expectations if not one.forbidden}
    alike = {pk for one in expectations if one.forbidden for pk in _standing_for(one)}
    return GoldenAnswers(should, frozenset(alike.difference(*should.values())))


def _standing_for(expectation: Expectation) -> set[UUID]:
    """Find the memories that stand for an expectation today. What replaces a forbidden card is not forbidden."""
    if expectation.memory_id:
        follow = expectation.follows and not expectation.forbidden
        return of_memory(expectation.memory_id, follow=follow, past=not expectation.follows)
    return of_message(expectation.message_id) if expectation.message_id else set()


def _check(end_user: EndUser, query: str, should: Sequence[Memory | Message], must_not: Sequence[Memory]) -> None:
    if not 0 < len(query) <= LONGEST_QUERY:
        raise InvalidInput("query", _("A question has 1 to 50,000 characters."))
    if not should and not must_not:
        raise InvalidInput("should", _("Name something that should load, or that must not."))
    if set(should) & set(must_not):
        raise InvalidInput("must_not", _("A memory cannot be both expected and forbidden."))
    for field, rows in (("should", should), ("must_not", must_not)):
        if not all(_is_visible(row, end_user) for row in rows):
            raise InvalidInput(field, _("That belongs to another user, so it could never load."))


def _is_visible(row: Memory | Message, end_user: EndUser) -> bool:
    if isinstance(row, Message):
        return row.conversation.end_user_id == end_user.pk
    return row.workspace_id == end_user.workspace_id and row.end_user_id in (None, end_user.pk)


def _guarded(end_user: EndUser, query: str, manner: Manner, about: Sequence[Sensitive]) -> tuple[str, Manner, str]:
    """Guard a question. It gives its answers away, so it is as sensitive as they and its turn are."""
    asked = highest(Sensitivity.NORMAL, *(row.sensitivity for row in about))
    said = [query, manner.completed_as, manner.facts, manner.filters.metadata]
    (query, completed, facts, metadata), level = guard_json(
        said, rules=policy_of(end_user.workspace).privacy, asked=asked
    )
    changes = {"completed_as": completed, "facts": facts, "filters": replace(manner.filters, metadata=metadata)}
    return query, manner.model_copy(update=changes), level


def question_words(query: str) -> str:
    """Reduce a question to words that are the same however it is spaced, spelt and ended."""
    return " ".join(canonical(query).split()).rstrip("?.!。 ")


def question_digest(query: str, manner: Manner) -> str:
    """Hash a question to recognise it. "And hers?" is another one after another message, or with other facts."""
    words = question_words(manner.completed_as or query)
    return hashlib.sha256(json.dumps([words, manner.facts], sort_keys=True).encode()).hexdigest()


def _expect(question: GoldenQuestion, rows: Iterable[Memory | Message], *, forbidden: bool) -> int:
    """Add these rows to the question's expectations, and return how many of them are new or changed."""
    news = 0
    for row in rows:
        if isinstance(row, Message):
            news += question.expectations.get_or_create(message=row)[1]
        elif not question.expectations.filter(memory=row, forbidden=forbidden).exists():
            follows = row.state != State.SUPERSEDED and not row.outdated
            question.expectations.update_or_create(memory=row, defaults={"forbidden": forbidden, "follows": follows})
            news += 1
    return news


def _revise(question: GoldenQuestion, actor: str, action: str) -> None:
    GoldenQuestion.objects.filter(pk=question.pk).update(revision=F("revision") + 1)
    question.refresh_from_db(fields=["revision"])
    audit.record(workspace_id=question.workspace_id, actor=actor, action=action, target=question)


# --- The memories that say today what an answer said when it was chosen


def of_message(message_id: int) -> set[UUID]:
    """Find the memories that a message made."""
    return set(Source.objects.filter(message=message_id).values_list("memory", flat=True))


def of_memory(memory_id: UUID, *, follow: bool, past: bool) -> set[UUID]:
    """Find the memories that stand for this one today.

    A card and its episodes stand for each other. A merge is always followed, and a replacement if `follow`.

    An episode whose card has ended loads marked as outdated, and so stands for it only if the `past` is wanted.
    """
    if Card.objects.filter(pk=memory_id).exists():
        latest = _latest(memory_id, follow)
        return {latest} | _episodes(latest, past)
    found = {memory_id}
    for card in set(Evidence.objects.filter(episode=memory_id).values_list("card", flat=True)):
        latest = _latest(card, follow)
        found |= {latest} | (_episodes(latest, past) if latest != card else set())
    return found


def _latest(card_id: UUID, follow: bool) -> UUID:
    """Follow a card's merges, and with `follow` its replacements, to the last card."""
    ended = Card.objects.all() if follow else Card.objects.filter(ending=Card.Ending.MERGED)
    seen = {card_id}
    while (later := ended.filter(pk=card_id).values_list("replaced_by", flat=True).first()) and later not in seen:
        seen.add(card_id := later)
    return card_id


def _episodes(card_id: UUID, past: bool) -> set[UUID]:
    if not past and Memory.objects.filter(pk=card_id).exclude(state__in=CURRENT_STATES).exists():
        return set()
    return set(Evidence.objects.filter(card=card_id).exclude(episode=None).values_list("episode", flat=True))
