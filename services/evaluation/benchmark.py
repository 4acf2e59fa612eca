"""Loading a suite into a scratch workspace, to score its questions or to make training examples of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from uuid import UUID, uuid4

import numpy as np
from django.db import transaction
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Workspace
from layers.core.policy import Policy, Weights
from layers.core.sql import lookups
from layers.core.workspaces import ensure_end_user, ensure_workspace
from layers.working.models import Message, Source
from layers.working.posting import Incoming, post_messages
from services.evaluation.fitting import FACTORS, Example, Mask
from services.evaluation.golden import Manner, add_question
from services.evaluation.runs import score_question
from services.evaluation.scores import Scores
from services.evaluation.suites import History, Question
from services.recall.ranking import measure
from services.recall.request import Ask, Stopwatch

# --- The scratch workspace

ACTOR = "evaluation"
SCRATCH_NAME = r"^scratch-[0-9a-f]{8}$"


@contextmanager
def scratch_workspace() -> Iterator[Workspace]:
    """Make a workspace that is deleted when the block ends."""
    workspace = ensure_workspace(name=f"scratch-{uuid4().hex[:8]}", actor=ACTOR)
    try:
        yield workspace
    finally:
        workspace.delete()


def load_history(workspace: Workspace, user_id: str, history: History) -> EndUser:
    """Post a history's messages through the real write path, and wait until they are remembered."""
    for conversation_id, said in groupby(history.messages, key=lambda message: message.conversation_id):
        messages = [
            Incoming(
                id=one.id,
                role=one.role,
                name=one.name or "",
                text=one.content or "",
                at=zoned(one.at),
                tool_calls=[call.model_dump() for call in one.tool_calls or ()],
                tool_call_id=one.tool_call_id or "",
                own_words=one.own_words,
            )
            for one in said
        ]
        post_messages(
            workspace=workspace, user_id=user_id, conversation_id=conversation_id, messages=messages, actor=ACTOR
        )
    finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id=user_id).pk)
    return ensure_end_user(workspace=workspace, user_id=user_id)


def zoned(moment: datetime | None) -> datetime | None:
    """Take a time without a zone for UTC."""
    return moment.replace(tzinfo=UTC) if moment and moment.tzinfo is None else moment


# --- Scoring


def score_suite(histories: Iterable[History], *, depth: str) -> Iterator[tuple[Question, Scores]]:
    """Score each question as a golden one under the default policy, in a workspace that is gone after the last."""
    with scratch_workspace() as workspace:
        for number, history in enumerate(histories):
            if questions := [question for question in history.questions if question.evidence]:
                end_user = load_history(workspace, str(number), history)
                yield from ((question, _score(end_user, question, depth)) for question in questions)


@transaction.atomic
def _score(end_user: EndUser, question: Question, depth: str) -> Scores:
    """Score one question without keeping it, so that a suite may ask the same words twice and no schedule finds it."""
    said = Message.objects.filter(conversation__end_user=end_user, external_id__in=question.evidence)
    golden = add_question(
        end_user=end_user,
        query=question.query,
        actor=ACTOR,
        should=list(said.select_related("conversation")),
        manner=Manner(at=zoned(question.at) or timezone.now()),
    )
    scores: Scores = score_question(golden, Policy(), depth=depth, diagnose=False).scores
    transaction.set_rollback(True)
    return scores


# --- Training examples

SIGNALS = list(Weights.model_fields)


@lookups()
def example_of(
    ask: Ask,
    end_user: EndUser,
    policy: Policy,
    *,
    wanted: Iterable[Collection[UUID]],
    unwanted: Collection[UUID] = (),
    useful: Collection[UUID] | None = None,
    judged_only: bool = False,
) -> Example:
    """Make a training example of a question, measured by the code that measures a real query.

    Any memory of each wanted set will do. No weight has a say in which candidates are gathered.
    """
    measured = measure(ask, end_user, policy, Stopwatch())
    rows = measured.pool.rows

    def among(memories: Collection[UUID]) -> Mask:
        return np.array([row.memory_id in memories for row in rows], dtype=np.bool_)

    masks = [among(memories) & ~among(unwanted) for memories in wanted]
    return Example(
        group=str(end_user.pk),
        signals=np.column_stack([measured.signals.get(name, np.zeros(len(rows))) for name in SIGNALS]),
        wanted=[mask for mask in masks if mask.any() or not judged_only],
        unwanted=among(unwanted),
        judged_only=judged_only,
        factors=np.column_stack([measured.factors.get(name, np.zeros(len(rows))) for name in FACTORS]),
        useful=None if useful is None else among(useful),
    )


def examples_of(history: History, end_user: EndUser, policy: Policy) -> Iterator[Example]:
    """Make an example of each question. A message is found through its episode, or any card drawn from it."""
    holders: dict[str, set[UUID]] = defaultdict(set)
    for memory, message in Source.objects.filter(memory__end_user=end_user).values_list(
        "memory", "message__external_id"
    ):
        holders[message].add(memory)
    for question in history.questions:
        ask = Ask(
            workspace=end_user.workspace, user_id=end_user.external_id, query=question.query, at=zoned(question.at)
        )
        wanted = [holders[message] for message in dict.fromkeys(question.evidence)]
        useful = None if question.useful is None else {pk for message in question.useful for pk in holders[message]}
        yield example_of(ask, end_user, policy, wanted=wanted, useful=useful)
