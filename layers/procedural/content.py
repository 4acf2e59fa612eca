"""What a skill says, whoever wrote it, and how that reads in a prompt. No database is involved."""

import json
import re
from collections import defaultdict
from typing import Annotated, Any, Literal, Self

from django.utils.text import Truncator
from django.utils.translation import gettext
from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from layers.core.errors import InvalidInput
from layers.language import lexicon
from layers.language.lexicon import has_chinese
from layers.language.text import storable
from layers.language.tool_calls import leaves
from layers.procedural.paths import LONGEST_PATH, Path

LONGEST_NAME, LONGEST_TRIGGER, LONGEST_TOOL, LONGEST_REMARK = 120, 1024, 200, 500
LONGEST_INSTRUCTIONS, INSTRUCTIONS_IN_A_PROMPT = 50_000, 2400
MOST_CAUTIONS, MOST_BYTES = 10, 200_000
PLACEHOLDER = re.compile(r"\{([^\W\d][\w-]*)\}")


def _one_line(text: str) -> str:
    return " ".join(storable(text).split())


def _prose(text: str) -> str:
    return re.sub(r"\r\n?", "\n", storable(text))


Line = Annotated[str, AfterValidator(_one_line)]


class SkillPart(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class ArgumentSource(SkillPart):
    origin: Literal["user", "step", "agent"] = "user"
    step: int | None = Field(None, ge=1)
    """With `step`, the earlier step whose result holds the value, counted from 1."""
    field: Line = Field("", max_length=LONGEST_TOOL)


class PlannedStep(SkillPart):
    tool: Line = Field(min_length=1, max_length=LONGEST_TOOL)
    arguments: dict[str, Any] = {}
    """Each is a placeholder such as `{order_id}` or, if a person wrote it, may be a fixed value."""
    sources: dict[str, ArgumentSource] = {}
    """By argument. One with a placeholder and no source comes from the user."""
    note: Line = Field("", max_length=LONGEST_REMARK)

    def placeholders(self, argument: str) -> list[str]:
        return [name for _, text in leaves(self.arguments[argument]) for name in PLACEHOLDER.findall(text)]


class SkillContent(SkillPart):
    name: Line = Field(min_length=1, max_length=LONGEST_NAME)
    trigger: Line = Field(min_length=1, max_length=LONGEST_TRIGGER)
    steps: list[PlannedStep] = Field([], max_length=LONGEST_PATH)
    parameters: dict[str, Any] = {}
    """A JSON Schema. A placeholder that it leaves out is added as a string."""
    cautions: list[Annotated[Line, Field(min_length=1, max_length=LONGEST_REMARK)]] = Field(
        [], max_length=MOST_CAUTIONS
    )
    instructions: Annotated[str, AfterValidator(_prose)] = Field("", max_length=LONGEST_INSTRUCTIONS)

    @classmethod
    def checked(cls, fields: dict[str, Any]) -> "SkillContent":
        """Validate the fields as a skill. Raise `InvalidInput` for the first that is wrong."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInput(storable(".".join(map(str, first["loc"]))[:120]), f"{first['msg']}.") from None

    def changed(self, fields: dict[str, Any]) -> "SkillContent":
        """Return a copy with these fields changed. With new steps, parameters that only the old had are dropped."""
        kept = self.model_dump()
        if "steps" in fields and "parameters" not in fields:
            unused = _placeholders(self.steps) - _placeholders(SkillContent.checked(kept | fields).steps)
            schema = kept["parameters"]
            schema["properties"] = {name: one for name, one in schema["properties"].items() if name not in unused}
            schema |= {"required": [name for name in schema.get("required", []) if name not in unused]}
        return SkillContent.checked(kept | fields)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.steps and not self.instructions:
            raise InvalidInput("steps", gettext("A skill needs steps or instructions."))
        _check_json([self.parameters, [step.model_dump() for step in self.steps]])
        for number, step in enumerate(self.steps):
            _complete_sources(step, number)
        self.parameters = _completed_schema(self.parameters, self.steps)
        return self

    @property
    def path(self) -> Path:
        return tuple(step.tool for step in self.steps)

    @property
    def text(self) -> str:
        """The skill in the words that an agent is given."""
        book = phrasebook(self.name + self.trigger)
        lines = [book["title"].format(name=self.name), self.trigger]
        lines += [f"{number}. {_step_line(step, book)}" for number, step in enumerate(self.steps, start=1)]
        lines += [Truncator(self.instructions).chars(INSTRUCTIONS_IN_A_PROMPT, truncate=" […]")]
        return "\n".join(filter(None, [*lines, *(book["caution"].format(text=text) for text in self.cautions)]))


def phrasebook(sample: str) -> dict[str, str]:
    """Return the stock phrases for skills and runs, in the sample's language."""
    return dict(lexicon.table("tasks")["phrasebook"]["zh" if has_chinese(sample) else "en"])


def _check_json(value: Any) -> None:
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError):  # half an emoji is one too
        written = b""
    if not 0 < len(written) <= MOST_BYTES or re.search(rb"(?<!\\)(?:\\\\)*\\u0000", written):
        words = gettext("Steps and parameters must be plain JSON without NUL, of at most %(most)s bytes.")
        raise InvalidInput("steps", words % {"most": f"{MOST_BYTES:,}"})


def _complete_sources(step: PlannedStep, number: int) -> None:
    """Check a step's sources, and give one to each argument that has a placeholder."""
    for name, source in step.sources.items():
        if name not in step.arguments:
            raise InvalidInput(
                f"steps.{number}.sources", gettext("A source names an argument that its step does not have.")
            )
        if (source.origin == "step") != (source.step is not None) or (source.step or 0) > number:
            raise InvalidInput(
                f"steps.{number}.sources", gettext("A value from a step must name an earlier step's number.")
            )
    open_ended = (name for name in step.arguments if step.placeholders(name))
    step.sources = {name: step.sources.get(name, ArgumentSource()) for name in open_ended}


def _placeholders(steps: list[PlannedStep]) -> set[str]:
    return {name for step in steps for argument in step.arguments for name in step.placeholders(argument)}


def _completed_schema(schema: dict[str, Any], steps: list[PlannedStep]) -> dict[str, Any]:
    """Check the parameters' JSON Schema, and add the placeholders that it leaves out."""
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = "/".join(map(str, error.absolute_path))[:120]
        raise InvalidInput(
            "parameters", gettext("This is no JSON Schema: see /%(place)s.") % {"place": place}
        ) from None
    except (OverflowError, RecursionError):
        raise InvalidInput(
            "parameters", gettext("The schema, or a pattern in it, is too large or nested too deeply.")
        ) from None
    if schema.get("type", "object") != "object":
        raise InvalidInput("parameters", gettext("The schema's type must be `object`."))
    properties = {name: {"type": "string"} for name in sorted(_placeholders(steps))} | schema.get("properties", {})
    return schema | {"type": "object", "properties": properties}


def _step_line(step: PlannedStep, book: dict[str, str]) -> str:
    """Write a step as a line of the prompt, saying where each argument comes from."""
    fixed, by_source = [], defaultdict(list)
    for name, value in sorted(step.arguments.items()):
        written = name if value == f"{{{name}}}" else f"{name}={json.dumps(value, ensure_ascii=False)}"
        if source := step.sources.get(name):
            by_source[source.origin, source.step].append(written)
        else:
            fixed.append(written)
    told = [book[origin].format(names=", ".join(names), step=step) for (origin, step), names in by_source.items()]
    return f"{step.tool}({'; '.join([*fixed, *told])}) {step.note}".rstrip()
