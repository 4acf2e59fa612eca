"""A workspace's own labels as examples: its golden questions, and the turns that got feedback both ways."""

import hashlib
import io
from dataclasses import replace

import numpy as np
from django.db.models import QuerySet

from layers.core.models import Feedback, Sensitivity, Subject, Trace, Workspace
from layers.core.models.sealing import keyed
from layers.core.policy import Policy
from layers.evaluation import golden
from layers.evaluation.examples import example_of
from layers.evaluation.fitting import Example
from layers.evaluation.models import GoldenQuestion
from layers.recall.asks import Ask
from layers.recall.query import is_gated
from layers.recall.replay import ask_of

GOLDEN, FEEDBACK = "golden", "feedback"
MOST_OF_EACH = 1000
HELPFUL, IRRELEVANT = Feedback.Verdict.HELPFUL, Feedback.Verdict.IRRELEVANT


def judged_turns(workspace: Workspace) -> QuerySet[Trace]:
    """Only loaded memories get a verdict, so one verdict alone would just echo the ranking that loaded it."""
    given = Feedback.objects.filter(workspace=workspace)
    helped, missed = (given.filter(verdict=verdict).values("trace") for verdict in (HELPFUL, IRRELEVANT))
    return Trace.objects.filter(workspace=workspace, pk__in=helped).filter(pk__in=missed)


def labelled(workspace: Workspace) -> list[tuple[str, str]]:
    """The source and id of each question, the latest of each source only."""
    sources = {GOLDEN: GoldenQuestion.objects.filter(workspace=workspace), FEEDBACK: judged_turns(workspace)}
    return [
        (source, str(pk))
        for source, rows in sources.items()
        for pk in rows.order_by("-pk").values_list("pk", flat=True)[:MOST_OF_EACH]
    ]


def example_for(source: str, pk: str, policy: Policy) -> Example | None:
    """None if it has gone, or if no weights could change its result. Its group is its user, a colon and its words."""
    example = _of_golden(pk, policy) if source == GOLDEN else _of_turn(pk, policy)
    return example if example and example.is_telling else None


def packed(example: Example) -> bytes:
    wanted = np.array(example.wanted, dtype=np.bool_).reshape(-1, len(example.signals))
    np.savez_compressed(
        buffer := io.BytesIO(),
        group=example.group,
        signals=example.signals.astype(np.float32),
        factors=example.factors.astype(np.float32),
        wanted=wanted,
        unwanted=example.unwanted,
        judged_only=example.judged_only,
    )
    return buffer.getvalue()


def unpacked(stored: bytes) -> Example:
    with np.load(io.BytesIO(stored)) as parts:
        signals, wanted = parts["signals"].astype(np.float64), list(parts["wanted"])
        factors = parts["factors"].astype(np.float64)
        return Example(str(parts["group"]), signals, wanted, parts["unwanted"], bool(parts["judged_only"]), factors)


def _of_golden(pk: str, policy: Policy) -> Example | None:
    question = GoldenQuestion.objects.select_related("workspace", "subject").filter(pk=pk).first()
    if question is None or is_gated(question.query, question.subject.speakers):
        return None
    ask, answers = golden.ask_for(question), golden.answers_of(question)
    example = example_of(ask, question.subject, policy, wanted=answers.expected, unwanted=answers.forbidden)
    return replace(example, group=_group(question.subject, ask))


def _of_turn(pk: str, policy: Policy) -> Example | None:
    trace = Trace.objects.select_related("workspace", "subject").filter(pk=pk).first()
    if trace is None or trace.gate != Trace.Gate.PASSED:
        return None
    ask, verdicts = replace(ask_of(trace), stored_by=trace.created_at), trace.feedback.all()
    wanted = [{one.memory_id} for one in verdicts if one.verdict == HELPFUL]
    unwanted = {one.memory_id for one in verdicts if one.verdict == IRRELEVANT}
    example = example_of(ask, trace.subject, policy, wanted=wanted, unwanted=unwanted, judged_only=True)
    return replace(example, group=_group(trace.subject, ask))


def _group(subject: Subject, ask: Ask) -> str:
    """A question that was asked twice, or is both golden and judged, must not be on both sides of a split."""
    words = golden.question_words(ask.completed_as or ask.query)
    digest = hashlib.sha256(words.encode()).hexdigest()[:12]
    return f"{subject.pk}:{keyed(int(digest, 16), subject.pk) if ask.sensitivity == Sensitivity.HIGH else digest}"
