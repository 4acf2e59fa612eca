"""Several edits of one memory as one transaction, which can insist on the version that its caller saw."""

from dataclasses import replace
from typing import Any

from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import Memory, State
from layers.core.workspaces import lock_owner
from layers.semantic import editing, knowledge
from layers.semantic.knowhow import FORMS
from layers.semantic.withholding import ruling


def patch(
    *,
    memory: Memory,
    actor: str,
    reason: str = "",
    version: int | None = None,
    text: str | None = None,
    details: dict[str, Any] | None = None,
    metadata: dict[str, Any] | None = None,
    pinned: bool | None = None,
    state: str | None = None,
) -> None:
    """What is None stays as it is. `details` are some of the fields of a rule, case or expert."""
    with ruling():
        lock_owner(memory.workspace_id, memory.subject_id)
        memory.refresh_from_db()
        if version not in (None, memory.version):
            raise AlreadyDecided(f"This memory is at version {memory.version}, not {version}. Read it again.")
        if text not in (None, memory.text) and memory.kind in FORMS:
            raise InvalidInput("text", "This text is worded from the fields of a rule, case or expert. Change those.")
        # Archived first and restored last, so that no wording which is on its way out opens a conflict.
        if state == State.ARCHIVED:
            editing.archive(memory=memory, actor=actor, reason=reason)
        if text is not None:
            editing.correct(memory=memory, text=text, actor=actor, reason=reason)
        if details and (content := knowledge.knowhow_of(memory.card)):
            knowledge.revise_knowledge(memory=memory, content=replace(content, **details), actor=actor, reason=reason)
        if metadata is not None:
            editing.set_metadata(memory=memory, metadata=metadata, actor=actor)
        if pinned is not None:
            editing.pin(memory=memory, pinned=pinned, actor=actor, reason=reason)
        if state == State.ACTIVE:
            editing.restore(memory=memory, actor=actor, reason=reason)
    memory.refresh_from_db()
