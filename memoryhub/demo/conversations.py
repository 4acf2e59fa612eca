"""The sample's conversations."""

from datetime import datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from layers.core.jobs.runner import finish_jobs
from layers.recall.asks import Ask
from layers.recall.assembling import assemble
from layers.recall.service import recall
from layers.working.posting import Incoming, post_messages
from memoryhub.demo.clock import Script
from memoryhub.demo.stage import ACTOR, MARK, Sample, Stage

LONGEST_MINUTES = 30


def converse(stage: Stage, conversation: Sample, zone: ZoneInfo) -> Script:
    """Act as the agent: post what is said, and before answering a turn marked `recall` or `context`, call that."""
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

    for number, turn in enumerate(conversation["turns"]):
        if asks := turn.get("recall") or turn.get("context"):
            remember()
        yield (at := (start + timedelta(minutes=number)).astimezone(zone))
        unposted.append(_message(turn, number, at, trace_id))
        trace_id = None
        if asks:
            ask = Ask(workspace=workspace, query=turn["user"], at=at, facts=facts, **names)
            budget = turn.get("budget")
            recalled = (
                assemble(ask, budget_tokens=budget).recalled
                if turn.get("context")
                else recall(ask, budget_tokens=budget)
            )
            trace_id = recalled.trace.pk
    remember()


def _message(turn: Sample, number: int, at: datetime, trace_id: UUID | None) -> Incoming:
    role = next(role for role in ("system", "user", "assistant", "tool") if role in turn)
    calls = [{"id": f"call-{number}", "type": "function", "function": turn["call"]}] if "call" in turn else []
    return Incoming(
        id=str(number),
        role=role,
        text=turn[role],
        name=turn.get("name", ""),
        at=at,
        tool_calls=calls,
        tool_call_id=f"call-{number - 1}" if role == "tool" else "",
        trace_id=trace_id,
    )
