"""Guarding a text before it is stored: credentials are removed, identifiers masked, and its sensitivity decided."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar, cast, get_args

from layers.core.errors import InvalidInput
from layers.core.models import Revision, Sensitivity, Workspace
from layers.core.policy import Level, Privacy, policy_of
from layers.language.privacy import findings
from layers.language.privacy.detection import PERSONAL_KINDS, credentials, mark, masked, personal_data
from layers.language.privacy.findings import after, replaced
from layers.language.privacy.passwords import kind_of_field
from layers.language.text import storable

LEVELS: tuple[str, ...] = get_args(Level)
DEEPEST_JSON_IN_JSON = 4
MOST_PASSES = 4


@dataclass(frozen=True)
class Guarded:
    """A text that is safe to store, with the sensitivity that it should get."""

    text: str
    sensitivity: str
    kinds: frozenset[str]
    """The credentials removed, and the personal kinds found among those that the rules gave a reason to look for."""


def guard(text: str, *, rules: Privacy, asked: str = "normal") -> Guarded:
    """Remove a text's credentials, mask its identifiers as the rules say, and decide its sensitivity.

    A text that is JSON stays JSON. Guarding a guarded text changes nothing in it, but what was masked is not found
    again, so keep the first sensitivity.
    """
    guarding = _Guard(rules, asked)
    return Guarded(guarding.guarded("", text), guarding.sensitivity(), frozenset(guarding.kinds))


def guard_json(value: Any, *, rules: Privacy, asked: str = "normal") -> tuple[Any, str]:
    """Guard the texts within a JSON value, and return it with its sensitivity."""
    guarding = _Guard(rules, asked)
    before = json.dumps(value, ensure_ascii=False)
    after = findings.rewritten(before, guarding.guarded)
    return value if after == before else json.loads(after), guarding.sensitivity()


class _Guard:
    """Guards the texts of one value, and remembers the kinds of thing that it has found in them."""

    def __init__(self, rules: Privacy, asked: str) -> None:
        if asked not in LEVELS:
            raise InvalidInput("sensitivity", f"Choose one of {', '.join(LEVELS)}.")
        self._least = max(asked, rules.least, key=LEVELS.index)
        self._levels: dict[str, str] = {kind: getattr(rules, kind) for kind in PERSONAL_KINDS}
        self._masked = {kind for kind, level in self._levels.items() if "medium" in (level, asked, rules.least)}
        self._masked.discard("health")
        raising = {kind for kind, level in self._levels.items() if LEVELS.index(level) > LEVELS.index(self._least)}
        self._sought = self._masked | raising
        self._seen: dict[tuple[str, str], str] = {}
        self.kinds: set[str] = set()

    def sensitivity(self) -> str:
        return max([self._least, *(self._levels.get(kind, "normal") for kind in self.kinds)], key=LEVELS.index)

    def guarded(self, key: str, text: str, depth: int = 0) -> str:
        if (key, text) not in self._seen:
            self._seen[key, text] = self._guarded(key, text, depth)
        return self._seen[key, text]

    def _guarded(self, key: str, text: str, depth: int) -> str:
        if key and (kind := kind_of_field(key, text)):
            self.kinds.add(kind)
            return mark(kind)
        if depth < DEEPEST_JSON_IN_JSON and findings.is_json(text):
            return findings.rewritten(text, lambda inner, value: self.guarded(inner, value, depth + 1))
        # The key tells what a number is, as the words before it do in a sentence.
        lead = f"{key} - " if key else ""
        # A removal can uncover what was glued to it.
        for _ in range(MOST_PASSES):
            before, text = text, self._with_masks(lead, self._without_credentials(lead, text))
            if text == before:
                break
        return text

    def _without_credentials(self, lead: str, text: str) -> str:
        found = after(len(lead), credentials(lead + text))
        self.kinds.update(finding.kind for finding in found)
        return replaced(text, found, lambda kind, _: mark(kind))

    def _with_masks(self, lead: str, text: str) -> str:
        found = after(len(lead), personal_data(lead + text, self._sought))
        self.kinds.update(finding.kind for finding in found)
        return replaced(text, (finding for finding in found if finding.kind in self._masked), masked)


# --- What is never encrypted: metadata, notes, reasons, and whatever belongs to a whole workspace

Value = TypeVar("Value")


def in_the_clear(value: Value, workspace: Workspace, asked: str = Sensitivity.NORMAL) -> Value:
    """Guard text or JSON that is stored unencrypted: where the level would be high, it is masked as for medium."""
    if not value:
        return value
    rules = policy_of(workspace).privacy
    masking = rules.model_copy(update={name: _at_most_medium(level) for name, level in rules})
    return cast(Value, guard_json(value, rules=masking, asked=_at_most_medium(asked))[0])


def guarded_reason(reason: str, workspace: Workspace) -> str:
    """Guard a reason, and cut it to its column's length, since a credential's mark may be longer than it was."""
    return in_the_clear(storable(reason), workspace)[: Revision._meta.get_field("reason").max_length]


def _at_most_medium(level: str) -> str:
    return Sensitivity.MEDIUM if level == Sensitivity.HIGH else level
