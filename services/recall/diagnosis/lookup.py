"""Finding the memories and messages that a person means by what they type."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Left
from pgvector import HalfVector
from pgvector.django import MaxInnerProduct

from layers.core import inference
from layers.core.embeddings import current_space
from layers.core.models import Memory, Passage, Workspace
from layers.core.passages import term_keys
from layers.language.entities import find_entities
from layers.language.lexicon import has_chinese
from layers.language.model_io import Vector
from layers.language.queries import clean_query
from layers.language.statements.attributes import are_alternatives
from layers.language.statements.claim import Claim
from layers.language.terms import canonical, terms
from layers.working.models import Message

# --- The fact inside a complaint

_WHO = r"(?:(?:the|this|our|a|your) )?(?:it|bot|agent|assistant|model|hub|user|customer|client|you|he|she|they|we|i)"
_WHEN = r"(?: (?:already|before|earlier|twice|yesterday|repeatedly|(?:last|on|this) \w+))*"
_LEAD_IN = (
    r"(?: (?:has|have|had|already|just|still|clearly|keeps?|kept|should(?:'ve)?|failed to"
    r"|(?:did|does|do|could|would|wo)(?:n'?t| not)))*"
)
_FRAMES = re.compile(
    "|".join(
        [
            rf"(?:\b(?:why (?:did|does|do)(?:n'?t)? )?{_WHO}|^){_LEAD_IN}(?: not)? ?"
            r"\b(?:forg[eo]t(?:s|ten|ting)?|remember(?:s|ed)?|recall(?:s|ed)?|knows?|known|ignor(?:ed|es|ing)"
            r"|complain(?:s|ed)|says|said|mentioned|told (?:it|us|you|them|the \w+))\b"
            rf"{_WHEN}(?: (?:that|about)\b|:)?",
            r"(?:用户|客户|顾客)(?:投诉|反馈|抱怨|反映)?(?:说|称)|(?:用户|客户|顾客)(?:投诉|反馈|抱怨|反映)",
            r"(?:为什么|为啥|怎么)?(?:机器人|助手|系统|模型|[它他她你])?(?:却|又|都|还是|居然|竟然|怎么|为什么)*"
            r"(?:忘记了?|忘了|不记得|没有?记住|记不住|不知道|应该记得|应该记住)",
            r"[我他她]?(?:明明|早就|已经|之前|上次|上周|昨天)*(?:[跟和对](?:我们|你|它))?"
            r"(?:说过|提过|提到过|告诉过(?:我们|你们?|它)?)",
        ]
    ),
    re.IGNORECASE,
)
# What stands before these is what the agent did, and the fact follows.
_DESPITE = re.compile(r"^.+\b(?:even though|although|despite)\b", re.IGNORECASE)
_FIRST_PERSON = [
    (re.compile(source, re.IGNORECASE), mine)
    for source, mine in [
        (r"^(?:(?:s?he|(?:the )?(?:user|customer))(?: is|'s(?= an? | \w+ to ))|they(?: are|'re))\b", "I am"),
        (r"^(?:s?he|(?:the )?(?:user|customer)) has\b", "I have"),
        (r"^(?:s?he|(?:the )?(?:user|customer)) doesn'?t\b", "I don't"),
        (r"^(?:her|his|their|(?:the )?(?:user|customer)'s) ", "my "),
        (r"^(?:s?he|(?:the )?(?:user|customer)) (\w+[^s\W])s\b", r"I \1"),
        (r"^(?:s?he|they) ", "I "),
        (r"^(?:[他她](?!们)|用户|客户)", "我"),
    ]
]


def fact_in(complaint: str) -> str:
    """Reword a complaint as its user would have said the fact: "it forgot that she is vegan" gives "I am vegan".

    One that is all framing comes back as it is.
    """
    bare = _FRAMES.sub(" ", " " + _DESPITE.sub("", " ".join(complaint.replace("’", "'").split())))
    bare = re.sub(r"(?i)\W+(?:but|and|yet|可是?|但是?|结果)\W*$", "", " ".join(bare.split())).strip(" ,.!?:，。！？：")
    for pattern, mine in _FIRST_PERSON:
        bare = pattern.sub(mine, bare)
    return bare or complaint


def claims_in(fact: str) -> list[Claim]:
    """Read the fact's claims that fill an attribute.

    Any phrase reads as something that one `does`, so that attribute needs an "I" before it.
    """
    is_own = bool(re.match("I |我", fact))
    claims = [claim for claim in inference.reader().claims_in(fact) if claim.attribute and claim.value]
    return [claim for claim in claims if claim.attribute != "does" or (is_own and not claim.about)]


# --- The memories and messages that state it, whatever their age and state

LONGEST_COMPLAINT = 2000
MOST_TERMS, MOST_BY_MEANING, MOST_BY_WORDS, MOST_MESSAGES = 12, 30, 30, 12
MESSAGE_CHARACTERS = 20_000
# A text is the thing meant if it has most of its words, or else much the same meaning.
LEAST_COVERAGE, LEAST_COSINE_WITH_WORDS, LEAST_COSINE = 0.6, 0.2, 0.62
LEAST_COSINE_WITH_A_WORD, LEAST_COSINE_OF_VALUES = 0.52, 0.7
# A lone word and its translation are far apart, so across languages the whole sentence has the last say.
SURE_TRANSLATION = 0.75
# Those this near to the best say the same thing: a card and its episode, or a statement made twice.
SAME_THING = 0.12


@dataclass(frozen=True)
class NearMatch:
    """A memory or message near to what is sought. `is_it` says whether it states the same thing."""

    row: Memory | Message
    closeness: float
    is_it: bool


@dataclass(frozen=True)
class Sought:
    """The fact that a person is looking for, with its words and its vector."""

    text: str

    @cached_property
    def words(self) -> list[str]:
        found = terms(clean_query(self.text)) or terms(self.text) or [canonical(self.text).strip()]
        return list(dict.fromkeys(found))

    @cached_property
    def vector(self) -> Vector:
        return inference.embedder().embed_query(self.text)

    @cached_property
    def _names(self) -> set[str]:
        """The terms of its names and numbers, all of which a match must have. A capital at the start is no name."""
        named = [name for name in find_entities(self.text) if not self.text.startswith(name)]
        return {term for name in named for term in terms(name)} | {word for word in self.words if word.isdigit()}

    def judge(self, row: Memory | Message, cosine: float) -> NearMatch:
        """Decide whether a row states this fact. "I live in Paris" is not "I live in Porto", however near they are."""
        held = {*terms(row.text[:MESSAGE_CHARACTERS]), *terms(row.speaker), canonical(row.text[:100]).strip()}
        coverage = len(held.intersection(self.words)) / len(self.words)
        is_translation = has_chinese(self.text) != has_chinese(row.text)
        by_words = coverage == 1 or (coverage >= LEAST_COVERAGE and cosine >= LEAST_COSINE_WITH_WORDS)
        by_both = (coverage > 0 or is_translation) and cosine >= LEAST_COSINE_WITH_A_WORD
        is_near = (by_words or by_both or cosine >= LEAST_COSINE) and (is_translation or self._names <= held)
        is_sure = coverage == 1 or (is_translation and cosine >= SURE_TRANSLATION)
        return NearMatch(row, (coverage + cosine) / 2, is_near and (is_sure or not self._has_another_value(row)))

    @cached_property
    def _claims(self) -> list[Claim]:
        return claims_in(self.text)

    def _has_another_value(self, row: Memory | Message) -> bool:
        """Whether the row gives the same attribute another value. As sentences, two allergies are near."""
        theirs = inference.reader().claims_in(row.text[:LONGEST_COMPLAINT]) if self._claims else []
        pairs = [
            (own.value, other.value) for own in self._claims for other in theirs if own.attribute == other.attribute
        ]
        return bool(pairs) and not any(_are_alike(*pair) for pair in pairs)


def find_said(workspace: Workspace, end_user_id: int | None, sought: Sought) -> list[NearMatch]:
    """Search the user's and the workspace's memories, and the user's messages that made none.

    The nearest come first.
    """
    unremembered = Message.objects.filter(conversation__end_user=end_user_id).exclude(
        outcome=Message.Outcome.REMEMBERED
    )
    found = [*_memories(workspace, end_user_id, sought), *find_messages(unremembered, sought)]
    return sorted(found, key=lambda one: -one.closeness)


def meant(found: Sequence[NearMatch]) -> list[Memory | Message]:
    """Pick the best match that states the fact, and those nearly as good."""
    fitting = [one for one in found if one.is_it]
    return [one.row for one in fitting if one.closeness >= fitting[0].closeness - SAME_THING]


def find_messages(messages: QuerySet[Message], sought: Sought) -> list[NearMatch]:
    """Search these messages, the nearest first.

    They have no index of words, so this reads them all. Only those that hold the most words are embedded.
    """
    stems = sorted(sought.words, key=len, reverse=True)[:MOST_TERMS]
    holding = [Q(head__icontains=stem.removesuffix("i") or stem) for stem in stems]  # "allergy" stems to "allergi"
    ranked = messages.alias(head=Left("text", MESSAGE_CHARACTERS), hits=_count(holding)).filter(hits__gt=0)
    best = list(ranked.order_by("-hits", "-pk").select_related("conversation").defer("attachments")[:MOST_MESSAGES])
    vectors = inference.embedder().embed_passages(message.text[:LONGEST_COMPLAINT] for message in best)
    found = [
        sought.judge(message, float(vector @ sought.vector)) for message, vector in zip(best, vectors, strict=True)
    ]
    return sorted(found, key=lambda one: -one.closeness)


def _memories(workspace: Workspace, end_user_id: int | None, sought: Sought) -> list[NearMatch]:
    owned = Passage.objects.filter(
        Q(end_user=end_user_id) | Q(end_user=None), workspace=workspace, space=current_space()
    )
    owned = owned.annotate(distance=MaxInnerProduct("vector", HalfVector(sought.vector)))
    words = sought.words[:MOST_TERMS]
    keys = [
        key for owner in {end_user_id, None} for key in term_keys(words, workspace_id=workspace.pk, end_user_id=owner)
    ]
    by_words = owned.filter(whole=True, terms__overlap=keys).alias(hits=_count([Q(terms__contains=[k]) for k in keys]))
    nearest: dict[UUID, float] = {}
    for some in (owned.order_by("distance")[:MOST_BY_MEANING], by_words.order_by("-hits", "distance")[:MOST_BY_WORDS]):
        for pk, distance in some.values_list("memory", "distance"):
            nearest[pk] = max(-distance, nearest.get(pk, -1))
    return [sought.judge(memory, nearest[memory.pk]) for memory in Memory.objects.filter(pk__in=nearest)]


def _are_alike(value: str, other: str) -> bool:
    words, others = set(terms(value)), set(terms(other))
    if words <= others or others <= words:
        return True
    first, second = inference.embedder().embed_passages([value, other])
    return not are_alternatives(value, other) and float(first @ second) >= LEAST_COSINE_OF_VALUES


def _count(conditions: Sequence[Q]) -> Case:
    """An expression for how many of the conditions a row meets."""
    return reduce(operator.add, (Case(When(condition, then=1), default=0) for condition in conditions))
