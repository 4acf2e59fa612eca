"""Golden questions as a file that can be uploaded again."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.utils.translation import gettext as _

from layers.evaluation.models import Expectation, GoldenQuestion
from layers.evaluation.sheets import formulas
from layers.evaluation.sheets.answers import name_of
from layers.evaluation.sheets.columns import NAMES

TEMPLATE_COLUMNS = ("user_id", "question", "should", "must_not", "set")


def with_answers(questions: QuerySet[GoldenQuestion]) -> QuerySet[GoldenQuestion]:
    answers = Prefetch("expectations", Expectation.objects.select_related("memory", "message__conversation"))
    return questions.select_related("subject", "golden_set").prefetch_related(answers)


def as_csv(questions: QuerySet[GoldenQuestion]) -> bytes:
    return _table([list(NAMES), *([_cell(row[column]) for column in NAMES] for row in _rows(questions))])


def as_json_lines(questions: QuerySet[GoldenQuestion]) -> bytes:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in _rows(questions)).encode()


def template() -> bytes:
    example = ["ada", _("What am I allergic to?"), _("I am allergic to peanuts."), "", ""]
    return _table([list(TEMPLATE_COLUMNS), example])


def _rows(questions: QuerySet[GoldenQuestion]) -> Iterator[dict[str, Any]]:
    for question in with_answers(questions).order_by("golden_set__name", "pk").iterator(chunk_size=500):
        answers = [(one.forbidden, row) for one in question.expectations.all() if (row := one.memory or one.message)]
        asked = dict(question.asked)
        yield {
            "user_id": question.subject.external_id,
            "question": question.query,
            "should": [name_of(row) for forbidden, row in answers if not forbidden],
            "must_not": [name_of(row) for forbidden, row in answers if forbidden],
            "set": question.golden_set.name,
            "at": asked.pop("at"),
            "agent_id": asked.pop("agent_id", ""),
            "asked": asked,
        }


def _cell(value: str | list[str] | dict[str, Any]) -> str:
    if isinstance(value, list) and not any("|" in one or "\n" in one for one in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""


def _table(rows: Iterable[list[str]]) -> bytes:
    """Without the byte-order mark, Excel would not take it for UTF-8."""
    out = io.StringIO()
    csv.writer(out).writerows([formulas.defused(cell) for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")
