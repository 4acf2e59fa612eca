"""Grouping runs by their task, and mining each group for the paths that have earned a skill."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from django.db.models import Count, Min, Q, QuerySet
from pgvector import HalfVector
from pgvector.django import MaxInnerProduct

from layers.core.embeddings import text_digest
from layers.core.policy import SkillSettings
from layers.language.encoders import unit
from layers.language.model_io import Vector
from layers.language.terms import terms
from layers.procedural.models import Run, Topic
from layers.procedural.paths import Path, broke_off, common, follows, likeness, only_looks, own_name, tool_words, weight
from layers.procedural.runs import task_vector
from layers.procedural.skill_names import request_in

# --- The paths that a topic's runs have earned, with no database

FEWEST_STEPS = 2
# Common paths are sought among this many of the most travelled.
MOST_COMPARED = 20
NEAR_IDENTICAL = 0.8
# By how much a path's success rate must lead the live one's, after a success and a failure are added to each.
LEAD = 0.1


@dataclass(frozen=True)
class PathRuns:
    """All the runs that took exactly one path."""

    key: int
    path: Path
    broke: bool
    """They ended in an error."""
    successes: int
    failures: int


@dataclass(frozen=True)
class Pattern:
    """A path, with the runs that followed it."""

    path: Path
    routes: frozenset[PathRuns]

    @classmethod
    def among(cls, routes: Iterable[PathRuns], path: Path) -> "Pattern":
        return cls(path, frozenset(route for route in routes if _counts_for(route, path)))

    @property
    def successes(self) -> int:
        return sum(route.successes for route in self.routes)

    @property
    def failures(self) -> int:
        return sum(route.failures for route in self.routes)

    @property
    def steadied_rate(self) -> float:
        """The success rate with a success and a failure added, so that a few runs give no extreme."""
        return (self.successes + 1) / (self.successes + self.failures + 2)

    @property
    def worth(self) -> float:
        """The work that it would have spared."""
        return self.successes * weight(self.path) * self.steadied_rate

    def without(self, routes: Iterable[PathRuns]) -> "Pattern":
        return Pattern(self.path, self.routes.difference(routes))

    def is_earned(self, rules: SkillSettings) -> bool:
        """Whether it has succeeded often enough, and at a high enough rate, to be proposed."""
        won = self.successes
        return won >= rules.least_successes and won >= rules.least_success_rate * (won + self.failures) - 1e-9


def earned_patterns(routes: Sequence[PathRuns], rules: SkillSettings) -> list[Pattern]:
    """Return each path that runs took or have in common, if it has succeeded often enough. Many are much alike."""
    winning = sorted((route for route in routes if route.successes), key=lambda one: (-one.successes, one.path))
    taken = list(dict.fromkeys(route.path for route in winning))[:MOST_COMPARED]
    shared = list(dict.fromkeys(common(one, other) for one, other in combinations(taken, 2)))
    wider = [common(one, other) for one in shared[:MOST_COMPARED] for other in taken]
    paths = sorted({path for path in (*taken, *shared, *wider) if len(path) >= FEWEST_STEPS})
    return [pattern for path in paths if (pattern := Pattern.among(routes, path)).is_earned(rules)]


def distinct(patterns: Sequence[Pattern], known: Sequence[Pattern], rules: SkillSettings) -> list[Pattern]:
    """Choose new patterns, the worthiest first. Each is unlike all before it, and is earned by runs of its own."""
    chosen = list(known)
    while True:
        explained = {route for pattern in chosen for route in pattern.routes}
        fresh = [
            (rest.worth, pattern)
            for pattern in patterns
            if (rest := pattern.without(explained)).is_earned(rules)
            and all(likeness(pattern.path, other.path) < NEAR_IDENTICAL for other in chosen)
        ]
        if not fresh:
            return chosen[len(known) :]
        chosen.append(max(fresh, key=lambda pair: pair[0])[1])


def improvements(patterns: Sequence[Pattern], live: Pattern, rules: SkillSettings) -> list[Pattern]:
    """Return the paths that succeed more often than the live one, or as often in fewer steps, the worthiest first."""
    return sorted((one for one in patterns if _improves(one, live, rules)), key=lambda one: -one.worth)


def _improves(pattern: Pattern, live: Pattern, rules: SkillSettings) -> bool:
    """Whether a pattern beats the live one. A run that follows both speaks for the longer, whose steps it took."""
    is_longer = weight(pattern.path) > weight(live.path)
    own, rival = (pattern, live.without(pattern.routes)) if is_longer else (pattern.without(live.routes), live)
    if pattern.path == live.path or not own.is_earned(rules) or not rival.routes:
        return False
    if rival.failures and own.steadied_rate >= rival.steadied_rate + LEAD:
        return True
    is_shortcut = len(pattern.path) < len(live.path) and pattern.path[-1] == live.path[-1]
    return is_shortcut and own.steadied_rate >= rival.steadied_rate


def _counts_for(route: PathRuns, path: Path) -> bool:
    if not route.path or not path:
        return False
    return follows(route.path, path) or (route.broke and broke_off(route.path, path))


# --- Grouping runs by their task

# Two wordings of one task can be as far apart as two tasks, so what a run did adds to its cosine or takes from it.
SAME_ACTIONS, OTHER_ACTIONS = 0.22, -0.08
CLEARLY_NEARER = 0.05
MOST_DEEDS, NEAREST, BATCH = 128, 8, 200


def file_runs(runs: Sequence[Run], rules: SkillSettings) -> list[Topic]:
    """Put read runs of one workspace in their topics, under its lock, and return the topics that changed.

    Runs are filed one at a time, so that a new run costs the same however many came before.
    """
    everything = Topic.objects.filter(workspace=runs[0].workspace_id, space=runs[0].space_id)
    known = list(everything) if len(runs) > 1 else _within_reach(everything, runs[0])
    centres = [vector_of(topic.centre) for topic in known]
    filed: dict[int, list[Run]] = {}
    for run in runs:
        vector, deeds = vector_of(run.vector), _actions_hash(run.path)
        cosines = [float(centre @ vector) for centre in centres]
        is_telling = run.outcome == Run.Outcome.SUCCESS and bool(run.path)
        place = choose_topic(cosines, [deeds in topic.deeds for topic in known], is_telling, rules)
        named = _request_hashes(run)
        if place is None:
            alike = [at for at, topic in enumerate(known) if not set(named).isdisjoint(topic.deeds)]
            place = max(alike, key=cosines.__getitem__, default=None)
        if place is None:
            place = len(known)
            known.append(Topic(workspace_id=run.workspace_id, space_id=run.space_id, mass=0, size=0, deeds=[]))
            centres.append(vector)
        centres[place] = _grow(known[place], centres[place], vector, size=1, deeds=[deeds, *named] if run.path else [])
        filed.setdefault(place, []).append(run)
    for place, own in filed.items():
        known[place].save()
        Run.objects.filter(pk__in=[run.pk for run in own]).update(topic=known[place])
    return _merged([known[place] for place in filed], everything, rules)


def choose_topic(
    cosines: Sequence[float], same_deeds: Sequence[bool], is_telling: bool, rules: SkillSettings
) -> int | None:
    """Return the place of the topic that a run belongs to, or None if none is near enough.

    Having done the same as a topic's runs brings it nearer, but never past a topic that is clearly nearer. Having done
    something else counts against it only if `is_telling`, which a failure is not.
    """
    allowances = [SAME_ACTIONS if same else OTHER_ACTIONS * is_telling for same in same_deeds]
    floor = max(cosines, default=0) - CLEARLY_NEARER
    fitting = [at for at, cosine in enumerate(cosines) if cosine >= max(rules.same_task - allowances[at], floor)]
    return max(fitting, key=cosines.__getitem__, default=None)


def nearest(topics: QuerySet[Topic], vector: Vector) -> QuerySet[Topic]:
    return topics.order_by(MaxInnerProduct("centre", HalfVector(vector)))


def routes_of(topic: Topic) -> list[PathRuns]:
    """Count a topic's runs by the exact path that they took."""
    won = Q(outcome=Run.Outcome.SUCCESS)
    counted = topic.runs.values_list("route", "broke").annotate(
        taken=Min("path"), successes=Count("pk", filter=won), failures=Count("pk", filter=~won)
    )
    return [PathRuns(key, tuple(path), broke, *counts) for key, broke, path, *counts in counted.order_by("route")]


