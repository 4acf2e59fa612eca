"""What a turn spent: tokens by layer and time by stage."""

from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from layers.core.models import Layer, Trace

# In the order in which they run, which the stored JSON does not keep.
STAGES = {
    "gate": _("Gate"),
    "query": _("Reading the query"),
    "embed": _("Embedding"),
    "candidates": _("Finding candidates"),
    "score": _("Scoring"),
    "rewrite": _("Rewriting by the LLM"),
    "rerank": _("Reranking"),
    "budget": _("Packing the block"),
    "window": _("Fitting the conversation"),
}


@dataclass(frozen=True)
class LayerUse:
    label: StrOrPromise
    used: int
    share: int

    @property
    def percent(self) -> float:
        return 100 * self.used / (max(self.share, self.used) or 1)


@dataclass(frozen=True)
class Stage:
    label: StrOrPromise
    milliseconds: float
    start: float
    width: float
    """Both in percent of the whole recall."""


def layer_uses(trace: Trace) -> list[LayerUse]:
    used, shares = trace.budget["used"], trace.budget["shares"]
    return [LayerUse(layer.label, used.get(layer, 0), shares[layer]) for layer in Layer if layer in shares]


def stages(trace: Trace) -> list[Stage]:
    whole, elapsed, found = sum(trace.timings.values()) or 1, 0.0, []
    for name in dict.fromkeys([*STAGES, *trace.timings]):
        if (took := trace.timings.get(name)) is not None:
            found.append(Stage(STAGES.get(name, name), took, 100 * elapsed / whole, 100 * took / whole))
            elapsed += took
    return found
