"""The sample's runs, one a day for each task, and the decisions on the skills that they earn."""

from collections.abc import Iterator
from itertools import count, cycle, islice, zip_longest

from layers.core.jobs.runner import finish_jobs
from layers.language.tool_json import error_in
from layers.procedural import release
from layers.procedural.canary import gets_canary
from layers.procedural.models import Run, Skill
from layers.procedural.runs import record_run
from layers.procedural.skills import write_skill
from layers.procedural.steps import Step
from layers.recall.asks import Ask
from layers.recall.service import recall
from memoryhub.demo.clock import Script
from memoryhub.demo.stage import ACTOR, MARK, Sample, Stage

AGENT = "sample-support"
USERS_IN_AN_ARM = 4


def scripts(stage: Stage, sample: Sample) -> Iterator[Script]:
    return (_learn(stage, task) for task in sample["task"])


def _learn(stage: Stage, task: Sample) -> Script:
    days = (stage.ago(days, minutes=90) for days in count(task["days_ago"], -1))
    orders, earlier = count(task["first_order"], 37), []
    for number, way in enumerate(task["before"], start=1):
        yield next(days)
        earlier.append(_run(stage, task, way, task["user"].format(number), next(orders)))
    earlier[0].refresh_from_db()
    skill = Skill.objects.filter(topic=earlier[0].topic_id, state=Skill.State.CANDIDATE).first()
    # Another embedder or policy may not have found the skill.
    if skill is None or "release" not in task:
        return
    yield next(days)
    release.approve(skill=skill, actor=ACTOR, **task["release"])
    arms = zip_longest(_arm(task, skill, "given"), _arm(task, skill, "withheld"))
    for way, user in (one for pair in arms for one in pair if one):
        yield next(days)
        _run(stage, task, way, user, next(orders), recalls=True)
    if "next_version" in task:
        yield stage.ago(task["next_version"]["days_ago"])
        skill.refresh_from_db()
        content = skill.content.changed(task["next_version"]["changes"])
        write_skill(workspace=stage.workspace, content=content, after=skill, actor=ACTOR)


def _arm(task: Sample, skill: Skill, arm: str) -> Iterator[tuple[str, str]]:
    """Each of its ways, with a user whom the canary's own draw puts in it."""
    users = (task["user"].format(number) for number in count(1))
    drawn = (user for user in users if gets_canary(skill.pk, user, skill.canary_percent) == (arm == "given"))
    ways = task.get(arm, [])
    return zip(ways, cycle(islice(drawn, min(len(ways), USERS_IN_AN_ARM))), strict=False)


def _run(stage: Stage, task: Sample, way: str, user: str, order: int, *, recalls: bool = False) -> Run:
    def filled(text: str) -> str:
        return text.replace("#", str(order))

    words, trace_id = filled(task["wordings"][order % len(task["wordings"])]), None
    if recalls:
        trace_id = recall(Ask(workspace=stage.workspace, user_id=user, query=words, agent_id=AGENT)).trace.pk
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
        workspace=stage.workspace,
        user_id=user,
        task=words,
        outcome=task["ways"][way]["outcome"],
        steps=steps,
        trace_id=trace_id,
        agent_id=AGENT,
        metadata=MARK,
        actor=ACTOR,
    )
    finish_jobs(stage.workspace.pk, stage.user(user).pk)
    return Run.objects.get(job=receipt.job_id)
