"""The counts that a deletion or an erasure returns, for a person to read."""

from collections.abc import Mapping

from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

LABELS = {
    "memories": _("memories"),
    "store_items": _("store items among them"),
    "episodes_cut": _("episodes shortened"),
    "items_cut": _("store items shortened"),
    "cards_cut": _("cards shortened"),
    "revisions": _("revisions"),
    "messages": _("messages"),
    "files": _("images and clips"),
    "conversations": _("conversations"),
    "entities": _("entities"),
    "traces": _("turns"),
    "feedback": _("feedback"),
    "runs": _("runs"),
    "review_items": _("review items"),
    "golden_questions": _("golden questions"),
    "jobs": _("jobs"),
}


def labelled(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return [(capfirst(str(label)), counts[name]) for name, label in LABELS.items() if counts.get(name)]


def in_words(counts: Mapping[str, int]) -> str:
    pattern = gettext("%(label)s: %(count)s")
    return " · ".join(pattern % {"label": label, "count": f"{count:,}"} for label, count in labelled(counts))
