"""Scoring a suite's questions as golden ones, in a scratch workspace."""

from collections.abc import Iterable, Iterator

from django.db import transaction
from django.utils import timezone

from layers.core.models import Subject
from layers.core.policy import Policy
from layers.evaluation.asking import Manner
from layers.evaluation.golden import add_question
from layers.evaluation.measuring import measure
from layers.evaluation.metrics import Scores
from layers.evaluation.scratch import ACTOR, load_history, scratch_workspace, zoned
from layers.evaluation.suites import History, Question
from layers.working.models import Message


def score_suite(histories: Iterable[History], *, depth: str) -> Iterator[tuple[Question, Scores]]:
    """Under the default policy. The workspace is gone once the last has been taken."""
    with scratch_workspace() as workspace:
        for number, history in enumerate(histories):
            if questions := [question for question in history.questions if question.evidence]:
                subject = load_history(workspace, str(number), history)
                yield from ((question, _score(subject, question, depth)) for question in questions)


@transaction.atomic
def _score(subject: Subject, question: Question, depth: str) -> Scores:
    """The question is not kept, so that a suite may ask the same words twice, and no schedule finds it."""
    said = Message.objects.filter(conversation__subject=subject, external_id__in=question.evidence)
    golden = add_question(
        subject=subject,
        query=question.query,
        actor=ACTOR,
        should=list(said.select_related("conversation")),
        manner=Manner(at=zoned(question.at) or timezone.now()),
    )
    scores: Scores = measure(golden, Policy(), depth=depth, diagnose=False).scores
    transaction.set_rollback(True)
    return scores
