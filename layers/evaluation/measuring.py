"""Asking one golden question, and scoring the answer. It leaves no trace, and counts as no use."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from layers.core.models import Memory, Trace
from layers.core.policy import Policy
from layers.evaluation import golden, metrics
from layers.evaluation.findings import Finding, Miss
from layers.evaluation.models import Expectation, GoldenQuestion, Result
from layers.recall.diagnosis.turns import why_not_any
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.recall.ranking import Candidate
from layers.recall.service import rehearse, search
from layers.working.models import Message

SEARCHED = 30


def measure(question: GoldenQuestion, policy: Policy, *, depth: str = "", diagnose: bool = True) -> Result:
    """The result is not saved, and belongs to no run yet."""
    ask, answers = golden.ask_for(question), golden.answers_of(question)
    ask = replace(ask, depth=depth or ask.depth)
    places = places_in(search(ask, limit=SEARCHED, policy=policy, wakes=False)) if answers.should else {}
    trace = rehearse(ask, policy=policy).trace
    findings = []
    for expectation, ids in answers.should.items():
        loaded = not ids.isdisjoint(trace.loaded)
        with timezone.override(question.workspace.zone):
            miss = Miss.of(partial(_why_not, trace, expectation, ids, policy)) if diagnose and not loaded else None
        rank = min((places[pk] for pk in ids if pk in places), default=None)
        findings.append(Finding(expectation=expectation.pk, rank=rank, loaded=loaded, miss=miss))
    scores = metrics.score(
        expected=answers.expected,
        ranks=[finding.rank for finding in findings],
        forbidden=answers.forbidden,
        loaded=trace.loaded,
        tokens=trace.tokens,
    )
    return Result(
        question=question,
        revision=question.revision,
        scores=scores,
        answers=[finding.model_dump(mode="json") for finding in findings],
        leaked=[pk for pk in trace.loaded if pk in answers.forbidden],
    )


def places_in(ranking: Sequence[Candidate]) -> dict[UUID, int]:
    """Places are counted in messages, so that splitting a message or drawing cards from it pushes nothing down."""
    taken: dict[Hashable, int] = {}
    places = {}
    for record in (candidate.record for candidate in ranking):
        behind: list[Hashable] = [(one["conversation_id"], one["message_id"]) for one in record.sources]
        places[record.id] = max(taken.setdefault(key, len(taken) + 1) for key in behind or [record.id])
    return places


def _why_not(trace: Trace, expectation: Expectation, ids: Collection[UUID], policy: Policy) -> Diagnosis:
    rows: list[Memory | Message] = list(Memory.objects.filter(pk__in=ids).order_by("-layer", "-at", "pk"))
    if rows := rows or ([expectation.message] if expectation.message else []):
        return why_not_any(trace, rows, policy)
    return Diagnosis(Verdict.FORGOTTEN, _("It has been deleted."), _("Remove it from the question's answers."))
