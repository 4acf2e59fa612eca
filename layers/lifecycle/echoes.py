"""Taking a deleted statement out of a user's texts that are neither messages nor memories."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from layers.core.models import Memory, ReviewItem, Revision, Subject, Trace
from layers.evaluation.models import GoldenQuestion
from layers.language.cutting import cut_within
from layers.language.terms import terms
from layers.lifecycle.runs import remove_runs
from layers.procedural.models import Run
from layers.refinement.models import Advice, Proposal
from layers.semantic.footprints import CHUNK, Footprint
from layers.semantic.models import Evidence
from layers.working.models import Conversation


def cut_echoes(subject: Subject, statement: Footprint, doomed: Collection[UUID]) -> Counter[str]:
    _cut_notes(subject, statement)
    return Counter(traces=_cut_traces(subject, statement), golden_questions=_drop_questions(subject, statement, doomed))


def remove_runs_holding(memory: Memory, statement: Footprint, *, actor: str) -> tuple[int, set[UUID]]:
    """Return how many went, and their episodes."""
    runs = Run.objects.filter(subject=memory.subject_id)
    texts = runs.values_list("pk", "task", "calls", "turns", "metadata").iterator(CHUNK)
    holding = [pk for pk, *held in texts if cut_within(held, statement.elsewhere.cut) != held]
    doomed = runs.filter(Q(pk__in=holding) | Q(episode=memory))
    episodes = set(doomed.exclude(episode=None).values_list("episode", flat=True))
    return remove_runs(memory.workspace, doomed, actor=actor), episodes


def _cut_traces(subject: Subject, statement: Footprint) -> int:
    """A trace holds no memory's text, but its query may have said or asked the same."""
    words, count = frozenset[str]().union(*statement.gists), 0
    fields = ["query", "rewritten_query", "reading"]
    for trace in Trace.objects.filter(subject=subject).only("subject", "sensitivity", *fields).iterator(CHUNK):
        before = trace.query, trace.rewritten_query, dict(trace.reading)
        trace.query, trace.rewritten_query = map(statement.cut_loosely, before[:2])
        is_cut = (trace.query, trace.rewritten_query) != before[:2]
        for key in trace.reading.keys() & {"entities", "widened_by"}:
            # A widening term is a stem already, and a stem's stem may differ.
            trace.reading[key] = [
                one for one in trace.reading[key] if not is_cut and words.isdisjoint([one, *terms(one)])
            ]
        if (trace.query, trace.rewritten_query, trace.reading) != before:
            trace.save(update_fields=fields)
            count += 1
    return count


def _drop_questions(subject: Subject, statement: Footprint, doomed: Collection[UUID]) -> int:
    """Those that quote it, and those that both name it and expect it."""
    own = GoldenQuestion.objects.filter(subject=subject)
    expecting = set(own.filter(Q(expectations__memory__in=doomed) | Q(expectations__message__in=statement.sources)))
    holding = []
    for question in own:
        texts = [question.query, question.asked]
        if cut_within(texts, statement.cut_loosely if question in expecting else statement.cut) != texts:
            holding.append(question.pk)
    own.filter(pk__in=holding).delete()
    return len(holding)


def _cut_notes(subject: Subject, statement: Footprint) -> None:
    loosely = statement.cut_loosely
    _rewrite(Conversation.objects.filter(subject=subject), scratchpad=partial(cut_within, cut=loosely))
    _rewrite(Memory.objects.filter(subject=subject), metadata=partial(cut_within, cut=statement.elsewhere.cut))
    evidence = Evidence.objects.filter(card__memory__subject=subject)
    _rewrite(evidence, metadata=partial(cut_within, cut=statement.elsewhere.cut))
    items = ReviewItem.objects.filter(subject=subject)
    _rewrite(items, note=loosely, reason=loosely, undo=partial(_cut_reasons, cut=loosely))
    _rewrite(Advice.objects.filter(item__in=items), reason=loosely)
    # A job's reasons are our own words.
    _rewrite(Revision.objects.filter(memory__subject=subject).exclude(actor__startswith="job:"), reason=loosely)
    proposals = Proposal.objects.filter(item__in=items).values_list("pk", "text")
    items.filter(pk__in=[pk for pk, text in proposals if loosely(text) != text]).delete()


def _rewrite(rows: QuerySet[Any], **cuts: Callable[[Any], Any]) -> None:
    for pk, *before in rows.values_list("pk", *cuts).iterator(CHUNK):
        after = [value and cut(value) for cut, value in zip(cuts.values(), before, strict=True)]
        if after != before:
            row: Model = rows.get(pk=pk)
            vars(row).update(zip(cuts, after, strict=True))
            row.save(update_fields=list(cuts))


def _cut_reasons(undo: Any, cut: Callable[[str], str]) -> Any:
    """What undoes a decision has the reason for the one before it, among ids that must stay as they are."""
    if not isinstance(undo, dict):
        return undo
    return {key: cut(value) if key == "reason" else _cut_reasons(value, cut) for key, value in undo.items()}
