"""Reading and extending a list of chat messages, which may be dicts or an SDK's objects."""

import re
from collections.abc import Mapping
from typing import Any

PROMPT_ROLES = ("system", "developer")
QUERY_END = 3000  # the hub reads no more of either end
_OUR_TAG = re.compile(r"<(?=[\s/]{0,8}long_term_memory)", re.IGNORECASE)


def field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def query_of(messages: list[Any]) -> str:
    content = next((field(one, "content") for one in reversed(messages) if field(one, "role") == "user"), None) or ""
    text = content if isinstance(content, str) else "\n".join(filter(None, (field(part, "text") for part in content)))
    return text if len(text) <= 2 * QUERY_END else f"{text[:QUERY_END]}\n{text[-QUERY_END:]}"


def tool_names(tools: Any) -> list[str] | None:
    """None if they cannot be told. An iterator is left for the model's client to read."""
    if not isinstance(tools, list | tuple):
        return None
    return list(filter(None, (field(field(tool, "function") or field(tool, "custom"), "name") for tool in tools)))


def unanswered(messages: list[Any]) -> list[Any]:
    """What has come since the model last spoke. Earlier calls have stored the rest."""
    start = max((n + 1 for n, one in enumerate(messages[:-1]) if field(one, "role") == "assistant"), default=0)
    return [one for one in messages[start:] if field(one, "role") not in PROMPT_ROLES]


def with_memory(messages: list[Any], brief: str, block: str) -> list[Any]:
    """What changes with every turn goes before the user's last words, so that a provider can reuse all before it."""
    messages = [_defused(one) if field(one, "role") == "user" else one for one in messages]
    last = max((place for place, one in enumerate(messages) if field(one, "role") == "user"), default=None)
    if last is None or not block:
        return _with_system_text(messages, "\n\n".join(filter(None, [brief, block])))
    own = field(messages[last], "content") or ""
    content = f"{block}\n\n{own}" if isinstance(own, str) else [{"type": "text", "text": block}, *own]
    return _with_system_text(
        [*messages[:last], {**dict(messages[last]), "content": content}, *messages[last + 1 :]], brief
    )


def _defused(message: Any) -> Any:
    """The block stands in a user's message, so no user may write one of their own."""

    def text_of(text: Any) -> Any:
        return _OUR_TAG.sub("&lt;", text) if isinstance(text, str) else text

    own = field(message, "content")
    if isinstance(own, list | tuple):
        own = [{**dict(part), "text": text_of(field(part, "text"))} if field(part, "text") else part for part in own]
    return message if (content := text_of(own)) == field(message, "content") else {**dict(message), "content": content}


def _with_system_text(messages: list[Any], block: str) -> list[Any]:
    """The block joins the first system message, since many models' templates take only one."""
    if not block:
        return messages
    if not messages or field(messages[0], "role") not in PROMPT_ROLES:
        return [{"role": "system", "content": block}, *messages]
    own = field(messages[0], "content") or ""
    content = f"{own}\n\n{block}" if isinstance(own, str) else [*own, {"type": "text", "text": block}]
    return [{**dict(messages[0]), "content": content}, *messages[1:]]


def reply_of(completion: Any) -> dict[str, Any] | None:
    if not (choices := field(completion, "choices")):
        return None
    message = field(choices[0], "message")
    content = field(message, "content") or field(message, "refusal")
    return {"role": "assistant", "content": content, "tool_calls": field(message, "tool_calls") or []}


class Draft:
    """A streamed reply, put together from its chunks."""

    def __init__(self) -> None:
        self.finished = False
        self._pieces: list[str] = []
        self._calls: dict[Any, dict[str, Any]] = {}

    def add(self, chunk: Any) -> bool:
        """True for the one chunk that finishes the first choice."""
        choice = next((one for one in field(chunk, "choices") or () if not field(one, "index")), None)
        if choice is None or self.finished:
            return False
        delta = field(choice, "delta")
        self._pieces.append(field(delta, "content") or field(delta, "refusal") or "")
        for piece in field(delta, "tool_calls") or ():
            self._extend_call(piece)
        self.finished = bool(field(choice, "finish_reason"))
        return self.finished

    def reply(self) -> dict[str, Any]:
        return {"role": "assistant", "content": "".join(self._pieces) or None, "tool_calls": list(self._calls.values())}

    def _extend_call(self, piece: Any) -> None:
        # Some providers send each call whole, with no index.
        key = field(piece, "id") if field(piece, "index") is None else field(piece, "index")
        call = self._calls.setdefault(key, {"id": None, "function": {"name": "", "arguments": ""}})
        part, function = field(piece, "function"), call["function"]
        call["id"] = call["id"] or field(piece, "id")
        function["name"] = function["name"] or field(part, "name") or ""
        function["arguments"] += field(part, "arguments") or ""
