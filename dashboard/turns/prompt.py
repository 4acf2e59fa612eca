"""The prompt that a turn built, and what it spent in tokens and time."""

from collections import Counter
from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django_stubs_ext import StrOrPromise

from dashboard.display import url_of
from layers.core.models import Layer, Trace
from layers.core.policy import policy_at
from layers.working.models import PROMPT_ROLES, Conversation
from layers.working.window import MessageFate, Zone

# --- Tokens and time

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
class StageBar:
    label: StrOrPromise
    milliseconds: float
    start: float
    width: float
    """Both in percent of the whole recall."""


def layer_uses(trace: Trace) -> list[LayerUse]:
    """The tokens that each layer used, against its share of the budget."""
    used, shares = trace.budget["used"], trace.budget["shares"]
    return [LayerUse(layer.label, used.get(layer, 0), shares[layer]) for layer in Layer if layer in shares]


def stages(trace: Trace) -> list[StageBar]:
    """The time that each stage of a recall took, as bars laid end to end."""
    whole, elapsed, found = sum(trace.timings.values()) or 1, 0.0, []
    for name in dict.fromkeys([*STAGES, *trace.timings]):
        if (took := trace.timings.get(name)) is not None:
            found.append(StageBar(STAGES.get(name, name), took, 100 * elapsed / whole, 100 * took / whole))
            elapsed += took
    return found


# --- The prompt of a `/context` call

ZONES = {
    Zone.SYSTEM: _("System prompt"),
    Zone.TASK: _("Task"),
    Zone.MEMORY: _("Long-term memory"),
    Zone.RECENT: _("Recent turns"),
    Zone.TOOLS: _("Tool results"),
}
FATES = {
    MessageFate.WHOLE: (_("Kept whole"), _("Given word for word.")),
    MessageFate.CUT: (_("Cut"), _("Too long: the middle was left out, with a mark.")),
    MessageFate.POINTS: (_("Shrunk to its points"), _("Only its goals, decisions, constraints and open items.")),
    MessageFate.LINE: (_("Shrunk to a line"), _("One short excerpt.")),
    MessageFate.SUMMARISED: (_("Summarised"), _("Left out, but others of its ten speak for it.")),
    MessageFate.DROPPED: (pgettext_lazy("of a message", "Dropped"), _("Left out, unless long-term memory loaded it.")),
}


@dataclass(frozen=True)
class ZoneBar:
    zone: Zone
    label: StrOrPromise
    tokens: int
    start: float
    width: float
    """Both in percent of the budget."""


@dataclass(frozen=True)
class Share:
    """How many of a conversation's messages met one fate."""

    fate: MessageFate
    label: StrOrPromise
    meaning: StrOrPromise
    count: int
    url: str


@dataclass(frozen=True)
class Prompt:
    total: int
    used: int
    """What the zones set aside, which is a little more than the messages took."""
    spans: list[ZoneBar]
    shares: list[Share]

    @property
    def free(self) -> int:
        return max(self.total - self.used, 0)

    @property
    def messages(self) -> int:
        return sum(share.count for share in self.shares)


def prompt_of(trace: Trace, conversation: Conversation | None) -> Prompt | None:
    """The zones of the prompt that a `/context` call built, and its messages' fates. None for a plain recall."""
    if not trace.window:
        return None
    total, used, spans = trace.window["total"], 0, []
    for zone, label in ZONES.items():
        tokens = trace.window["zones"][zone]
        spans.append(ZoneBar(zone, label, tokens, 100 * used / total, 100 * tokens / total))
        used += tokens
    return Prompt(
        total, used, spans, shares_of(trace, conversation, fates_of(trace, conversation)) if conversation else []
    )


def fates_of(trace: Trace, conversation: Conversation) -> dict[int, MessageFate]:
    """What became of each message of the conversation in a turn's prompt, by position.

    A stored range also spans system prompts and what was hidden from this agent, and those have no fate.
    """
    fates = {
        place: MessageFate(fate) for first, last, fate in trace.window["turns"] for place in range(first, last + 1)
    }
    if not fates:
        return {}
    seen = conversation.messages.filter(position__range=(min(fates), max(fates))).exclude(role__in=PROMPT_ROLES)
    if not policy_at(trace.workspace_id, trace.policy_version).agents_share_memories:
        seen = seen.filter(agent_id__in=["", trace.agent_id])
    places = seen.order_by("position").values_list("position", flat=True)
    return {place: fates[place] for place in places if place in fates}


def shares_of(trace: Trace, conversation: Conversation, fates: dict[int, MessageFate]) -> list[Share]:
    """Count the messages of each fate, with a link to them in the conversation."""
    counts, url = Counter(fates.values()), f"{url_of(conversation)}?turn={trace.pk}"
    return [Share(fate, *words, counts[fate], f"{url}&fate={fate}") for fate, words in FATES.items() if counts[fate]]
