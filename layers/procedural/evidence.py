"""The runs behind a path, as drafting and matching need them."""

from collections.abc import Sequence

import numpy as np
from django.db.models import QuerySet

from layers.language.embedder import unit
from layers.language.runtime import Vector
from layers.procedural.content import Content
from layers.procedural.drafting import Example, draft
from layers.procedural.mining import Pattern
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.topics import routes_of, vector_of
from layers.procedural.wording import Task

SAMPLE = 40


def drafted(topic: Topic, pattern: Pattern) -> tuple[Content, Vector]:
    """A skill for the path, and the centre of its successes' tasks."""
    following = topic.runs.filter(route__in=[route.key for route in pattern.routes])
    won = _latest(following.filter(outcome=Run.Outcome.SUCCESS))
    centre = centre_of_runs(won)
    won.sort(key=lambda run: -float(vector_of(run.vector) @ centre))
    rest = topic.runs.exclude(pk__in=[run.pk for run in won])
    others = {*_latest(rest), *_latest(following.filter(outcome=Run.Outcome.FAILURE))}
    return draft(pattern.path, _examples(won), _examples(sorted(others, key=lambda run: run.pk))), centre


def count(skill: Skill, pattern: Pattern) -> None:
    counts = (sorted(route.key for route in pattern.routes), pattern.successes, pattern.failures)
    if counts != (skill.routes, skill.successes, skill.failures):
        skill.routes, skill.successes, skill.failures = counts
        skill.save(update_fields=["routes", "successes", "failures"])


def recount(skill: Skill) -> None:
    """After a person has given it its steps."""
    if skill.topic:
        count(skill, Pattern.among(routes_of(skill.topic), tuple(skill.tools)))


def centre_on(topic: Topic, routes: Sequence[int]) -> Vector | None:
    runs = _latest(topic.runs.filter(route__in=routes))
    return centre_of_runs(runs) if runs else None


def centre_of_runs(runs: Sequence[Run]) -> Vector:
    return unit(np.sum([vector_of(run.vector) for run in runs], axis=0))


def _latest(runs: QuerySet[Run]) -> list[Run]:
    return list(runs.only("subject", "topic", "gist", "sketches", "vector").order_by("-pk")[:SAMPLE])


def _examples(runs: Sequence[Run]) -> list[Example]:
    return [Example(Task(run.gist, run.subject_id), run.sketches) for run in runs]
