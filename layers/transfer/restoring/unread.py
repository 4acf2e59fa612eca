"""Jobs are not exported, so what was waiting for one gets a new one."""

from collections.abc import Sequence
from functools import cache

from layers.core.jobs.queue import enqueue
from layers.core.models import Job, Subject
from layers.media import remembering
from layers.media.models import Attachment
from layers.procedural.models import Run
from layers.procedural.runs import LEARN_TASK
from layers.transfer.restoring.rows import Row
from layers.working.models import Conversation, Message
from layers.working.posting import REMEMBER_TASK


def queue_unread(made: Sequence[tuple[object, Row]]) -> None:
    """Call it before the rows are stored."""

    @cache
    def job_of(conversation: Conversation) -> Job:
        return _queue(conversation.subject, REMEMBER_TASK)

    for one, row in made:
        match one:
            case Message(outcome=Message.Outcome.PENDING | Message.Outcome.FAILED):
                one.job, one.outcome, one.tries, one.error = job_of(one.conversation), Message.Outcome.PENDING, 0, ""
            case Attachment(state=Attachment.State.PENDING):
                one.job, one.tries = _queue(one.subject, remembering.TASK, Job.Lane.MEDIA), 0
            case Run() if row.get("waiting"):
                one.job = _queue(one.subject, LEARN_TASK)


def _queue(subject: Subject, task: str, lane: str = Job.Lane.MAIN) -> Job:
    return enqueue(workspace_id=subject.workspace_id, subject=subject, task=task, lane=lane)
