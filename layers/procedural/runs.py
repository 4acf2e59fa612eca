"""Taking a finished run in: commit it with the job that will learn from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.guarding import guard_json
from layers.core.jobs.queue import enqueue
from layers.core.models import Sensitivity, Trace, Workspace
from layers.core.policy import policy_of
from layers.core.remarks import in_the_clear
from layers.core.workspaces import ensure_subject
from layers.procedural.content import LONGEST_TOOL
from layers.procedural.models import Run
from layers.procedural.steps import Step
from layers.working.models import Role
from layers.working.posting import Incoming

LEARN_TASK = "learn_from_run"
MOST_STEPS = 500


@dataclass(frozen=True)
class Receipt:
    id: str
    duplicate: bool
    job_id: UUID | None
    """For a duplicate, the job of the first post."""


@transaction.atomic
def record_run(
    *,
    workspace: Workspace,
    user_id: str,
    task: str,
    outcome: str,
    steps: Sequence[Step],
    actor: str,
    messages: Sequence[Incoming] = (),
    id: str = "",
    trace_id: UUID | None = None,
    at: datetime | None = None,
    agent_id: str = "",
    metadata: dict[str, Any] | None = None,
    sensitivity: str = Sensitivity.NORMAL,
) -> Receipt:
    """An id that the user's runs already have marks a duplicate. Without one, every post is a new run.

    `messages` are those that the steps were read from, if any.
    """
    if len(steps) > MOST_STEPS:
        raise InvalidInput("steps", f"A run may have {MOST_STEPS} tool calls, not {len(steps):,}.")
    if not all(0 < len(step.tool.strip()) <= len(step.tool) <= LONGEST_TOOL for step in steps):
        raise InvalidInput("steps", f"A tool's name has 1 to {LONGEST_TOOL} characters.")
    subject = ensure_subject(workspace=workspace, user_id=user_id)
    if trace_id and not Trace.objects.filter(subject=subject, pk=trace_id).exists():
        raise InvalidInput("trace_id", "No recall for this user has that trace_id.")
    at = at or timezone.localtime(timezone=workspace.zone)
    own = [turn for sent in messages for turn in sent.turns if turn.role == Role.USER and turn.own_words]
    calls = [[step.arguments, step.result, step.error, step.said] for step in steps]
    said = [task, calls, [turn.text for turn in own]]
    (task, guarded, texts), level = guard_json(said, rules=policy_of(workspace).privacy, asked=sensitivity)
    steps = [Step(step.tool, *rest) for step, rest in zip(steps, guarded, strict=True)]
    fields = {
        "workspace": workspace,
        "task": task,
        "outcome": outcome,
        "calls": [asdict(step) | {"tool": " ".join(step.tool.split())} for step in steps],
        "turns": [
            {"text": text, "name": turn.name, "at": (turn.at or at).isoformat()}
            for turn, text in zip(own, texts, strict=True)
        ],
        "at": at,
        "said_on": at.date(),
        "agent_id": agent_id,
        "metadata": in_the_clear(metadata or {}, workspace, sensitivity),
        "sensitivity": level,
        "trace_id": trace_id,
    }
    run, created = Run.objects.only("external_id", "job").get_or_create(
        subject=subject, external_id=id or uuid4().hex[:16], defaults=fields
    )
    if created:
        run.job = enqueue(workspace_id=workspace.pk, subject=subject, task=LEARN_TASK)
        run.save(update_fields=["job"])
        audit.record(workspace_id=workspace.pk, actor=actor, action="run.post", target=run)
    return Receipt(run.external_id, not created, run.job_id)
