"""One line that an app can show its user about what was recalled."""

from collections.abc import Sequence

from django.utils import translation
from django.utils.translation import gettext, ngettext

from layers.language.cues import has_chinese
from layers.language.text import one_line
from layers.recall.records import Record

QUOTED_CHARACTERS = 80


def summarise(records: Sequence[Record], query: str) -> str:
    """In the query's language, quoting the best memory. It is plain text, which the app must escape."""
    with translation.override("zh-hans" if has_chinese(query) else "en"):
        if not records:
            return gettext("Nothing recalled.")
        best = {
            "quote": one_line(records[0].text, QUOTED_CHARACTERS),
            "date": records[0].said_on.isoformat(),
            "count": len(records) - 1,
        }
        if len(records) == 1:
            return gettext("Recalled “%(quote)s” (%(date)s).") % best
        return (
            ngettext(
                "Recalled “%(quote)s” (%(date)s) and %(count)d more memory.",
                "Recalled “%(quote)s” (%(date)s) and %(count)d more memories.",
                len(records) - 1,
            )
            % best
        )
