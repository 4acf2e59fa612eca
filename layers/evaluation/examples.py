"""Labelled questions as training examples, measured by the code that measures a real query."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from uuid import UUID

import numpy as np

from layers.core.models import Subject
from layers.core.policy import Policy, Weights
from layers.core.sql import lookups
from layers.evaluation.calibrating import FACTORS
from layers.evaluation.fitting import Example, Mask
from layers.evaluation.scratch import zoned
from layers.evaluation.suites import History
from layers.recall.asks import Ask
from layers.recall.ranking import measure
from layers.recall.stopwatch import Stopwatch
from layers.working.models import Source

SIGNALS = list(Weights.model_fields)


@lookups()
def example_of(
    ask: Ask,
    subject: Subject,
    policy: Policy,
    *,
    wanted: Iterable[Collection[UUID]],
    unwanted: Collection[UUID] = (),
    useful: Collection[UUID] | None = None,
    judged_only: bool = False,
) -> Example:
    """Any memory of each wanted set will do. No weight has a say in which candidates are gathered."""
    measured = measure(ask, subject, policy, Stopwatch())
    rows = measured.pool.rows

    def among(memories: Collection[UUID]) -> Mask:
        return np.array([row.memory_id in memories for row in rows], dtype=np.bool_)

    masks = [among(memories) & ~among(unwanted) for memories in wanted]
    return Example(
        group=str(subject.pk),
        signals=np.column_stack([measured.signals.get(name, np.zeros(len(rows))) for name in SIGNALS]),
        wanted=[mask for mask in masks if mask.any() or not judged_only],
        unwanted=among(unwanted),
        judged_only=judged_only,
        factors=np.column_stack([measured.factors.get(name, np.zeros(len(rows))) for name in FACTORS]),
        useful=None if useful is None else among(useful),
    )


def examples_of(history: History, subject: Subject, policy: Policy) -> Iterator[Example]:
    """A message is found through its episode, or through any card that was drawn from it."""
    holders: dict[str, set[UUID]] = defaultdict(set)
    for memory, message in Source.objects.filter(memory__subject=subject).values_list("memory", "message__external_id"):
        holders[message].add(memory)
    for question in history.questions:
        ask = Ask(workspace=subject.workspace, user_id=subject.external_id, query=question.query, at=zoned(question.at))
        wanted = [holders[message] for message in dict.fromkeys(question.evidence)]
        useful = None if question.useful is None else {pk for message in question.useful for pk in holders[message]}
        yield example_of(ask, subject, policy, wanted=wanted, useful=useful)
