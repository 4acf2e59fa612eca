"""Writing a skill from the runs that followed its path."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from django.db.models import QuerySet
from django.utils.text import Truncator

from layers.language.encoders import unit
from layers.language.model_io import Vector
from layers.language.terms import terms
from layers.procedural import skill_names
from layers.procedural.content import (
    LONGEST_NAME,
    LONGEST_TRIGGER,
    ArgumentSource,
    PlannedStep,
    SkillContent,
    phrasebook,
)
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.paths import Path, taken_steps, tool_words
from layers.procedural.sketches import GAP, LATIN_WORD, Argument, Sketch, closed_up, is_common, steps_in
from layers.procedural.skill_names import Task
from layers.procedural.topics import Pattern, routes_of, vector_of

# --- From sketches to a skill, with no database

MOST_CAUTIONS, LONGEST_ERROR = 3, 140
_ERROR_LABEL = re.compile(r"(?i)^\W*(?:error|错误)\W+")
_IS_A_NAME = re.compile(r"[^\W\d]{1,60}\d{0,2}|[^\W\d]+(?:-[^\W\d]+)+")
Vote = TypeVar("Vote", bound=Hashable)


@dataclass(frozen=True)
class ExampleRun:
    """What drafting knows of one run: its task and the sketches of its calls."""

    task: skill_names.Task
    sketches: Sequence[Sketch]


@dataclass(frozen=True)
class _Use:
    """An argument in one run, with the step of the path that each of that run's calls made."""

    argument: Argument
    step_of: dict[int, int]


def draft(path: Path, successes: Sequence[ExampleRun], others: Sequence[ExampleRun]) -> SkillContent:
    """Write a skill for a path: its name, trigger, steps, parameters and cautions.

    `successes` come most typical first. `others` are further runs of the task, which lend words and errors.
    """
    everyone = [*successes, *others]
    examples = skill_names.phrases([one.task for one in successes], [one.task for one in everyone], path)
    steps, parameters = _planned(path, successes)
    trigger = skill_names.trigger_of(examples, path)
    return SkillContent(
        name=Truncator(skill_names.name_of(examples, path)).chars(LONGEST_NAME),
        trigger=Truncator(trigger).chars(LONGEST_TRIGGER),
        steps=steps,
        parameters=parameters,
        cautions=_cautions(path, everyone, phrasebook(trigger)["can_fail"]),
    )


def _planned(path: Path, runs: Sequence[ExampleRun]) -> tuple[list[PlannedStep], dict[str, Any]]:
    """Return the path's steps, with the arguments that most runs gave them, and the schema of their parameters."""
    steps: list[PlannedStep] = []
    properties: dict[str, Any] = {}
    required = []
    for tool, uses_of in zip(path, _uses(path, runs), strict=True):
        arguments, sources = {}, {}
        for name, uses in uses_of.items():
            if 2 * len(uses) <= len(runs) or not _IS_A_NAME.fullmatch(name):
                continue
            earlier = _repeated(uses)
            if earlier is not None and name in steps[earlier].arguments:
                arguments[name], sources[name] = steps[earlier].arguments[name], steps[earlier].sources[name]
                continue
            spare = [name, "_".join([*tool_words(tool), name]), f"{name}_{len(steps) + 1}"]
            parameter = next(one for one in spare if one not in properties and not one[0].isdigit())
            arguments[name], sources[name] = f"{{{parameter}}}", _source(uses)
            properties[parameter] = _merged([use.argument["shape"] for use in uses])
            required += [parameter] if len(uses) == len(runs) else []
        steps.append(PlannedStep(tool=tool, arguments=arguments, sources=sources))
    return steps, {"type": "object", "properties": properties, "required": required}


def _uses(path: Path, runs: Sequence[ExampleRun]) -> list[dict[str, list[_Use]]]:
    """Collect, for each step of the path, the runs' uses of each of its arguments."""
    uses: list[dict[str, list[_Use]]] = [{} for _ in path]
    for run in runs:
        calls = taken_steps(steps_in(run.sketches), path)
        for number, call in enumerate(calls):
            if call is None:
                continue
            # A step's repeats count as that step: any of five look-ups may have found the value.
            step_of = {
                at: path.index(one["tool"]) for at, one in enumerate(run.sketches) if one["tool"] in path[:number]
            }
            step_of |= {at: step for step, at in enumerate(calls[:number]) if at is not None}
            for name, argument in run.sketches[call]["arguments"].items():
                uses[number].setdefault(name, []).append(_Use(argument, step_of))
    return uses


def _repeated(uses: Sequence[_Use]) -> int | None:
    """Return the earlier step that most runs gave the same value, if there is one."""
    return _commonest(
        next((use.step_of[call] for call, _ in use.argument["repeats"] if call in use.step_of), None) for use in uses
    )


def _source(uses: Sequence[_Use]) -> ArgumentSource:
    """Decide by vote where an argument comes from: the user, an earlier step's result or the agent."""
    origin, step = _commonest(map(_origin, uses))
    keys = [key for use in uses for call, key in use.argument["held_by"] if use.step_of.get(call) == step]
    key = _commonest(keys) if step is not None else ""
    field = key if keys.count(key) > 1 and _IS_A_NAME.fullmatch(key) else ""
    return ArgumentSource.model_validate({"origin": origin, "step": None if step is None else step + 1, "field": field})


