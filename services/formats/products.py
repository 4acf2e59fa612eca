"""Reading other products' exports: ChatGPT, Claude, LoCoMo, mem0, DeerFlow and the MCP memory server."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from services.formats.records import (
    ImportedMessage,
    Record,
    as_dict,
    as_label,
    as_list,
    as_text,
    digest,
    first_of,
    role_named,
    user_id_in,
)
from services.formats.session import (
    IN_METADATA,
    ReadingSession,
    messages_in,
    note_id,
    owner_of,
    text_in,
    tool_call,
)

# --- Conversations that are trees


def path_to(leaf: str, parents: dict[str, str]) -> list[str]:
    """Return the branch from the root to this leaf, where edits have made a tree. A loop of parents ends it."""
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


# --- ChatGPT

HIDDEN = {"thoughts", "reasoning_recap", "model_editable_context", "user_editable_context", "app_pairing_content"}
# The page turns these into links to sources. Older exports use brackets, newer ones private characters.
_CITATION = re.compile(r" ?(?:【\d+(?::\d+)?†[^】]{0,200}】|\ue200[^\ue200\ue201]*\ue201)|[\ue203-\ue206]")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*",\s*"([^"]*)"[^\ue200\ue201]*\ue201')


def read_chatgpt(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read one conversation. It is a tree, of which the path to `current_node` was on the screen."""
    nodes = {key: as_dict(node) for key, node in as_dict(item["mapping"]).items()}
    messages = {key: message for key, node in nodes.items() if (message := as_dict(node.get("message")))}
    kept = [key for key in _kept_path(as_text(item.get("current_node")), nodes) if key in messages]
    reading.skip("other_branch", len(messages) - len(kept))
    if not messages:
        reading.skip("empty")
    imported: list[ImportedMessage] = []
    at, call_id = reading.moment(item.get("create_time")), ""
    for key in kept:
        at = reading.moment(messages[key].get("create_time")) or at
        yield from _custom_instructions(messages[key], at.isoformat() if at else None, reading)
        if one := _chatgpt_message(as_label(key), messages[key], reading):
            call_id = one.id if one.tool_calls else call_id if one.role == "tool" else ""
            imported.append(replace(one, at=at, tool_call_id=call_id if one.role == "tool" else ""))
    talk_id = first_of(item, "conversation_id", "id") or f"chatgpt-{digest(item.get('create_time'), *kept[:1])}"
    yield from reading.talks(talk_id, imported, title=item.get("title"))


def _kept_path(current: str, nodes: dict[str, dict[str, Any]]) -> list[str]:
    """Return the nodes that were on the screen. Without a current node, the page shows the newest leaf."""
    parents = {key: as_text(node.get("parent")) for key, node in nodes.items()}
    for key, node in nodes.items():
        parents |= {child: key for child in map(as_text, as_list(node.get("children"))) if parents.get(child) == ""}
    if not any(parents.values()):
        return list(nodes)
    if current not in nodes:
        inner = set(parents.values())
        leaves = [key for key in reversed(nodes) if key not in inner]
        current = max(leaves, key=lambda key: _created_at(nodes[key]), default="")
    return path_to(current, parents)


def _created_at(node: dict[str, Any]) -> float:
    made = as_dict(node.get("message")).get("create_time")
    return made if isinstance(made, int | float) else 0


def _chatgpt_message(key: str, message: dict[str, Any], reading: ReadingSession) -> ImportedMessage | None:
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
        return ImportedMessage(key, role, text, as_label(author.get("name")) if role == "tool" else "")
    if (recipient := as_label(message.get("recipient"))) not in ("", "all", "assistant"):
        arguments = text if text.startswith("{") else {"input": text}
        return ImportedMessage(key, role, "", tool_calls=(tool_call({"name": recipient, "arguments": arguments}, key),))
    return ImportedMessage(key, role, _CITATION.sub("", _ENTITY.sub(r"\1", text)).strip())


