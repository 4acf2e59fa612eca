"""What the LLM has done for a workspace, summed."""

from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from django.db.models import QuerySet, Sum

from layers.core.models import LlmUse


@dataclass(frozen=True)
class Use:
    calls: int = 0
    failures: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def total(rows: QuerySet[LlmUse]) -> Use:
    return Use(**rows.aggregate(**{field.name: Sum(field.name, default=0) for field in fields(Use)}))


def by_purpose(rows: QuerySet[LlmUse]) -> dict[str, Use]:
    return _summed(rows, "purpose")


def by_day(rows: QuerySet[LlmUse]) -> dict[date, Use]:
    return _summed(rows, "day")


def _summed(rows: QuerySet[LlmUse], key: str) -> dict[Any, Use]:
    sums = rows.values_list(key).annotate(*(Sum(field.name) for field in fields(Use))).order_by(key)
    return {value: Use(*amounts) for value, *amounts in sums}
