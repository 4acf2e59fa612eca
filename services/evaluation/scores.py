"""Scoring a question's answer, and the mean of many scores with its interval. No database is involved."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any
from uuid import UUID

import scipy  # its slow submodules load at first use
from django.conf import settings
from django.db import models
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from pydantic import BaseModel, ConfigDict

from layers.procedural.canary import wilson_interval
from services.evaluation.models import Result
from services.recall.diagnosis.causes import Cause, Diagnosis

# --- Scores and their means

DEPTH = 10
Z = 1.96


class Metric(models.TextChoices):
    IN_PROMPT = "in_prompt", _("Reached the prompt")
    RECALL_AT_1 = "recall_at_1", _("Recall@1")
    RECALL_AT_5 = "recall_at_5", _("Recall@5")
    RECALL_AT_10 = "recall_at_10", _("Recall@10")
    MRR = "mrr", _("MRR")
    NDCG = "ndcg", _("nDCG@10")
    PRECISION = "precision", _("Precision")
    KEPT_OUT = "kept_out", _("Forbidden kept out")
    TOKENS = "tokens", _("Tokens")


Scores = Mapping[str, float]


@dataclass(frozen=True)
class MeanScore:
    """A mean over `count` questions, with its 95% interval."""

    value: float
    low: float
    high: float
    count: int


def score(
    *,
    expected: Sequence[Collection[UUID]],
    ranks: Sequence[int | None],
    forbidden: Collection[UUID],
    loaded: Collection[UUID],
    tokens: int,
) -> dict[str, float]:
    """Score one question by each metric that applies.

    `ranks` has each expected thing's place in the ranking, from 1.
    """
    scores: dict[Metric, float] = {Metric.TOKENS: tokens}
    if forbidden:
        scores[Metric.KEPT_OUT] = float(set(forbidden).isdisjoint(loaded))
    if expected:
        top = sorted(rank for rank in ranks if rank and rank <= DEPTH)
        # Two things that one memory answers take a place each, so that no ranking beats the ideal.
        gain = sum(_discount(max(rank, place)) for place, rank in enumerate(top[:DEPTH], start=1))
        scores |= {
            Metric.IN_PROMPT: fmean(any(pk in loaded for pk in one) for one in expected),
            Metric.RECALL_AT_1: top.count(1) / len(expected),
            Metric.RECALL_AT_5: sum(rank <= 5 for rank in top) / len(expected),
            Metric.RECALL_AT_10: len(top) / len(expected),
            Metric.MRR: 1 / top[0] if top else 0,
            Metric.NDCG: gain / sum(_discount(place + 1) for place in range(min(len(expected), DEPTH))),
            Metric.PRECISION: fmean(any(pk in one for one in expected) for pk in loaded) if loaded else 0,
        }
    return {metric.value: round(value, 6) for metric, value in scores.items()}


def summarise(results: Iterable[Scores]) -> dict[str, MeanScore]:
    """Average many questions' scores, by metric."""
    rows = list(results)
    columns = {metric: [row[metric] for row in rows if metric in row] for metric in Metric.values}
    return {
        metric: _of_amounts(values) if metric == Metric.TOKENS else _of_shares(values)
        for metric, values in columns.items()
        if values
    }


def mean_with_interval(values: Sequence[float]) -> MeanScore:
    """Return the mean with Student's interval. One value has no spread to show."""
    mean, count = fmean(values), len(values)
    reach = float(scipy.special.stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count) if count > 1 else 0
    return MeanScore(mean, mean - reach, mean + reach, count)


def _of_amounts(values: Sequence[float]) -> MeanScore:
    """Average amounts that cannot be negative."""
    figure = mean_with_interval(values)
    return MeanScore(figure.value, max(figure.low, 0), figure.high, figure.count)


def _of_shares(values: Sequence[float]) -> MeanScore:
    """Average shares with Wilson's interval, which stays honest for five that all pass, and errs wide for fractions."""
    mean, count = fmean(values), len(values)
    return MeanScore(mean, *wilson_interval(mean, count, Z), count)


def _discount(place: int) -> float:
    return 1 / math.log2(place + 1)


# --- What became of one expected thing in one run


class Miss(BaseModel):
    """A diagnosis, worded in each of the console's languages, since the trace that it was made from is not kept."""

    model_config = ConfigDict(frozen=True)

    verdict: Cause
    words: dict[str, tuple[str, str]]
    memory_id: UUID | None = None
    message_id: int | None = None
    evidence: dict[str, Any] = {}

    @classmethod
    def of(cls, diagnose: Callable[[], Diagnosis]) -> "Miss":
        words = {}
        for language in dict(settings.LANGUAGES):
            with translation.override(language):
                found = diagnose()
            words[language] = (found.explanation, found.fix)
        return cls(
            verdict=found.verdict,
            words=words,
            memory_id=found.memory_id,
            message_id=found.message_id,
            evidence=found.evidence,
        )

    @property
    def diagnosis(self) -> Diagnosis:
        """The diagnosis in the language that is active."""
        explanation, fix = self.words.get(translation.get_language() or "") or self.words[settings.LANGUAGE_CODE]
        return Diagnosis(self.verdict, explanation, fix, self.memory_id, self.message_id, self.evidence)


class ExpectationResult(BaseModel):
    model_config = ConfigDict(frozen=True)

    expectation: int
    rank: int | None
    loaded: bool
    miss: Miss | None = None
    """Why it did not load, unless the run was told not to ask."""


def findings_of(result: Result) -> list[ExpectationResult]:
    """Read what became of each expected thing from a stored result."""
    return [ExpectationResult.model_validate(one) for one in result.answers]
