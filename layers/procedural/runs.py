"""Taking a finished run in, and reading from it what mining needs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

import numpy as np
from django.db import transaction
from django.utils import timezone

from layers.core import audit, inference
from layers.core.embeddings import text_digest
from layers.core.errors import InvalidInput
from layers.core.jobs import enqueue
from layers.core.models import Sensitivity, Trace, Workspace
from layers.core.policy import SkillSettings, policy_of
from layers.core.sensitive_data import guard_json, in_the_clear
from layers.core.workspaces import ensure_end_user
from layers.language.encoders import unit
from layers.language.model_io import Vector
from layers.language.noise import strip_noise
from layers.language.text import one_line
from layers.language.tool_calls import leaves
from layers.procedural.content import LONGEST_TOOL, phrasebook
from layers.procedural.models import Run
from layers.procedural.paths import Step, only_looks, path_of, real_steps, taken_steps
from layers.procedural.sketches import Mask, sketch, steps_in
from layers.procedural.skill_names import gist_of, request_in
from layers.working.models import Role
from layers.working.posting import Incoming

# --- Recording a run

LEARN_TASK = "learn_from_run"
MOST_STEPS = 500


@dataclass(frozen=True)
class RunReceipt:
    """What the caller is told of a posted run."""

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
) -> RunReceipt:
    """Store a finished run, together with the job that will learn from it.

    An id that the user's runs already have marks a duplicate. Without one, every post is a new run. `messages` are
    those that the steps were read from, if any.
    """
    if len(steps) > MOST_STEPS:
        raise InvalidInput("steps", f"A run may have {MOST_STEPS} tool calls, not {len(steps):,}.")
    if not all(0 < len(step.tool.strip()) <= len(step.tool) <= LONGEST_TOOL for step in steps):
        raise InvalidInput("steps", f"A tool's name has 1 to {LONGEST_TOOL} characters.")
    end_user = ensure_end_user(workspace=workspace, user_id=user_id)
    if trace_id and not Trace.objects.filter(end_user=end_user, pk=trace_id).exists():
        raise InvalidInput("trace_id", "No recall for this user has that trace_id.")
    at = at or timezone.localtime(timezone=workspace.zone)
    pieces = [piece for message in messages for piece in message.as_stored]
    own = [message for message in pieces if message.role == Role.USER and message.own_words]
    calls = [[step.arguments, step.result, step.error, step.said] for step in steps]
    said = [task, calls, [message.text for message in own]]
    (task, guarded, texts), level = guard_json(said, rules=policy_of(workspace).privacy, asked=sensitivity)
    steps = [Step(step.tool, *rest) for step, rest in zip(steps, guarded, strict=True)]
    fields = {
        "workspace": workspace,
        "task": task,
        "outcome": outcome,
        "calls": [asdict(step) | {"tool": " ".join(step.tool.split())} for step in steps],
        "turns": [
            {"text": text, "name": message.name, "at": (message.at or at).isoformat()}
            for message, text in zip(own, texts, strict=True)
        ],
        "at": at,
        "said_on": at.date(),
        "agent_id": agent_id,
        "metadata": in_the_clear(metadata or {}, workspace, sensitivity),
        "sensitivity": level,
        "trace_id": trace_id,
    }
    run, created = Run.objects.only("external_id", "job").get_or_create(
        end_user=end_user, external_id=id or uuid4().hex[:16], defaults=fields
    )
    if created:
        run.job = enqueue(workspace_id=workspace.pk, end_user=end_user, task=LEARN_TASK)
        run.save(update_fields=["job"])
        audit.record(workspace_id=workspace.pk, actor=actor, action="run.post", target=run)
    return RunReceipt(run.external_id, not created, run.job_id)


# --- Reading a run for mining, and for its episode

READ_FIELDS = ["gist", "sketches", "path", "broke", "route", "space", "vector"]
TASK_CHARACTERS, STEPS_CHARACTERS, ERROR_CHARACTERS, VALUE_CHARACTERS = 300, 400, 160, 40


def read_run(run: Run, rules: SkillSettings, space_id: int) -> None:
    """Work out what mining needs of a run, and set it in `READ_FIELDS`. Nothing is written."""
    steps = run.steps
    mask = Mask(run.end_user.external_id, steps)
    run.gist = gist_of(run.task, mask)
    run.sketches = sketch(run.task, run.end_user.external_id, steps, mask)
    run.vector, run.space_id = task_vector(run.gist), space_id
    set_path(run, rules)


def set_path(run: Run, rules: SkillSettings) -> None:
    """Set a run's `path`, `broke` and `route` from its sketches."""
    real = real_steps(steps_in(run.sketches), rules.ignored_tools)
    run.path = list(path_of(real))
    run.broke = run.outcome == Run.Outcome.FAILURE and bool(real and real[-1].error)
    run.route = text_digest(json.dumps([run.path, run.broke]))


def task_vector(gist: str) -> Vector:
    """Embed a task, in the same way as the queries that it will be matched with.

    Its request counts as much as all of it, or "cancel my flight" and "book a flight" would be one task.
    """
    return unit(np.sum([inference.embedder().embed_query(text) for text in {gist, request_in(gist) or gist}], axis=0))


def episode_text_of(run: Run) -> str:
    """Write the text of a run's episode: what was asked, what was tried, and how it ended."""
    book, steps = phrasebook(run.task), run.steps
    made = [steps[call] for call in taken_steps(steps, tuple(run.path)) if call is not None]
    task = _cut(run.task, TASK_CHARACTERS)
    lines = [book["task"].format(task=task)]
    lines += [book["tried"].format(steps=_cut(_tried(made), STEPS_CHARACTERS))] if made else []
    lines += [book[run.outcome]]
    failed = [step for step in steps if step.error]
    if run.outcome == Run.Outcome.FAILURE and failed:
        lines += [book["last_error"].format(tool=failed[-1].tool, error=_cut(failed[-1].error, ERROR_CHARACTERS))]
    return "\n".join(lines)


def _tried(steps: Sequence[Step]) -> str:
    """List the steps on one line. One that changes something shows its first short values, which say what."""

    def call(step: Step) -> str:
        values = [value for _, value in leaves(step.arguments) if len(value) <= VALUE_CHARACTERS]
        return f"{step.tool}({', '.join(values[: 1 if only_looks(step.tool) else 3])})"

    return " → ".join(map(call, steps))


def _cut(text: str, characters: int) -> str:
    return one_line(strip_noise(text), characters)