def _origin(use: _Use) -> tuple[str, int | None]:
    holders = [use.step_of[call] for call, _ in use.argument["held_by"] if call in use.step_of]
    if holders and not use.argument["said_first"]:
        # A list that two results each hold much of is put together once the later one is in.
        return "step", holders[-1 if use.argument["shape"]["type"] in ("array", "object") else 0]
    return "user" if use.argument["said"] else "agent", None


def _merged(shapes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Merge the shapes of an argument. An object keeps only keys that most runs gave it: a rare one may be an id."""
    types = {shape["type"] for shape in shapes}
    types -= {"integer"} if "number" in types else set()
    merged: dict[str, Any] = {"type": sorted(types) if len(types) > 1 else min(types)}
    if all("format" in shape for shape in shapes):
        merged["format"] = shapes[0]["format"]
    if items := [shape["items"] for shape in shapes if "items" in shape]:
        merged["items"] = _merged(items)
    objects = [shape["properties"] for shape in shapes if "properties" in shape]
    counts = Counter(key for fields in objects for key in fields if _IS_A_NAME.fullmatch(key))
    if keys := [key for key, count in counts.items() if count > max(len(objects) / 2, 1)]:
        merged["properties"] = {key: _merged([fields[key] for fields in objects if key in fields]) for key in keys}
    return merged


def _cautions(path: Path, runs: Sequence[ExampleRun], template: str) -> list[str]:
    """Word the commonest errors of the path's tools as cautions, without anyone's private words."""
    seen: Counter[tuple[str, str]] = Counter()
    private = _private_words(runs)
    for run in runs:
        errors = [(one["tool"], _quotable(one["error"], private)) for one in run.sketches]
        seen.update(list(dict.fromkeys((tool, error) for tool, error in errors if tool in path and terms(error))))
    unlike = {(tool, frozenset(terms(error))): error for (tool, error), _ in reversed(seen.most_common())}
    return [
        template.format(tool=tool, error=Truncator(error).chars(LONGEST_ERROR))
        for (tool, error), _ in seen.most_common()
        if unlike[tool, frozenset(terms(error))] == error
    ][:MOST_CAUTIONS]


def _private_words(runs: Sequence[ExampleRun]) -> set[str]:
    """The uncommon words in errors that only one user met, other than those of the agent's tools."""
    users, agents = defaultdict(set), set[str]()
    for run in runs:
        for one in run.sketches:
            agents.update(word for name in (one["tool"], *one["arguments"]) for word in tool_words(name))
            for word in LATIN_WORD.findall(one["error"]):
                users[word.lower()].add(run.task.user)
    return {word for word, who in users.items() if len(who) == 1 and word not in agents and not is_common(word)}


def _quotable(error: str, private: set[str]) -> str:
    masked = LATIN_WORD.sub(lambda word: GAP if word[0].lower() in private else word[0], _ERROR_LABEL.sub("", error))
    return closed_up(masked).rstrip(". 。")


def _commonest(votes: Iterable[Vote]) -> Vote:
    return Counter(votes).most_common(1)[0][0]


# --- The stored runs behind a path

# How many of the latest runs are read.
SAMPLE = 40


def drafted(topic: Topic, pattern: Pattern) -> tuple[SkillContent, Vector]:
    """Draft a skill from a pattern's stored runs. Return it with the centre of its successes' tasks."""
    following = topic.runs.filter(route__in=[route.key for route in pattern.routes])
    won = _latest(following.filter(outcome=Run.Outcome.SUCCESS))
    centre = centre_of_runs(won)
    won.sort(key=lambda run: -float(vector_of(run.vector) @ centre))
    rest = topic.runs.exclude(pk__in=[run.pk for run in won])
    others = {*_latest(rest), *_latest(following.filter(outcome=Run.Outcome.FAILURE))}
    return draft(pattern.path, _examples(won), _examples(sorted(others, key=lambda run: run.pk))), centre


def count(skill: Skill, pattern: Pattern) -> None:
    """Store on a skill the routes, successes and failures of its pattern."""
    counts = (sorted(route.key for route in pattern.routes), pattern.successes, pattern.failures)
    if counts != (skill.routes, skill.successes, skill.failures):
        skill.routes, skill.successes, skill.failures = counts
        skill.save(update_fields=["routes", "successes", "failures"])


def recount(skill: Skill) -> None:
    """Count a skill's runs again, after a person has given it its steps."""
    if skill.topic:
        count(skill, Pattern.among(routes_of(skill.topic), tuple(skill.tools)))


def centre_on(topic: Topic, routes: Sequence[int]) -> Vector | None:
    """Return the centre of the tasks of the latest runs on these routes, or None if there are none."""
    runs = _latest(topic.runs.filter(route__in=routes))
    return centre_of_runs(runs) if runs else None


def centre_of_runs(runs: Sequence[Run]) -> Vector:
    return unit(np.sum([vector_of(run.vector) for run in runs], axis=0))


def _latest(runs: QuerySet[Run]) -> list[Run]:
    return list(runs.only("end_user", "topic", "gist", "sketches", "vector").order_by("-pk")[:SAMPLE])


def _examples(runs: Sequence[Run]) -> list[ExampleRun]:
    return [ExampleRun(Task(run.gist, run.end_user_id), run.sketches) for run in runs]
