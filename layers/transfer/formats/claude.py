"""Claude's export: conversations.json, and the summaries of memories.json."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from layers.transfer.formats.branches import path_to
from layers.transfer.formats.content import turns_in
from layers.transfer.formats.reading import Reading, note_id
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.roles import role_named
from layers.transfer.formats.user_ids import user_id_in
from layers.transfer.formats.values import as_dict, as_label, as_list, as_text, digest, first_of

_HEADING = re.compile(r"^(?:#+ .*|\*+[^*\n]+\*+|-{3,})$", re.MULTILINE)


def read(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    if "chat_messages" not in item:
        yield from _memories(item, reading)
        return
    if not (messages := [as_dict(message) for message in as_list(item["chat_messages"])]):
        reading.skip("empty")
    kept = _kept(messages, as_text(item.get("current_leaf_message_uuid")))
    reading.skip("other_branch", len(messages) - len(kept))
    turns: list[Turn] = []
    at = reading.moment(item.get("created_at"))
    for place, message in enumerate(kept):
        at = reading.moment(message.get("created_at")) or at
        if role := role_named(first_of(message, "sender", "role")):
            turn_id = as_label(message.get("uuid")) or digest(place, message.get("text"))
            turns += _turns(message, Turn(turn_id, role, "", at=at), reading)
        else:
            reading.skip("unknown_role")
    talk_id = first_of(item, "uuid", "id") or f"claude-{digest(item.get('created_at'), *(t.text for t in turns[:1]))}"
    yield from reading.talks(talk_id, turns, user_id=_account(item), title=item.get("name"))


def _account(item: dict[str, Any]) -> str:
    """A team's export holds every member's conversations and memories."""
    return user_id_in(first_of(item, "account", "account_uuid"))


def _kept(messages: list[dict[str, Any]], leaf: str) -> list[dict[str, Any]]:
    """Only newer exports name parents. Where they do not all link up, nothing is left out."""
    by_id = {as_text(message.get("uuid")): message for message in messages}
    parents = {key: as_text(message.get("parent_message_uuid")) for key, message in by_id.items()}
    roots = {parent for parent in parents.values() if parent not in by_id}
    if len(by_id) < len(messages) or len(roots) != 1 or not any(parent in by_id for parent in parents.values()):
        return messages
    if leaf not in by_id:
        inner = set(parents.values())
        leaves = [key for key in reversed(by_id) if key not in inner]
        leaf = max(leaves, key=lambda key: as_text(by_id[key].get("created_at")))
    return [by_id[key] for key in path_to(leaf, parents)]


def _turns(message: dict[str, Any], blank: Turn, reading: Reading) -> list[Turn]:
    """`text` repeats the parts, with the reasoning mixed in, so it is read only where they say nothing."""
    reading.skip("attachment", len(as_list(message.get("attachments"))) + len(as_list(message.get("files"))))
    turns = turns_in(message.get("content"), blank, reading)
    thought = any(as_dict(part).get("type") == "thinking" for part in as_list(message.get("content")))
    return turns if turns != [blank] or thought else turns_in(message.get("text"), blank, reading)


def _memories(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    for project, summary in {"": item.get("conversations_memory"), **as_dict(item.get("project_memories"))}.items():
        for paragraph in filter(str.strip, _HEADING.sub("", as_text(summary)).split("\n\n")):
            for note in reading.notes("claude", paragraph, user_id=_account(item), project=project):
                # The account stays out of the id, by which a user's earlier import of the note is known.
                yield replace(note, id=note_id("claude", note.text))
