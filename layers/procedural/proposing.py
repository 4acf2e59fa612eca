"""Keeping one topic's candidates in step with its runs. What a person has touched is only counted, never changed."""

from collections.abc import Iterator
from dataclasses import dataclass

from pgvector import HalfVector
from pgvector.django import MaxInnerProduct

from layers.core.models import Passage
from layers.core.policy import SkillSettings
from layers.procedural import drafting, topics
from layers.procedural.models import Skill, Topic
from layers.procedural.paths import likeness
from layers.procedural.skills import create_skill, lapse, move, reword
from layers.procedural.topics import NEAR_IDENTICAL, Pattern, routes_of, vector_of

State = Skill.State
# A candidate keeps its id, notes and place in the inbox while its path stays this alike.
SAME_CANDIDATE = 0.6
# It is worded again once its runs have grown by this factor.
REDRAFT_AT = 1.2
# Paths that end differently are two ways to do one task only if their runs' tasks are this close.
SAME_PURPOSE = 0.8


@dataclass(frozen=True)
class ProposedPath:
    """A path that mining would make a candidate of."""

    pattern: Pattern
    after: Skill | None = None
    """The skill whose next version it would be."""


def mine_topic(topic: Topic, rules: SkillSettings, *, actor: str) -> None:
    """Propose, update and take back a topic's candidates to match its runs. Call it under the workspace's lock."""
    _adopt_written_skills(topic, rules)
    miner = _Miner(topic, rules, actor)
    miner.carry_out(miner.proposals())


def _adopt_written_skills(topic: Topic, rules: SkillSettings) -> None:
    """Attach to a sizeable topic the written skills that match it, so that it does not propose them again."""
    if topic.size < rules.least_successes:
        return
    strays = Skill.objects.filter(workspace=topic.workspace_id, topic=None)
    passages = Passage.objects.filter(memory__in=strays.values("pk"), space=topic.space_id)
    distance = MaxInnerProduct("vector", HalfVector(vector_of(topic.centre)))
    near = passages.alias(distance=distance).filter(distance__lte=-rules.same_task)
    strays.filter(family__in=strays.filter(pk__in=near.values("memory")).values("family")).update(topic=topic)


