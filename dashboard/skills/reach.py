"""Which recent tasks a skill would have been loaded for, by the rule that recall applies."""

from dataclasses import dataclass

import numpy as np

from layers.core.policy import Skills
from layers.procedural.mining import Pattern, Route
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.serving import Match, screen
from layers.procedural.topics import vector_of
from layers.procedural.wording import open_example

RECENT = 200
SHOWN_OF_EACH = 4


@dataclass(frozen=True)
class Hit:
    run: Run
    similarity: float
    strayed: bool
    """The run took another path than the skill's."""


@dataclass(frozen=True)
class Reach:
    looked_at: int
    hits: list[Hit]
    """The nearest first."""

    @property
    def strays(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.strayed]

    @property
    def shown(self) -> list[Hit]:
        """Of those that kept to its path, the least alike say most about how far it reaches."""
        return [*self.strays[:SHOWN_OF_EACH], *[hit for hit in self.hits if not hit.strayed][-SHOWN_OF_EACH:]]


def reach_of(skill: Skill, rules: Skills) -> Reach:
    passages = list(skill.memory.passages.order_by("-space").values_list("space", "vector"))
    space = passages[0][0]
    recent = Run.objects.filter(workspace=skill.workspace_id, space=space).order_by("-at", "-id")
    runs = list(recent.only("task", "outcome", "at", "path", "broke", "route", "vector")[:RECENT])
    if not runs:
        return Reach(0, [])
    tasks = np.stack([vector_of(run.vector) for run in runs])
    others = Topic.objects.filter(workspace=skill.workspace_id, space=space, size__gte=rules.least_successes)
    rivals = list(others.exclude(pk=skill.topic_id).values_list("centre", flat=True)) if skill.topic_id else []
    similarities = _nearest(tasks, [vector for of, vector in passages if of == space])
    trigger = skill.content.trigger
    for place, run in enumerate(runs):
        if (example := open_example(run.task)) and example in trigger:
            similarities[place] = max(similarities[place], rules.least_similarity)
    hits = [
        Hit(run, similarity, _strayed(run, skill))
        for run, similarity, rival in zip(runs, similarities, _nearest(tasks, rivals), strict=True)
        if screen(_match(skill, similarity, rival), None, rules) is None
    ]
    return Reach(len(runs), sorted(hits, key=lambda hit: -hit.similarity))


def _nearest(tasks: np.ndarray, stored: list[object]) -> list[float]:
    if not stored:
        return [0.0] * len(tasks)
    return [round(float(cosine), 3) for cosine in (tasks @ np.stack([vector_of(one) for one in stored]).T).max(axis=1)]


def _match(skill: Skill, similarity: float, rival: float) -> Match:
    release = (skill.state, skill.canary_percent, skill.trial)
    return Match(skill.pk, skill.family, skill.version, *release, skill.tools, similarity, rival)


def _strayed(run: Run, skill: Skill) -> bool:
    route = Route(run.route, tuple(run.path), run.broke, successes=0, failures=0)
    return bool(skill.tools) and not Pattern.among([route], tuple(skill.tools)).routes
