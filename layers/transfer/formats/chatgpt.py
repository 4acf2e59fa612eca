"""ChatGPT's export: each conversation is a tree, of which the path to `current_node` was on the screen."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from layers.transfer.formats.branches import path_to
from layers.transfer.formats.content import text_in, tool_call
from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.roles import role_named
from layers.transfer.formats.values import as_dict, as_label, as_list, as_text, digest, first_of

HIDDEN = {"thoughts", "reasoning_recap", "model_editable_context", "user_editable_context", "app_pairing_content"}
# The page turns these into links to sources. Older exports use brackets, newer ones private characters.
_CITATION = re.compile(r" ?(?:【\d+(?::\d+)?†[^】]{0,200}】|\ue200[^\ue200\ue201]*\ue201)|[\ue203-\ue206]")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*",\s*"([^"]*)"[^\ue200\ue201]*\ue201')


def read(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    nodes = {key: as_dict(node) for key, node in as_dict(item["mapping"]).items()}
    messages = {key: message for key, node in nodes.items() if (message := as_dict(node.get("message")))}
    kept = [key for key in _kept_path(as_text(item.get("current_node")), nodes) if key in messages]
    reading.skip("other_branch", len(messages) - len(kept))
    if not messages:
        reading.skip("empty")
    turns: list[Turn] = []
    at, call_id = reading.moment(item.get("create_time")), ""
    for key in kept:
        at = reading.moment(messages[key].get("create_time")) or at
        yield from _custom_instructions(messages[key], at.isoformat() if at else None, reading)
        if turn := _turn(as_label(key), messages[key], reading):
            call_id = turn.id if turn.tool_calls else call_id if turn.role == "tool" else ""
            turns.append(replace(turn, at=at, tool_call_id=call_id if turn.role == "tool" else ""))
    talk_id = first_of(item, "conversation_id", "id") or f"chatgpt-{digest(item.get('create_time'), *kept[:1])}"
    yield from reading.talks(talk_id, turns, title=item.get("title"))


def _kept_path(current: str, nodes: dict[str, dict[str, Any]]) -> list[str]:
    """Without a current node, the page shows the newest leaf."""
    parents = {key: as_text(node.get("parent")) for key, node in nodes.items()}
    for key, node in nodes.items():
        parents |= {child: key for child in map(as_text, as_list(node.get("children"))) if parents.get(child) == ""}
    if not any(parents.values()):
        return list(nodes)
    if current not in nodes:
        inner = set(parents.values())
        leaves = [key for key in reversed(nodes) if key not in inner]
        current = max(leaves, key=lambda key: _made(nodes[key]), default="")
    return path_to(current, parents)


def _made(node: dict[str, Any]) -> float:
    made = as_dict(node.get("message")).get("create_time")
    return made if isinstance(made, int | float) else 0


def _turn(key: str, message: dict[str, Any], reading: Reading) -> Turn | None:
    author, content, metadata = (as_dict(message.get(name)) for name in ("author", "content", "metadata"))
    if not (role := role_named(author.get("role") or message.get("role"))):
        reading.skip("unknown_role")
        return None
    unseen = role != "tool" and metadata.get("is_visually_hidden_from_conversation")
    if unseen or metadata.get("is_user_system_message") or as_text(content.get("content_type")) in HIDDEN:
        reading.skip("hidden")
        return None
    text = text_in(first_of(content, "parts", "text", "result", "summary"), reading)
    if not any(isinstance(part, dict) for part in as_list(content.get("parts"))):
        reading.skip("attachment", len(as_list(metadata.get("attachments"))))
    if role != "assistant":
        return Turn(key, role, text, as_label(author.get("name")) if role == "tool" else "")
    if (recipient := as_label(message.get("recipient"))) not in ("", "all", "assistant"):
        arguments = text if text.startswith("{") else {"input": text}
        return Turn(key, role, "", tool_calls=(tool_call({"name": recipient, "arguments": arguments}, key),))
    return Turn(key, role, _CITATION.sub("", _ENTITY.sub(r"\1", text)).strip())


def _custom_instructions(message: dict[str, Any], at: str | None, reading: Reading) -> Iterator[Record]:
    """The user's own words on themselves, which the export repeats in every conversation."""
    written = as_dict(as_dict(message.get("metadata")).get("user_context_message_data"))
    for key, prompt in (("about_user_message", "user_profile"), ("about_model_message", "user_instructions")):
        # Where the metadata lacks them, they stand fenced in the prompt that was made of them.
        fenced = as_text(as_dict(message.get("content")).get(prompt)).partition("```")[2].removesuffix("```")
        if (text := as_text(written.get(key) or fenced)) and reading.times_seen(key, text) == 1:
            yield from reading.notes("chatgpt", text, at=at, section=key)
