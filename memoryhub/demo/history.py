"""What is written to the sample workspace: conversations, knowledge and task runs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, cycle, islice, zip_longest
from uuid import UUID
from zoneinfo import ZoneInfo

from layers.core.jobs import finish_jobs
from layers.language.tool_calls import error_in
from layers.procedural import release
from layers.procedural.canary import gets_canary
from layers.procedural.models import Run, Skill
from layers.procedural.paths import Step
from layers.procedural.runs import record_run
from layers.procedural.skills import write_skill
from layers.semantic.declared_attributes import declare, write_value
from layers.semantic.knowledge import FORMS, write_knowledge
from layers.working.posting import Incoming, post_messages
from memoryhub.demo.stage import ACTOR, MARK, Sample, SampleStage, Script
from services.recall.context import assemble
from services.recall.pipeline import recall
from services.recall.request import Ask

# --- Conversations

LONGEST_MINUTES = 30


def converse(stage: SampleStage, conversation: Sample, zone: ZoneInfo) -> Script:
    """Act as the agent: post what is said, and before answering a line marked `recall` or `context`, call that."""
    names = {"user_id": conversation["user"], "conversation_id": conversation["id"], "agent_id": conversation["agent"]}
    workspace, facts = stage.workspace, conversation.get("facts", {})
    start = stage.ago(conversation["days_ago"], minutes=LONGEST_MINUTES)
    unposted: list[Incoming] = []
    trace_id = None

    def remember() -> None:
        if unposted:
            post_messages(workspace=workspace, messages=unposted, actor=ACTOR, metadata=MARK, **names)
            unposted.clear()
            finish_jobs(workspace.pk, stage.user(conversation["user"]).pk)

    for number, line in enumerate(conversation["turns"]):
        if asks := line.get("recall") or line.get("context"):
            remember()
        yield (at := (start + timedelta(minutes=number)).astimezone(zone))
        unposted.append(_message(line, number, at, trace_id))
        trace_id = None
        if asks:
            ask = Ask(workspace=workspace, query=line["user"], at=at, facts=facts, **names)
            budget = line.get("budget")
            recalled = (
                assemble(ask, budget_tokens=budget).recalled
                if line.get("context")
                else recall(ask, budget_tokens=budget)
            )
            trace_id = recalled.trace.pk
    remember()


def _message(line: Sample, number: int, at: datetime, trace_id: UUID | None) -> Incoming:
    role = next(role for role in ("system", "user", "assistant", "tool") if role in line)
    calls = [{"id": f"call-{number}", "type": "function", "function": line["call"]}] if "call" in line else []
    return Incoming(
        id=str(number),
        role=role,
        text=line[role],
        name=line.get("name", ""),
        at=at,
        tool_calls=calls,
        tool_call_id=f"call-{number - 1}" if role == "tool" else "",
        trace_id=trace_id,
    )


# --- The shop's rules and cases, and what its CRM reports


def knowledge_scripts(stage: SampleStage, sample: Sample) -> Iterator[Script]:
    yield _write_knowledge(stage, sample)
    for fields in sample["attribute"]:
        yield _report_attribute(stage, **fields)


def _write_knowledge(stage: SampleStage, sample: Sample) -> Script:
    yield stage.ago(sample["days_ago"])
    for kind, form in FORMS.items():
        for fields in sample[kind]:
            write_knowledge(workspace=stage.workspace, content=form(**fields), actor=ACTOR, metadata=MARK)


def _report_attribute(stage: SampleStage, *, key: str, many: bool, description: str, reported: list[Sample]) -> Script:
    yield stage.ago(reported[0]["days_ago"])
    attribute = declare(workspace=stage.workspace, actor=ACTOR, key=key, many=many, description=description)
    for report in reported:
        yield (at := stage.ago(report["days_ago"]))
        end_user = stage.user(report["user"])
        write_value(end_user=end_user, attribute=attribute, value=report["value"], at=at, actor=ACTOR, metadata=MARK)


# --- Runs and skills

AGENT = "sample-support"
USERS_IN_AN_ARM = 4


def run_scripts(stage: SampleStage, sample: Sample) -> Iterator[Script]:
    return (_learn(stage, task) for task in sample["task"])


def _learn(stage: SampleStage, task: Sample) -> Script:
    """Play one task's runs, one a day, and then the release and the canary of the skill that they earn."""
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
    """Pair each way of doing the task in a canary's arm with a user whom the canary's own draw puts in that arm."""
    users = (task["user"].format(number) for number in count(1))
    drawn = (user for user in users if gets_canary(skill.pk, user, skill.canary_percent) == (arm == "given"))
    ways = task.get(arm, [])
    return zip(ways, cycle(islice(drawn, min(len(ways), USERS_IN_AN_ARM))), strict=False)


def _run(stage: SampleStage, task: Sample, way: str, user: str, order: int, *, recalls: bool = False) -> Run:
    """Record one run of a task, done in the named way, and finish its job."""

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