def vector_of(stored: object) -> Vector:
    return np.asarray(stored.to_numpy() if isinstance(stored, HalfVector) else stored, dtype=np.float32)


def move_topics(space_id: int) -> Iterator[Topic]:
    """After a change of embedder, give every run and topic a vector in its space. A new call resumes."""
    for topic in Topic.objects.exclude(space=space_id):
        while runs := list(topic.runs.exclude(space=space_id).only("gist", "topic")[:BATCH]):
            for run in runs:
                run.vector, run.space_id = task_vector(run.gist), space_id
            Run.objects.bulk_update(runs, ["vector", "space"])
        if topic.runs.exists():
            topic.space_id = space_id
            yield topic
        centre_again(topic)


def centre_again(topic: Topic) -> None:
    """Work out a topic's centre afresh from its runs. A topic without any is deleted."""
    if vectors := [vector_of(one) for one in topic.runs.values_list("vector", flat=True)]:
        total = np.sum(vectors, axis=0)
        topic.centre, topic.mass, topic.size = unit(total), float(np.linalg.norm(total)), len(vectors)
        topic.save()
    else:
        topic.delete()


def _actions_hash(path: Sequence[str]) -> int:
    """Hash the set of tools with which a path changes something, or of all its tools if it only looks."""
    return text_digest(json.dumps(sorted({tool for tool in path if not only_looks(tool)} or set(path))))


