"""Golden questions, and evaluations that run here."""

from layers.core.jobs import finish_jobs
from layers.core.models import Memory
from services.evaluation.golden import add_question
from services.evaluation.runs import queue_evaluation


def expect(query, *should, must_not=(), **more):
    first = [*should, *must_not][0]
    end_user = first.end_user if isinstance(first, Memory) else first.conversation.end_user
    return add_question(end_user=end_user, query=query, should=should, must_not=must_not, actor="test", **more)


def evaluate(workspace, **options):
    evaluation = queue_evaluation(workspace=workspace, actor="test", **options)
    finish_jobs(workspace.pk, None)
    evaluation.refresh_from_db()
    return evaluation
