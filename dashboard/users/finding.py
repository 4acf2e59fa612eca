"""Finding users by id, by name or by something that they said."""

import re

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import JSONObject

from dashboard.display import highlighted
from layers.core.models import Layer, Memory, Subject
from layers.core.models.memories import CURRENT_STATES
from layers.semantic.models import Card
from layers.working.models import Message, Role

# A longer search is taken as one phrase, since each word is another pass over every text.
MOST_WORDS = 8
# Characters of an excerpt, and how many of them come before its first match.
EXCERPT, LEAD = 140, 40


def with_names(users: QuerySet[Subject]) -> QuerySet[Subject]:
    names = Card.objects.filter(
        entity__subject=OuterRef("pk"),
        entity__is_user=True,
        attribute="name",
        stance=1,
        memory__state__in=CURRENT_STATES,
    )
    return users.annotate(known_as=Subquery(names.order_by("-last_said_at").values("value")[:1]))


def matching(users: QuerySet[Subject], search: str) -> QuerySet[Subject]:
    """Each has the latest `message` of theirs and `card` about them that hold all the words, if there is one."""
    words = _words(search)

    def holding(field: str) -> Q:
        return Q(*((f"{field}__icontains", word) for word in words))

    messages = Message.objects.filter(holding("text"), conversation__subject=OuterRef("pk"), role=Role.USER)
    cards = Memory.objects.filter(holding("text"), subject=OuterRef("pk"), layer=Layer.SEMANTIC)
    found = Q(Exists(messages)) | Q(Exists(cards))
    return users.filter(holding("external_id") | holding("speakers") | found).annotate(
        search=Value(search),
        message=_latest(messages),
        card=_latest(cards),
    )


def excerpt(text: str, search: str) -> str:
    """HTML of the text around its first match, with the matches marked."""
    wanted = "|".join(map(re.escape, sorted(_words(search), key=len, reverse=True)))
    first = re.search(wanted, text, re.I)
    start = max(first.start() - LEAD, 0) if first and len(text) > EXCERPT else 0
    shown = ("…" if start else "") + text[start : start + EXCERPT] + ("…" if start + EXCERPT < len(text) else "")
    return highlighted(shown, wanted)


def _words(search: str) -> list[str]:
    words = search.split()
    return words if len(words) <= MOST_WORDS else [search.strip()]


def _latest(rows: QuerySet[Message] | QuerySet[Memory]) -> Subquery:
    return Subquery(rows.order_by("-at").values(found=JSONObject(pk="pk", text="text"))[:1])
