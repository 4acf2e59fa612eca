"""A window's last exchanges as the messages of a chat request."""

import json
import re
from typing import Any

from layers.language.splitting import Count
from layers.working.digests import marked, spoken
from layers.working.exchanges import MESSAGE_TOKENS, Exchange
from layers.working.models import Message, Role
from layers.working.turns import calls_of
from layers.working.window import Window

Chat = dict[str, Any]
MARK = "\n[… {count:,} characters cut …]\n"
# What OpenAI accepts as a `name`.
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


def messages_of(window: Window, count: Count) -> list[Chat]:
    ids = [turn.pk for exchange in window.sent for turn in exchange.turns]
    rows = Message.objects.filter(pk__in=ids).only("position", "role", "name", "text", "tool_calls", "served")
    stored = {message.pk: message.as_served() for message in rows}
    texts = {
        turn.pk: cut(marked(spoken(stored[turn.pk].text), turn.digest.left_out), window.allowed[turn.position], count)
        for exchange in window.sent
        for turn in exchange.turns
    }
    return [message for exchange in window.sent for message in _messages(exchange, stored[exchange.turn.pk], texts)]


def tokens_of(messages: list[Chat], count: Count) -> int:
    calls = [json.dumps(message["tool_calls"], ensure_ascii=False) for message in messages if "tool_calls" in message]
    return sum(MESSAGE_TOKENS + count(message["content"]) for message in messages) + sum(map(count, calls))


def cut(text: str, tokens: int, count: Count) -> str:
    """Its beginning and its end, with a mark between them."""
    if (whole := count(text)) <= tokens:
        return text
    kept = len(text) * tokens // whole
    while kept:
        head = kept * 3 // 4
        shorter = text[:head] + MARK.format(count=len(text) - kept) + text[len(text) - (kept - head) :]
        if count(shorter) <= tokens:
            return shorter
        kept = kept * 9 // 10
    return mark if count(mark := MARK.format(count=len(text)).strip()) <= tokens else ""


def _messages(exchange: Exchange, message: Message, texts: dict[int, str]) -> list[Chat]:
    role = Role.ASSISTANT if exchange.results else message.role
    first: Chat = {"role": str(role), "content": texts[message.pk]}
    if _NAME.fullmatch(message.name):
        first["name"] = message.name
    calls = {place: call for place, call in enumerate(calls_of(message)) if place in exchange.results}
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": texts[exchange.results[place].pk]}
        for place, call in calls.items()
    ]
    return [first | ({"tool_calls": list(calls.values())} if calls else {}), *results]
