"""The forms of workspace-wide knowledge. Each checks its fields, and words them for a prompt in their own language."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.language.cues import has_chinese
from layers.language.terms import canonical
from layers.language.text import storable
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.models import Kind

LONGEST_NAME = 100
MOST_FACTS = 20
MOST_VALUES = 50
HIGHEST_PRIORITY = 1_000_000
_OWN_CONJUNCTION = re.compile(
    r"(?i)^(?:(?:when(?:ever)?|if)\s+|如果|每当|当(?![天日月年前地]))|(?:的时候|(?<![小超准按及临同暂])时)$"
)


@dataclass(kw_only=True)
class Rule:
    kind: ClassVar[str] = Kind.RULE

    condition: dict[str, list[str]] = field(default_factory=dict)
    """Each fact that a recall must pass, with the values that it may have."""
    when: str = ""
    action: str
    priority: int = 0
    """Higher loads first."""

    def __post_init__(self) -> None:
        self.condition = _checked_condition(self.condition)
        self.when, self.action = _checked("when", self.when, may_be_empty=True), _checked("action", self.action)
        if abs(self.priority) > HIGHEST_PRIORITY:
            raise InvalidInput(
                "priority", gettext("A priority is between -%(most)s and %(most)s.") % {"most": f"{HIGHEST_PRIORITY:,}"}
            )
        _check_length("action", self.text)

    @property
    def text(self) -> str:
        chinese = has_chinese(self.when + self.action)
        equals, either, both, whole = (
            ("为", "或", "，且", "当{}时：{}") if chinese else (" is ", " or ", ", and ", "When {}: {}")
        )
        # Postgres keeps the keys of JSON in an order of its own, and the text must not depend on it.
        clauses = [f"{name}{equals}{either.join(values)}" for name, values in sorted(self.condition.items())]
        clauses += filter(None, [_OWN_CONJUNCTION.sub("", self.when.rstrip(" .,:。，："))])
        action = _closed(self.action, chinese)
        return whole.format(both.join(clauses), action) if clauses else action


@dataclass(kw_only=True)
class Case:
    kind: ClassVar[str] = Kind.CASE

    problem: str
    solution: str
    outcome: str = ""

    def __post_init__(self) -> None:
        self.problem, self.solution = _checked("problem", self.problem), _checked("solution", self.solution)
        self.outcome = _checked("outcome", self.outcome, may_be_empty=True)
        _check_length("solution", self.text)

    @property
    def text(self) -> str:
        parts = (self.problem, self.solution, self.outcome)
        chinese = has_chinese("".join(parts))
        labels = ("问题：", "解决办法：", "结果：") if chinese else ("Problem: ", " Solution: ", " Outcome: ")
        return "".join(label + _closed(part, chinese) for label, part in zip(labels, parts, strict=True) if part)


@dataclass(kw_only=True)
class Expertise:
    kind: ClassVar[str] = Kind.EXPERTISE

    person: str
    topic: str

    def __post_init__(self) -> None:
        self.person, self.topic = (
            _checked("person", self.person, LONGEST_NAME),
            _checked("topic", self.topic, LONGEST_NAME),
        )
        if canonical(self.person) == canonical(self.topic):
            raise InvalidInput("topic", gettext("The topic must differ from the person."))

    @property
    def text(self) -> str:
        chinese = has_chinese(self.person + self.topic)
        return _closed(f"{self.person}{'熟悉' if chinese else ' knows about '}{self.topic}", chinese)


Knowhow = Rule | Case | Expertise
FORMS: dict[str, type[Knowhow]] = {form.kind: form for form in (Rule, Case, Expertise)}


def _checked(name: str, text: str, longest: int = LONGEST_TEXT, *, may_be_empty: bool = False) -> str:
    least = 0 if may_be_empty else 1
    if not least <= len(text := storable(text).strip()) <= longest:
        raise InvalidInput(
            name, gettext("Expected %(least)d to %(most)s characters.") % {"least": least, "most": f"{longest:,}"}
        )
    return text


def _checked_condition(condition: dict[str, list[str]]) -> dict[str, list[str]]:
    if len(condition) > MOST_FACTS or not all(0 < len(values) <= MOST_VALUES for values in condition.values()):
        raise InvalidInput(
            "condition",
            gettext("A condition has up to %(facts)d facts, with 1 to %(values)d values each.")
            % {"facts": MOST_FACTS, "values": MOST_VALUES},
        )
    if len({canonical(name.strip()) for name in condition}) < len(condition):
        raise InvalidInput(
            "condition", gettext("Name each fact once, with all its values. Case does not tell two apart.")
        )
    return {
        _checked("condition", name, LONGEST_NAME): [
            *dict.fromkeys(_checked("condition", value, LONGEST_NAME) for value in values)
        ]
        for name, values in condition.items()
    }


def _check_length(name: str, text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise InvalidInput(
            name,
            gettext("Together the fields make %(length)s characters, and a card holds %(most)s.")
            % {"length": f"{len(text):,}", "most": f"{LONGEST_TEXT:,}"},
        )


def _closed(sentence: str, chinese: bool) -> str:
    return (
        sentence if sentence.rstrip("\"'”’)）").endswith(tuple(".!?。！？…")) else sentence + ("。" if chinese else ".")
    )
