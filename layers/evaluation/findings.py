"""What became of one expected thing in one run, as it is stored."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import translation
from pydantic import BaseModel, ConfigDict

from layers.evaluation.models import Result
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict


class Miss(BaseModel):
    """A diagnosis, worded in each of the console's languages, since the trace that it was made from is not kept."""

    model_config = ConfigDict(frozen=True)

    verdict: Verdict
    words: dict[str, tuple[str, str]]
    memory_id: UUID | None = None
    message_id: int | None = None
    evidence: dict[str, Any] = {}

    @classmethod
    def of(cls, diagnose: Callable[[], Diagnosis]) -> "Miss":
        words = {}
        for language, _ in settings.LANGUAGES:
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
        """In the language that is active."""
        explanation, fix = self.words.get(translation.get_language() or "") or self.words[settings.LANGUAGE_CODE]
        return Diagnosis(self.verdict, explanation, fix, self.memory_id, self.message_id, self.evidence)


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)

    expectation: int
    rank: int | None
    loaded: bool
    miss: Miss | None = None
    """Why it did not load, unless the run was told not to ask."""


def findings_of(result: Result) -> list[Finding]:
    return [Finding.model_validate(one) for one in result.answers]