class _Miner:
    """One pass of mining over one topic."""

    def __init__(self, topic: Topic, rules: SkillSettings, actor: str) -> None:
        self.topic, self.rules, self.actor = topic, rules, actor
        routes = routes_of(topic)
        self.earned = topics.earned_patterns(routes, rules)
        skills = list(topic.skills.select_related("memory").order_by("version", "pk"))
        self.patterns = {skill: Pattern.among(routes, tuple(skill.tools)) for skill in skills}
        self.curated = [skill for skill in skills if skill.curated]
        self.edited_away = {
            skill: Pattern.among(routes, tuple(skill.learned))
            for skill in self.curated
            if skill.learned not in ([], skill.tools)
        }
        self.own = [skill for skill in skills if not skill.curated]

    def proposals(self) -> list[ProposedPath]:
        """Return the next versions of the skills that people have touched, and then the paths that are new."""
        found: list[ProposedPath] = []
        for family in dict.fromkeys(skill.family for skill in self.curated):
            versions = [skill for skill in self.curated if skill.family == family]
            taken = {proposal.pattern.path for proposal in found}
            if pattern := next((one for one in self._next_versions(versions) if one.path not in taken), None):
                found.append(ProposedPath(pattern, after=versions[-1]))
        known = [*(self.patterns[skill] for skill in self.curated), *(proposal.pattern for proposal in found)]
        known += self.edited_away.values()
        return found + [ProposedPath(pattern) for pattern in topics.distinct(self.earned, known, self.rules)]

    def carry_out(self, proposals: list[ProposedPath]) -> None:
        """Make the candidates match the proposals, and bring every skill's counts up to date."""
        holders = self._existing_candidates(proposals)
        for skill in self.own:
            if skill.state == State.CANDIDATE and skill not in holders.values():
                lapse(skill, actor=self.actor)
        for proposal in proposals:
            self._propose(holders.get(proposal), proposal)
        for skill, pattern in self.patterns.items():
            drafting.count(skill, pattern)

    def _next_versions(self, versions: list[Skill]) -> Iterator[Pattern]:
        """Yield the paths for a next version: better than the live one or, with none live, like the last."""
        by_state = {skill.state: skill for skill in versions}
        if State.CANDIDATE in by_state:
            return
        if live := by_state.get(State.CANARY) or by_state.get(State.ACTIVE):
            better = topics.improvements(self.earned, self.patterns[live], self.rules)
            yield from (one for one in better if self._is_free(one, live) and self._has_same_purpose(one, live))
        else:
            alike = [one for one in self.earned if likeness(one.path, tuple(versions[-1].tools)) >= NEAR_IDENTICAL]
            yield from (one for one in sorted(alike, key=lambda one: -one.worth) if self._is_free(one, versions[-1]))

    def _is_free(self, pattern: Pattern, rival: Skill) -> bool:
        return not any(self._bars(skill, pattern, rival) for skill in self.patterns)

    def _bars(self, skill: Skill, pattern: Pattern, rival: Skill) -> bool:
        """Whether the path is that skill's own, or has not yet outlived a person's verdict on it."""
        if skill in self.edited_away and pattern.path == tuple(skill.learned):
            return pattern.successes < self._successes_to_return(skill.drafted_from)
        is_same = pattern.path == tuple(skill.tools)
        is_alike = likeness(pattern.path, tuple(skill.tools)) >= NEAR_IDENTICAL
        if skill.curated and skill.state in Skill.CLOSED:
            was_turned_down = is_same or (is_alike and (skill.state == State.REJECTED or skill == rival))
            return was_turned_down and pattern.successes < self._successes_to_return(skill.closed_with)
        is_taken = is_same if skill.family == rival.family else is_alike
        return is_taken and (skill.curated or self._waited_beside(skill, rival))

    def _successes_to_return(self, had: int) -> int:
        """Return how many successes a path needs to come back, after a person turned it down with `had`."""
        return had + max(self.rules.return_after, had)

    def _waited_beside(self, candidate: Skill, rival: Skill) -> bool:
        """Whether a candidate was already waiting at the rival's last change of state.

        A reviewer who approves one of two candidates expects the other to stay what it was.
        """
        if candidate.family == rival.family or candidate.state != State.CANDIDATE:
            return False
        return candidate.created_at < rival.transitions.latest("pk").created_at

    def _has_same_purpose(self, pattern: Pattern, live: Skill) -> bool:
        if pattern.path[-1] == live.tools[-1]:
            return True
        one, other = (
            drafting.centre_on(self.topic, [route.key for route in each.routes])
            for each in (pattern, self.patterns[live])
        )
        return one is not None and other is not None and float(one @ other) >= SAME_PURPOSE

    def _existing_candidates(self, proposals: list[ProposedPath]) -> dict[ProposedPath, Skill]:
        """Match each proposal with the mined candidate, waiting or lapsed, that it continues."""
        pairs = [
            (likeness(proposal.pattern.path, tuple(skill.tools)), skill.state == State.CANDIDATE, proposal, skill)
            for proposal in proposals
            for skill in self.own
            if (skill.family == proposal.after.family if proposal.after else skill.version == 1)
        ]
        holders: dict[ProposedPath, Skill] = {}
        for alike, _, proposal, skill in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
            is_latest = proposal.after is None or skill.version > proposal.after.version
            fits = is_latest and (proposal.after is not None or alike >= SAME_CANDIDATE)
            if fits and proposal not in holders and skill not in holders.values():
                holders[proposal] = skill
        return holders

    def _propose(self, skill: Skill | None, proposal: ProposedPath) -> None:
        """Create or redraft the candidate for a proposal, and see that it is waiting for review."""
        pattern = proposal.pattern
        runs = pattern.successes + pattern.failures
        if (
            skill is None
            or tuple(skill.tools) != pattern.path
            or not skill.drafted_from <= runs < skill.drafted_from * REDRAFT_AT
        ):
            content, centre = drafting.drafted(self.topic, pattern)
            if proposal.after:  # a new version changes the path, and what it is for stays as it was approved
                approved = proposal.after.content
                content = content.model_copy(update={"name": approved.name, "trigger": approved.trigger})
            skill = skill or create_skill(
                workspace_id=self.topic.workspace_id,
                content=content,
                actor=self.actor,
                origin=Skill.Origin.MINED,
                after=proposal.after,
                centre=centre,
                topic=self.topic,
            )
            skill.learned, skill.drafted_from = list(pattern.path), runs
            reword(skill, content, centre, actor=self.actor, reason=Skill.Origin.MINED)
        if skill.state != State.CANDIDATE:
            move(skill, State.CANDIDATE, actor=self.actor, reason=Skill.Origin.MINED, by_person=False)
        self.patterns[skill] = pattern
