"""A throw-away workspace that holds a suite's histories, written through the real pipeline."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from uuid import uuid4

from layers.core.jobs.runner import finish_jobs
from layers.core.models import Subject, Workspace
from layers.core.workspaces import ensure_subject, ensure_workspace
from layers.evaluation.suites import History
from layers.working.posting import Incoming, post_messages

ACTOR = "evaluation"
SCRATCH_NAME = r"^scratch-[0-9a-f]{8}$"


@contextmanager
def scratch_workspace() -> Iterator[Workspace]:
    workspace = ensure_workspace(name=f"scratch-{uuid4().hex[:8]}", actor=ACTOR)
    try:
        yield workspace
    finally:
        workspace.delete()


def load_history(workspace: Workspace, user_id: str, history: History) -> Subject:
    for conversation_id, turns in groupby(history.messages, key=lambda message: message.conversation_id):
        messages = [
            Incoming(
                id=turn.id,
                role=turn.role,
                name=turn.name or "",
                text=turn.content or "",
                at=zoned(turn.at),
                tool_calls=[call.model_dump() for call in turn.tool_calls or ()],
                tool_call_id=turn.tool_call_id or "",
                own_words=turn.own_words,
            )
            for turn in turns
        ]
        post_messages(
            workspace=workspace, user_id=user_id, conversation_id=conversation_id, messages=messages, actor=ACTOR
        )
    finish_jobs(workspace.pk, ensure_subject(workspace=workspace, user_id=user_id).pk)
    return ensure_subject(workspace=workspace, user_id=user_id)


def zoned(moment: datetime | None) -> datetime | None:
    return moment.replace(tzinfo=UTC) if moment and moment.tzinfo is None else moment