def _request_hashes(run: Run) -> list[int]:
    """Hash a run's path with each word of its request that names a step.

    Nouns rule a short task's vector, so "return a blender" is far from "return my dress". But both ask for
    `create_return`, and reach it the same way.
    """
    doing = " ".join(word for tool in run.path if not only_looks(tool) for word in tool_words(own_name(tool)))
    named = set(terms(doing)) & set(terms(request_in(run.gist))) if len(run.path) > 1 else set()
    return [text_digest(json.dumps([word, run.path])) for word in sorted(named) if len(word) > 1]


def _within_reach(topics: QuerySet[Topic], run: Run) -> list[Topic]:
    """Return the few topics that one run could join."""
    ordered, named = nearest(topics, vector_of(run.vector)), _request_hashes(run)
    return list(dict.fromkeys([*ordered[:NEAREST], *(ordered.filter(deeds__overlap=named)[:1] if named else [])]))


def _grow(topic: Topic, centre: Vector, added: Vector, *, size: int, deeds: list[int]) -> Vector:
    """Add runs to a topic, unsaved, and return its new centre."""
    total = centre * topic.mass + added
    topic.centre, topic.mass, topic.size = unit(total), float(np.linalg.norm(total)), topic.size + size
    topic.deeds = list(dict.fromkeys([*topic.deeds, *deeds]))[:MOST_DEEDS]
    return unit(total)


def _are_one(topic: Topic, other: Topic, rules: SkillSettings) -> bool:
    """Whether two topics are the same task.

    Less likeness will do if all the runs of both did the same. Which run came first then matters less.
    """
    cosine = float(vector_of(topic.centre) @ vector_of(other.centre))
    if cosine >= (1 + rules.same_task) / 2:
        return True
    if cosine < rules.same_task - SAME_ACTIONS / 2 or not topic.deeds or topic.deeds[:1] != other.deeds[:1]:
        return False
    paths = Run.objects.filter(topic__in=[topic, other]).values_list("path", flat=True).distinct()
    return len(set(map(_actions_hash, paths))) == 1


def _merged(changed: list[Topic], everything: QuerySet[Topic], rules: SkillSettings) -> list[Topic]:
    """Merge changed topics with those that they have drifted into, and return the ones that are left."""
    kept = {topic.pk: topic for topic in changed}
    for pk in list(kept):
        if (topic := kept.get(pk)) is None:
            continue
        centre = vector_of(topic.centre)
        others = nearest(everything.exclude(pk=pk), centre)[:NEAREST]
        if other := next((one for one in others if _are_one(topic, one, rules)), None):
            _grow(topic, centre, vector_of(other.centre) * other.mass, size=other.size, deeds=other.deeds)
            topic.save()
            other.runs.update(topic=topic)
            other.skills.update(topic=topic)
            kept.pop(other.pk, None)
            other.delete()
    return list(kept.values())
