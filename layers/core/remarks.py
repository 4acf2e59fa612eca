"""Guarding what is never sealed: metadata, notes, reasons, and whatever belongs to a whole workspace."""

from typing import TypeVar, cast

from layers.core.guarding import guard_json
from layers.core.models import Revision, Sensitivity, Workspace
from layers.core.policy import policy_of
from layers.language.text import storable

Value = TypeVar("Value")


def in_the_clear(value: Value, workspace: Workspace, asked: str = Sensitivity.NORMAL) -> Value:
    """Text or JSON without its credentials, and with identifiers masked where the level is medium or high."""
    if not value:
        return value
    rules = policy_of(workspace).privacy
    masking = rules.model_copy(update={name: _at_most_medium(level) for name, level in rules})
    return cast(Value, guard_json(value, rules=masking, asked=_at_most_medium(asked))[0])


def guarded_reason(reason: str, workspace: Workspace) -> str:
    """What stands for a credential may be longer than it was."""
    return in_the_clear(storable(reason), workspace)[: Revision._meta.get_field("reason").max_length]


def _at_most_medium(level: str) -> str:
    return Sensitivity.MEDIUM if level == Sensitivity.HIGH else level
