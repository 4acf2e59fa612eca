"""Memories that mem0, DeerFlow and the MCP memory server have made."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from layers.transfer.formats.mem0_ids import IN_METADATA, owner_of
from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Record
from layers.transfer.formats.values import as_dict, as_list, as_text, first_of

GONE = ("deleted", "archived", "DELETE")
OTHER_IDS = {"run_id": "runId", "agent_id": "agentId", "app_id": "appId"}


def read_mem0(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    """As its API lists them, as its vector store holds them, or as OpenMemory exports them."""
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


def read_deerflow(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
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


def read_mcp(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    """An observation seldom names what it is about, so its entity is put before it."""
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
