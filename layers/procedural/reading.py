"""What mining needs to know of a run, and the words of the episode that it leaves."""

import json
from collections.abc import Sequence

import numpy as np

from layers.core import inference
from layers.core.embeddings import text_digest
from layers.core.policy import Skills
from layers.language.embedder import unit
from layers.language.noise import strip_noise
from layers.language.runtime import Vector
from layers.language.text import one_line
from layers.language.tool_json import leaves
from layers.procedural.content import phrasebook
from layers.procedural.masking import Mask
from layers.procedural.models import Run
from layers.procedural.paths import only_looks, path_of, real_steps, taken_steps
from layers.procedural.sketches import sketch, steps_in
from layers.procedural.steps import Step
from layers.procedural.wording import gist_of, request_in

READ_FIELDS = ["gist", "sketches", "path", "broke", "route", "space", "vector"]
TASK_CHARACTERS, STEPS_CHARACTERS, ERROR_CHARACTERS, VALUE_CHARACTERS = 300, 400, 160, 40


def read_run(run: Run, rules: Skills, space_id: int) -> None:
    """Fill in `READ_FIELDS`. Nothing is written."""
    steps = run.steps
    mask = Mask(run.subject.external_id, steps)
    run.gist = gist_of(run.task, mask)
    run.sketches = sketch(run.task, run.subject.external_id, steps, mask)
    run.vector, run.space_id = task_vector(run.gist), space_id
    trace_path(run, rules)


def trace_path(run: Run, rules: Skills) -> None:
    real = real_steps(steps_in(run.sketches), rules.ignored_tools)
    run.path = list(path_of(real))
    run.broke = run.outcome == Run.Outcome.FAILURE and bool(real and real[-1].error)
    run.route = text_digest(json.dumps([run.path, run.broke]))


def task_vector(gist: str) -> Vector:
    """Its request counts as much as all of it, or "cancel my flight" and "book a flight" would be one task.

    It is embedded as the queries are that it will be matched with.
    """
    return unit(np.sum([inference.embedder().embed_query(text) for text in {gist, request_in(gist) or gist}], axis=0))


def story_of(run: Run) -> str:
    """What was asked, what was tried, and how it ended."""
    book, steps = phrasebook(run.task), run.steps
    made = [steps[call] for call in taken_steps(steps, tuple(run.path)) if call is not None]
    task = _cut(run.task, TASK_CHARACTERS)
    lines = [book["task"].format(task=task)]
    lines += [book["tried"].format(steps=_cut(_tried(made), STEPS_CHARACTERS))] if made else []
    lines += [book[run.outcome]]
    if run.outcome == Run.Outcome.FAILURE and (failed := [step for step in steps if step.error]):
        lines += [book["last_error"].format(tool=failed[-1].tool, error=_cut(failed[-1].error, ERROR_CHARACTERS))]
    return "\n".join(lines)


def _tried(steps: Sequence[Step]) -> str:
    """A step that changes something shows its first short values, which say what it changed."""

    def call(step: Step) -> str:
        values = [value for _, value in leaves(step.arguments) if len(value) <= VALUE_CHARACTERS]
        return f"{step.tool}({', '.join(values[: 1 if only_looks(step.tool) else 3])})"

    return " → ".join(map(call, steps))


def _cut(text: str, characters: int) -> str:
    return one_line(strip_noise(text), characters)
