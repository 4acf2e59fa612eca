"""What happened in a turn, in a line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.turns.reasons import too_unlikely
from dashboard.turns.window import Prompt
from layers.core.models import Trace
from layers.recall.outcomes import Outcome
from layers.recall.tracing import TracedCandidate, standing_left_out
from layers.working.window import Fate


@dataclass(frozen=True)
class Verdict:
    headline: str
    detail: str = ""


def verdict(trace: Trace, candidates: Sequence[TracedCandidate], prompt: Prompt | None) -> Verdict:
    if "namespace" in trace.filters:
        return _searched_store(len(trace.loaded))
    recalled = _recalled(trace, candidates)
    if prompt is None:
        return recalled
    sizes = {"tokens": f"{trace.window['tokens']:,}", "total": f"{prompt.total:,}"}
    of_memory = _("Long-term memory — %(verdict)s.") % {"verdict": recalled.headline}
    return Verdict(_("Built a prompt with %(tokens)s of %(total)s tokens") % sizes, f"{_kept(prompt)} {of_memory}")


def _searched_store(count: int) -> Verdict:
    headline = ngettext("Found %(count)d item in the store", "Found %(count)d items in the store", count)
    detail = _("The graph got their values and made its own prompt. The block shows only their texts.")
    return Verdict(headline % {"count": count}, detail if count else _("No item was in that namespace and filter."))


def _kept(prompt: Prompt) -> str:
    if not prompt.messages:
        return _("The conversation had no messages yet.")
    counts = Counter({share.fate: share.count for share in prompt.shares})
    whole, dropped = counts[Fate.WHOLE], counts[Fate.DROPPED]
    if whole == prompt.messages:
        return _("The whole conversation fitted.")
    return ngettext(
        "Of %(count)d message, it kept %(whole)d whole, shortened or summarised %(shrunk)d and dropped %(dropped)d.",
        "Of %(count)d messages, it kept %(whole)d whole, shortened or summarised %(shrunk)d and dropped %(dropped)d.",
        prompt.messages,
    ) % {"count": prompt.messages, "whole": whole, "shrunk": prompt.messages - whole - dropped, "dropped": dropped}


def _recalled(trace: Trace, candidates: Sequence[TracedCandidate]) -> Verdict:
    outcomes = Counter(candidate.outcome for candidate in candidates)
    if trace.loaded:
        over = [one for one in candidates if one.outcome is Outcome.OVER_BUDGET]
        told_apart = sum(one.is_standing for one in over) if standing_left_out(trace) else 0
        return _loaded(trace, len(candidates), len(over) - told_apart)
    if trace.gate == Trace.Gate.SMALL_TALK:
        return Verdict(
            _("Loaded nothing: the query was small talk"),
            _("A greeting or a thank-you needs no memories, so none were searched."),
        )
    if not candidates:
        return _no_candidates(trace)
    if outcomes[Outcome.OVER_BUDGET]:
        return _no_room(trace, candidates)
    if outcomes[Outcome.ECHO] == len(candidates):
        return Verdict(_("Loaded nothing: the only memory was the query itself"))
    if outcomes[Outcome.FORGOTTEN] == len(candidates):
        return Verdict(_("Loaded nothing: every candidate had been forgotten, and the query asked for none of them"))
    if outcomes[Outcome.MASKED]:
        return Verdict(_("Loaded nothing: this conversation has had the relevant memories already"))
    if outcomes[Outcome.IN_WINDOW]:
        return Verdict(_("Loaded nothing: no relevant memory added to what the conversation held"))
    return Verdict(_("Loaded nothing: no memory was relevant enough"), too_unlikely(candidates, trace.threshold))


def _loaded(trace: Trace, candidates: int, over_budget: int) -> Verdict:
    headline = ngettext(
        "Loaded %(loaded)d of %(count)d candidate, %(tokens)s of %(total)s tokens",
        "Loaded %(loaded)d of %(count)d candidates, %(tokens)s of %(total)s tokens",
        candidates,
    )
    left_out = ngettext(
        "%(count)d more was relevant, but did not fit the budget.",
        "%(count)d more were relevant, but did not fit the budget.",
        over_budget,
    )
    numbers = {"loaded": len(trace.loaded), "tokens": f"{trace.tokens:,}", "total": f"{trace.budget['total']:,}"}
    return Verdict(
        headline % (numbers | {"count": candidates}), left_out % {"count": over_budget} if over_budget else ""
    )


def _no_candidates(trace: Trace) -> Verdict:
    if trace.filters.keys() - {"include_archived", "facts", "tools", "brief"}:
        return Verdict(_("Loaded nothing: no memory passed the filters"))
    return Verdict(
        _("Loaded nothing: there were no memories to search"),
        _("Either nothing had been posted for this user, or its job had not run yet."),
    )


def _no_room(trace: Trace, candidates: Sequence[TracedCandidate]) -> Verdict:
    smallest = min(candidate.tokens for candidate in candidates if candidate.outcome is Outcome.OVER_BUDGET)
    detail = _("The smallest relevant memory takes %(tokens)s tokens, and the block's own markup comes on top.")
    return Verdict(
        _("Loaded nothing: a budget of %(total)s tokens was too small") % {"total": f"{trace.budget['total']:,}"},
        detail % {"tokens": f"{smallest:,}"},
    )
