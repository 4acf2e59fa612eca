"""The stages that a statement passes on its way to a prompt, and how far a verdict says that it got."""

from dataclasses import dataclass

from django.utils.translation import pgettext_lazy
from django_stubs_ext import StrOrPromise

from layers.recall.diagnosis.verdicts import Verdict

# Each with the verdicts that end there.
STAGES = [
    (pgettext_lazy("stage", "Received"), {Verdict.NEVER_SAID, Verdict.WRITE_REFUSED, Verdict.OTHER_USER}),
    (pgettext_lazy("stage", "Written"), {Verdict.SKIPPED, Verdict.JOB_FAILED, Verdict.NOT_YET_WRITTEN}),
    (pgettext_lazy("stage", "Current"), {Verdict.SUPERSEDED, Verdict.EXPIRED, Verdict.FORGOTTEN}),
    (pgettext_lazy("stage", "Searched"), {Verdict.NO_RECALL, Verdict.GATED, Verdict.FILTERED_OUT}),
    (pgettext_lazy("stage", "Relevant"), {Verdict.BELOW_THRESHOLD}),
    (pgettext_lazy("stage", "In the prompt"), {Verdict.MASKED, Verdict.OVER_BUDGET}),
]


@dataclass(frozen=True)
class Stage:
    label: StrOrPromise
    state: str
    """One of `passed`, `lost` and `unreached`."""


def stages_of(verdict: Verdict) -> list[Stage]:
    lost = next((place for place, (_, verdicts) in enumerate(STAGES) if verdict in verdicts), len(STAGES))
    return [
        Stage(label, "passed" if place < lost else "lost" if place == lost else "unreached")
        for place, (label, _) in enumerate(STAGES)
    ]
