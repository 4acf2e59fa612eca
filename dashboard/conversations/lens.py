"""A conversation as one `/context` call saw it."""

from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.http import Http404, QueryDict

from dashboard.turns.window import Share, fates_of, shares_of
from layers.core.models import Trace
from layers.working.models import Conversation
from layers.working.window import Fate


@dataclass(frozen=True)
class Lens:
    trace: Trace
    fates: dict[int, Fate]
    shares: list[Share]
    only: Fate | None

    @property
    def positions(self) -> list[int]:
        """Of the messages that it is narrowed to."""
        return [position for position, fate in self.fates.items() if fate is self.only]


def lens_of(conversation: Conversation, query: QueryDict) -> Lens | None:
    if not query.get("turn"):
        return None
    own = Trace.objects.filter(subject=conversation.subject_id, conversation_id=conversation.external_id)
    try:
        trace = own.exclude(window={}).defer("candidates").get(pk=str(query["turn"]))
        only = Fate(str(query["fate"])) if query.get("fate") else None
    except (Trace.DoesNotExist, ValidationError, ValueError) as error:
        raise Http404 from error
    fates = fates_of(trace, conversation)
    return Lens(trace, fates, shares_of(trace, conversation, fates), only)
