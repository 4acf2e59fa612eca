"""The sample workspace of `up --demo`. It goes through the services that an agent's requests go through."""

import tomllib
from collections.abc import Callable
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from layers.core.jobs.runner import finish_jobs
from layers.core.models import Workspace
from layers.core.workspaces import ensure_subject, ensure_workspace
from layers.recall.asks import Ask
from layers.recall.service import recall
from layers.semantic.cards import cards_of
from layers.semantic.declared import declare, write_value
from layers.semantic.knowhow import FORMS
from layers.semantic.knowledge import write_knowledge
from layers.working.models import Message
from layers.working.posting import Incoming, post_messages
from memoryhub.demo.runs import practise

WORKSPACE = "demo"
ACTOR = "demo"
MARK = {"sample": True}
SAMPLES = ["english", "chinese"]


def load(announce: Callable[[str], None]) -> None:
    """Loading it again adds only what is missing."""
    announce(f'Loading the sample workspace "{WORKSPACE}".')
    workspace = ensure_workspace(name=WORKSPACE, actor=ACTOR)
    _stock(workspace, _sample("knowledge"))
    for sample in map(_sample, SAMPLES):
        for conversation in sample["conversation"]:
            _play(workspace, conversation, ZoneInfo(sample["time_zone"]))
    practise(workspace, _sample("runs"), actor=ACTOR, mark=MARK)


def _sample(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


@transaction.atomic
def _stock(workspace: Workspace, sample: dict[str, Any]) -> None:
    """Act as a reviewer and a CRM, once: a rule that someone has since edited or archived must not come back."""
    if cards_of(workspace.pk, None).filter(memory__metadata=MARK).exists():
        return
    for kind, form in FORMS.items():
        for fields in sample[kind]:
            write_knowledge(workspace=workspace, content=form(**fields), actor=ACTOR, metadata=MARK)
    for fields in sample["attribute"]:
        reports = fields.pop("reported")
        attribute = declare(workspace=workspace, actor=ACTOR, **fields)
        for report in reports:
            subject = ensure_subject(workspace=workspace, user_id=report["user"])
            at = timezone.now() - timedelta(days=report["days_ago"])
            write_value(subject=subject, attribute=attribute, value=report["value"], at=at, actor=ACTOR, metadata=MARK)


def _play(workspace: Workspace, conversation: dict[str, Any], zone: ZoneInfo) -> None:
    """Act as the agent: post what is said, and recall before answering a turn that is marked `recall`."""
    names = {"user_id": conversation["user"], "conversation_id": conversation["id"], "agent_id": conversation["agent"]}
    subject = ensure_subject(workspace=workspace, user_id=conversation["user"])
    said = Message.objects.filter(conversation__subject=subject, conversation__external_id=conversation["id"]).count()
    start = timezone.localtime(timezone=zone) - timedelta(days=conversation["days_ago"], minutes=30)
    unposted: list[Incoming] = []
    trace_id = None

    def remember() -> None:
        if unposted:
            post_messages(workspace=workspace, messages=unposted, actor=ACTOR, metadata=MARK, **names)
            unposted.clear()
        finish_jobs(workspace.pk, subject.pk)

    for number, turn in enumerate(conversation["turns"][said:], start=said):
        at = start + timedelta(minutes=number)
        message = _message(turn, number, at, trace_id)
        trace_id = None
        if turn.get("recall"):
            remember()
            ask = Ask(workspace=workspace, query=turn["user"], at=at, facts=conversation.get("facts", {}), **names)
            trace_id = recall(ask, budget_tokens=turn.get("budget")).trace.pk
        unposted.append(message)
    remember()


def _message(turn: dict[str, Any], number: int, at: datetime, trace_id: UUID | None) -> Incoming:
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
