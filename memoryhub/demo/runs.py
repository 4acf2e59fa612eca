"""The sample's runs, and a reviewer's decisions on the skills that they earn."""

from datetime import timedelta
from itertools import count, cycle, islice
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from layers.core.jobs.runner import finish_jobs
from layers.core.models import Workspace
from layers.core.workspaces import ensure_subject
from layers.procedural import release
from layers.procedural.canary import gets_canary
from layers.procedural.models import Run, Skill
from layers.procedural.runs import record_run
from layers.procedural.skills import write_skill
from layers.procedural.steps import Step, error_in
from layers.recall.asks import Ask
from layers.recall.service import recall

AGENT = "support"
USERS_IN_AN_ARM = 4


@transaction.atomic
def practise(workspace: Workspace, sample: dict[str, Any], *, actor: str, mark: dict[str, Any]) -> None:
    """Once: a skill that someone has since rolled back must not be released again."""
    if not Run.objects.filter(workspace=workspace, metadata=mark).exists():
        agent = _Agent(workspace, actor, mark)
        for task in sample["task"]:
            _learn(agent, task)


class _Agent:
    def __init__(self, workspace: Workspace, actor: str, mark: dict[str, Any]) -> None:
        self.workspace, self.actor, self.mark = workspace, actor, mark
        self.orders = count(48_210, 37)

    def run(self, task: dict[str, Any], way: str, user: str, *, days_ago: int = 0, recalls: bool = False) -> Run:
        order = next(self.orders)

        def filled(text: str) -> str:
            return text.replace("#", str(order))

        words, trace_id = filled(task["wordings"][order % len(task["wordings"])]), None
        if recalls:
            trace_id = self._recall(user, words)
        calls = [task["calls"][name] for name in task["ways"][way]["calls"]]
        steps = [
            Step(
                call["tool"],
                {name: filled(value) for name, value in call["arguments"].items()},
                filled(call["result"]),
                error_in(filled(call["result"])),
            )
            for call in calls
        ]
        receipt = record_run(
            workspace=self.workspace,
            user_id=user,
            task=words,
            outcome=task["ways"][way]["outcome"],
            steps=steps,
            trace_id=trace_id,
            at=timezone.now() - timedelta(days=days_ago),
            agent_id=AGENT,
            metadata=self.mark,
            actor=self.actor,
        )
        finish_jobs(self.workspace.pk, ensure_subject(workspace=self.workspace, user_id=user).pk)
        return Run.objects.get(job=receipt.job_id)

    def _recall(self, user: str, query: str) -> UUID:
        return recall(Ask(workspace=self.workspace, user_id=user, query=query, agent_id=AGENT)).trace.pk


def _learn(agent: _Agent, task: dict[str, Any]) -> None:
    first, *_rest = [
        agent.run(task, way, task["user"].format(number), days_ago=len(task["before"]) + 1 - number)
        for number, way in enumerate(task["before"], start=1)
    ]
    first.refresh_from_db()
    skill = Skill.objects.filter(topic=first.topic_id, state=Skill.State.CANDIDATE).first()
    # Another embedder or policy may not have found the skill.
    if skill is None or "release" not in task:
        return
    release.approve(skill=skill, actor=agent.actor, **task["release"])
    if "next_version" in task:
        content = skill.content.changed(task["next_version"])
        write_skill(workspace=agent.workspace, content=content, after=skill, actor=agent.actor)
    for arm, is_in in (("given", True), ("withheld", False)):
        users = (task["user"].format(number) for number in count(1))
        drawn = (user for user in users if gets_canary(skill.pk, user, skill.canary_percent) == is_in)
        ways = task.get(arm, [])
        for way, user in zip(ways, cycle(islice(drawn, min(len(ways), USERS_IN_AN_ARM))), strict=False):
            agent.run(task, way, user, recalls=True)