def _custom_instructions(message: dict[str, Any], at: str | None, reading: ReadingSession) -> Iterator[Record]:
    """Give the user's own words on themselves as notes, once, though every conversation repeats them."""
    written = as_dict(as_dict(message.get("metadata")).get("user_context_message_data"))
    for key, prompt in (("about_user_message", "user_profile"), ("about_model_message", "user_instructions")):
        # Where the metadata lacks them, they stand fenced in the prompt that was made of them.
        fenced = as_text(as_dict(message.get("content")).get(prompt)).partition("```")[2].removesuffix("```")
        if (text := as_text(written.get(key) or fenced)) and reading.times_seen(key, text) == 1:
            yield from reading.notes("chatgpt", text, at=at, section=key)


# --- Claude

_HEADING = re.compile(r"^(?:#+ .*|\*+[^*\n]+\*+|-{3,})$", re.MULTILINE)


def read_claude(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read one conversation of conversations.json, or the summaries of memories.json."""
    if "chat_messages" not in item:
        yield from _memories(item, reading)
        return
    if not (messages := [as_dict(message) for message in as_list(item["chat_messages"])]):
        reading.skip("empty")
    kept = _kept_branch(messages, as_text(item.get("current_leaf_message_uuid")))
    reading.skip("other_branch", len(messages) - len(kept))
    imported: list[ImportedMessage] = []
    at = reading.moment(item.get("created_at"))
    for place, message in enumerate(kept):
        at = reading.moment(message.get("created_at")) or at
        if role := role_named(first_of(message, "sender", "role")):
            message_id = as_label(message.get("uuid")) or digest(place, message.get("text"))
            imported += _claude_messages(message, ImportedMessage(message_id, role, "", at=at), reading)
        else:
            reading.skip("unknown_role")
    talk_id = (
        first_of(item, "uuid", "id") or f"claude-{digest(item.get('created_at'), *(t.text for t in imported[:1]))}"
    )
    yield from reading.talks(talk_id, imported, user_id=_account(item), title=item.get("name"))


def _account(item: dict[str, Any]) -> str:
    """Return whose an item is. A team's export holds every member's conversations and memories."""
    return user_id_in(first_of(item, "account", "account_uuid"))


def _kept_branch(messages: list[dict[str, Any]], leaf: str) -> list[dict[str, Any]]:
    """Return the branch that was kept. Only newer exports name parents; unless all link up, all is kept."""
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


def _claude_messages(message: dict[str, Any], blank: ImportedMessage, reading: ReadingSession) -> list[ImportedMessage]:
    """Read one message from its parts. `text` repeats them with the reasoning mixed in, so it comes last."""
    reading.skip("attachment", len(as_list(message.get("attachments"))) + len(as_list(message.get("files"))))
    imported = messages_in(message.get("content"), blank, reading)
    thought = any(as_dict(part).get("type") == "thinking" for part in as_list(message.get("content")))
    return imported if imported != [blank] or thought else messages_in(message.get("text"), blank, reading)


def _memories(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    for project, summary in {"": item.get("conversations_memory"), **as_dict(item.get("project_memories"))}.items():
        for paragraph in filter(str.strip, _HEADING.sub("", as_text(summary)).split("\n\n")):
            for note in reading.notes("claude", paragraph, user_id=_account(item), project=project):
                # The account stays out of the id, by which a user's earlier import of the note is known.
                yield replace(note, id=note_id("claude", note.text))


# --- LoCoMo


@dataclass(frozen=True)
class LocomoSession:
    name: str
    """Such as `session_3`."""
    began: Any
    """The time, as the file writes it."""
    messages: list[ImportedMessage]


def read_locomo(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Give each session of a sample as a conversation, whose user is the sample's id."""
    conversation = as_dict(item.get("conversation")) or item
    sample = as_label(item.get("sample_id"))
    prefix = sample or f"locomo-{digest(conversation.get('speaker_a'), conversation.get('session_1_date_time'))}"
    for session in locomo_sessions(conversation, caption_label="image"):
        at = reading.moment(session.began)
        messages = [replace(message, at=at) for message in session.messages]
        yield from reading.talks(f"{prefix}-{session.name}", messages, user_id=item.get("sample_id"))


def locomo_sessions(conversation: dict[str, Any], *, caption_label: str) -> Iterator[LocomoSession]:
    """Give a sample's sessions in order, for an import or a suite. A picture's caption joins its message's text."""
    names = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    for name in sorted(names, key=lambda name: (len(name), name)):
        entries = enumerate(map(as_dict, as_list(conversation[name])))
        messages = [_locomo_message(said, place, caption_label) for place, said in entries]
        yield LocomoSession(name, conversation.get(f"{name}_date_time"), messages)


def _locomo_message(said: dict[str, Any], place: int, caption_label: str) -> ImportedMessage:
    """Read one message. Both speakers are people, so both are users."""
    text = as_text(first_of(said, "text", "clean_text"))
    if caption := as_text(said.get("blip_caption")):
        text = f"{text} [{caption_label}: {caption}]".strip()
    return ImportedMessage(as_label(said.get("dia_id")) or str(place), "user", text, as_label(said.get("speaker")))


# --- The memories of mem0, DeerFlow and the MCP memory server

GONE = ("deleted", "archived", "DELETE")
OTHER_IDS = {"run_id": "runId", "agent_id": "agentId", "app_id": "appId"}


def read_mem0(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read one memory, as mem0's API lists it, as its vector store holds it, or as OpenMemory exports it."""
    fields = item | as_dict(item.get("payload"))
    if first_of(fields, "state", "event") in GONE or fields.get("deleted_at") or fields.get("is_deleted"):
        reading.skip("deleted")
        return
    text, metadata = first_of(fields, "memory", "data", "content", "text"), as_dict(fields.get("metadata"))
    if text is None and "relationship" in fields:
        ends = (fields.get("source"), fields["relationship"], first_of(fields, "target", "destination"))
        text = " ".join(as_text(end).replace("_", " ") for end in ends)
    ids = {name: value for name, camel in OTHER_IDS.items() if (value := as_text(first_of(fields, name, camel)))}
    notes = reading.notes(
        "mem0",
        text,
        user_id=first_of(fields, "user_id", "userId") or metadata.get("user_id"),
        agent_id=ids.get("agent_id"),
        at=first_of(fields, "created_at", "createdAt", "updated_at", "timestamp"),
        metadata=metadata,
        source_id=fields.get("id"),
        **{key: fields[key] for key in ("categories", "expiration_date") if key in fields},
        **{key: ids.get(name) for name, key in IN_METADATA.items()},
    )
    yield from (replace(note, stand_in=owner_of(ids)) if ids else note for note in notes)


def read_deerflow(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read the summaries and facts of DeerFlow's memory file."""
    for name, section in (as_dict(item.get("user")) | as_dict(item.get("history"))).items():
        summary = section.get("summary") if isinstance(section, dict) else section
        at = as_dict(section).get("updatedAt") or item.get("lastUpdated")
        yield from reading.notes("deerflow", summary, at=at, section=name)
    facts = item.get("facts")
    for given in facts.values() if isinstance(facts, dict) else as_list(facts):
        fact = as_dict(given) or {"content": given if isinstance(given, str) else ""}
        if fact.get("status") in GONE:
            reading.skip("deleted")
            continue
        yield from reading.notes(
            "deerflow",
            first_of(fact, "content", "text"),
            at=first_of(fact, "createdAt", "updatedAt") or item.get("lastUpdated"),
            source_id=fact.get("id"),
            **{key: fact.get(key) for key in ("category", "confidence", "source")},
        )


def read_mcp(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read an entity's observations, or a relation. An observation seldom names its entity, so that is put first."""
    at = first_of(item, "createdAt", "created_at", "timestamp")
    if "relationType" in item:
        relation = as_text(item["relationType"]).replace("_", " ")
        text = f"{as_text(item.get('from'))} {relation} {as_text(item.get('to'))}"
        yield from reading.notes("mcp", text, at=at, relation=item["relationType"])
        return
    name, kind = as_text(item.get("name")), as_text(item.get("entityType"))
    given = item.get("observations")
    for observation in ([given] if isinstance(given, str) else as_list(given)) or [kind]:
        fields = as_dict(observation)
        said = as_text(first_of(fields, "content", "text") if fields else observation)
        when = first_of(fields, "timestamp", "createdAt") or at
        yield from reading.notes("mcp", said and f"{name}: {said}", at=when, entity=name, entity_type=kind)
