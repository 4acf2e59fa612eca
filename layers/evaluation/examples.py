"""A history's questions as training examples, measured by the code that measures a real query."""

from collections.abc import Iterator

import numpy as np

from layers.core.models import Subject
from layers.core.policy import Policy, Weights
from layers.evaluation.fitting import Example
from layers.evaluation.scratch import zoned
from layers.evaluation.suites import History
from layers.recall.asks import Ask
from layers.recall.ranking import measure
from layers.recall.stopwatch import Stopwatch
from layers.working.models import Source

SIGNALS = list(Weights.model_fields)


def examples_of(history: History, subject: Subject) -> Iterator[Example]:
    sources = Source.objects.filter(memory__subject=subject)
    message_of = dict(sources.values_list("memory_id", "message__external_id"))
    for question in history.questions:
        ask = Ask(workspace=subject.workspace, user_id=subject.external_id, query=question.query, at=zoned(question.at))
        measured = measure(ask, subject, Policy(), Stopwatch())
        absent = np.zeros(len(measured.pool.rows))
        yield Example(
            group=subject.external_id,
            signals=np.column_stack([measured.signals.get(name, absent) for name in SIGNALS]),
            messages=[message_of[row.memory_id] for row in measured.pool.rows],
            evidence=frozenset(question.evidence),
        )
