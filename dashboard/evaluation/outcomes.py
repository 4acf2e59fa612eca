"""What became of each question in a run, joined to the words that its result does not hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from layers.core.models import Memory
from layers.evaluation.findings import Finding, findings_of
from layers.evaluation.metrics import Metric
from layers.evaluation.models import Expectation, Result
from layers.working.models import Message


@dataclass(frozen=True)
class Answer:
    row: Memory | Message | None
    """None if it has been deleted, or is no longer expected."""
    now: Finding
    before: Finding | None
    culprit: Memory | None
    """The memory that the diagnosis is about, if it says something else than `row`."""

    @property
    def is_lost(self) -> bool:
        return bool(self.before and self.before.loaded and not self.now.loaded)

    @property
    def is_gained(self) -> bool:
        return bool(self.before and not self.before.loaded and self.now.loaded)


@dataclass(frozen=True)
class Outcome:
    result: Result
    answers: list[Answer]
    leaked: list[Memory]


def has_failed(result: Result) -> bool:
    return bool(result.leaked) or result.scores.get(Metric.IN_PROMPT, 1) < 1


def outcomes_of(results: Sequence[Result], earlier: Mapping[UUID, Result]) -> list[Outcome]:
    """`earlier` has the baseline's results, by question."""
    findings = {result.pk: findings_of(result) for result in results}
    expected = Expectation.objects.filter(question__in=[result.question_id for result in results])
    rows = {one.pk: one.memory or one.message for one in expected.select_related("memory", "message")}
    blamed = [one.miss.memory_id for some in findings.values() for one in some if one.miss and one.miss.memory_id]
    memories = Memory.objects.in_bulk([*blamed, *(pk for result in results for pk in result.leaked)])

    def answer(now: Finding, before: Result | None) -> Answer:
        row = rows.get(now.expectation)
        was = next((one for one in findings_of(before) if one.expectation == now.expectation), None) if before else None
        culprit = memories.get(now.miss.memory_id) if now.miss and now.miss.memory_id else None
        return Answer(row, now, was, None if row and culprit and row.text == culprit.text else culprit)

    return [
        Outcome(
            result,
            [answer(finding, earlier.get(result.question_id)) for finding in findings[result.pk]],
            [memories[pk] for pk in result.leaked if pk in memories],
        )
        for result in results
    ]
