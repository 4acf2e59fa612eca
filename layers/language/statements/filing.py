"""Turning the reader's tags into claims: a card's own words, and the entity and attribute that it is filed under."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from layers.language.lexicon import fold, has_chinese
from layers.language.sentences import Span, is_question, is_request, sentence_spans, trimmed
from layers.language.statements import attributes
from layers.language.statements.claim import (
    ANSWERED,
    DETAILS,
    SOMEONE,
    SPEAKER,
    Claim,
    ClaimKind,
    Marker,
    Referent,
    RelationStep,
)
from layers.language.statements.figures import without_details
from layers.language.statements.subjects import (
    OPENS_WITH_I,
    chain_in,
    mentions,
    person_in,
    referent_named,
    role_in,
)
from layers.language.statements.tags import Tagged
from layers.language.terms import terms
from layers.language.traits import Trait, read_traits

# --- Where a card's words begin and end

EDGES = " \n,;:，；：、–—"
# How far an edge may move. In a question, the rest of the clause is mostly what is asked.
REACH, REACH_IN_CHINESE, REACH_IN_A_QUESTION = 120, 14, 16
# How far back a card goes for the thing that its 它 means. Without it, two things' facts would read as one's.
REACH_FOR_A_THING = 30

_BREAK = r"[;:](?!\d)|[，；：\n]| [-–—] |[–—](?!\d)|(?<=\]) "
_COMMA = r",(?!\d)"
_AND = r"(?:and|but|so|because|although|though|which|since)\b"
_I, _MY = r"(?:i|im|ive|we)\b", r"(?:my|our)\b"
_SUBJECT = rf"(?:{_I}|{_MY}|(?:it|its|s?he|they|you|there|that[’']?s)\b)"
_JOINT = re.compile(rf"(?i){_BREAK}|{_COMMA}| {_AND}")
_AFTER_A_JOINT = re.compile(rf"(?i)(?:{_BREAK}|{_COMMA}|\b{_AND})\s*\Z")
_CLAUSE_BEGINS = re.compile(rf"(?i){_BREAK}|{_COMMA}| (?={_AND} {_SUBJECT})")
_CLAUSE_ENDS = re.compile(rf"(?i){_BREAK}|{_COMMA} ?(?:{_SUBJECT}|(?!and){_AND})|,? {_AND} {_SUBJECT}")
_MAY_END_BEFORE = re.compile(rf"(?i),? (?:{_AND}|{_SUBJECT})")
_OPENS_WITH_I = re.compile(rf"(?i)(?:{_AND} )?{_I}")
_OPENS_WITH_MY = re.compile(rf"(?i){_MY}")
# "It isn't true that I ski" must not become "I ski".
_GOVERNS = re.compile(rf"(?i)\b{_I}|\bn(?:ot|ever)\b|n[’']t\b|\b(?:that|if|whether) \Z")
# "So Young" is a name, and "O-" a blood group.
_DANGLING = re.compile(rf"^(?:(?:and|but|so) |(?:And|But|So) (?=I\b|[a-z])|[-–—] )|,? {_AND}$| [-–—]$")
_STOPS = re.compile(r"[.!。！…]*")


def rejoined(text: str, tagged: Sequence[Tagged]) -> list[Tagged]:
    """Merge each claim that begins in the middle of a phrase into the one before it."""
    whole = list(tagged[:1])
    for one in tagged[1:]:
        last, sentence = whole[-1], sentence_of(text, one)
        if last.span.end > sentence.start and not has_chinese(sentence.of(text)) and not _may_begin(text, one):
            flags = last.flags | (one.flags & {"change", "fix"})
            whole[-1] = replace(last, span=Span(last.span.start, one.span.end), flags=flags)
        else:
            whole.append(one)
    return whole


def sentence_of(text: str, tagged: Tagged) -> Span:
    """Return the span of the sentence that holds a claim, or of several, since a rule may run over more than one."""
    spans = [span for span in sentence_spans(text) if span.start < tagged.span.end and tagged.span.start < span.end]
    return Span(spans[0].start, spans[-1].end)


def own_words(text: str, tagged: Tagged, every: Sequence[Tagged]) -> str:
    """Return a claim's words for its card. The reader's edges are not exact, so they move out to a clause's.

    `every` are all the message's claims, none of whose words it takes.
    """
    span, sentence = tagged.span, sentence_of(text, tagged)
    earliest = max([sentence.start, *(one.span.end for one in every if one.span.end <= span.start)])
    latest = min([sentence.end, *(one.span.start for one in every if one.span.start >= span.end)])
    first = max([earliest, *(one.end() for one in _CLAUSE_BEGINS.finditer(text, earliest, span.start))])
    last = _end_of_clause(text, tagged, latest)
    clause = Span(first, last).of(text)
    reach = REACH_IN_CHINESE if has_chinese(text) else REACH_IN_A_QUESTION if _asks(clause) else REACH
    reach = 0 if clause.endswith("?") else reach
    lead_in = Span(first, span.start).of(text)
    is_needed = not _may_begin(text, tagged) or (_GOVERNS.search(lead_in) and not _after_a_joint(text, span.start))
    start = first if is_needed and len(lead_in) <= reach else span.start
    if text.startswith("它", start) and start - sentence.start <= REACH_FOR_A_THING:
        start = sentence.start
    end = last if last - span.end <= reach else span.end
    stops = _STOPS.match(text, end)
    words = trimmed(text, start, stops.end() if stops else end).of(text).strip(EDGES)
    return _DANGLING.sub("", words) or span.of(text)


def _may_begin(text: str, tagged: Tagged) -> bool:
    """Whether a claim can begin where it does. "My wife Anna" always can; "my favourites" after "some of" cannot."""
    start = tagged.span.start
    if _OPENS_WITH_I.match(text, start) or (tagged.kind == ClaimKind.RELATION and _OPENS_WITH_MY.match(text, start)):
        return True
    return _after_a_joint(text, start)


def _after_a_joint(text: str, start: int) -> bool:
    return bool(_AFTER_A_JOINT.search(text[max(start - 16, 0) : start]) or _JOINT.match(text, max(start - 1, 0)))


def _end_of_clause(text: str, tagged: Tagged, latest: int) -> int:
    """Find where a claim's clause ends, at `latest` at most. A list runs on past its commas."""
    end = tagged.span.end
    if _MAY_END_BEFORE.match(text, end) and tagged.part("value"):
        return end
    for joint in _JOINT.finditer(text, end, min(latest, end + REACH)):
        rest = text[joint.end() : latest].strip()
        if _CLAUSE_ENDS.match(text, joint.start()) or _asks(rest):
            return joint.start()
    return latest


def _asks(words: str) -> bool:
    return is_question(words) or is_request(words)


# --- From tags to claims

# The reader's attributes whose value is a person or a pet. The sentence's own word gives the exact role.
PEOPLE = ("partner", "child", "parent", "sibling", "friend", "manager", "pet")
LONGEST_NAME = 3
LONGEST_AMENDMENT = 24
# The judge is shown a change's sentence up to this length, and another claim's if the claim is this share of it.
LONGEST_SAID, MOST_OF_IT = 160, 0.6
_HAS_SUBJECT = re.compile(r"(?i)(?:i|im|ive|we|my|our|the|an?|it|its|he|she|they|his|her|their|there|no|now)\b")


def claims_of(text: str, tagged: Sequence[Tagged], *, asked: str, last_mentioned: Referent) -> Iterator[Claim]:
    """Turn a message's tagged stretches into claims, each in words that can stand alone on a card.

    `asked` is the question that the message follows, and `last_mentioned` whom a "she" would mean.
    """
    for place, one in enumerate(tagged):
        words = own_words(text, one, tagged)
        unsaid = _unsaid_subject(text, tagged[place - 1], one) if place else ""
        if OPENS_WITH_I.match(words) or (unsaid and tagged[place - 1].kind != ClaimKind.RELATION):
            one = replace(one, flags=one.flags - {"them"})
        claim = filed(text, one)
        if claim.about == SPEAKER and "them" not in one.flags and claim.kind != ClaimKind.INSTRUCTION:
            words = unsaid + words
        sentence = sentence_of(text, one)
        said = _with_lead_in(text, sentence) if claim.marker else sentence.of(text) if len(tagged) == 1 else words
        said = words if len(said) > (LONGEST_SAID if claim.marker else len(words) / MOST_OF_IT) else said
        words = words[:1].upper() + words[1:] if words.partition(" ")[0].islower() else words
        if "them" in one.flags:
            claim = replace(claim, about=(*last_mentioned, *claim.about))
        if "them" in one.flags and last_mentioned != SOMEONE:
            who = "'s ".join(" ".join(filter(None, step)) for step in last_mentioned)
            words, said = f"({who}) {words}", f"({who}) {said}"
        elif asked and not one.flags.isdisjoint(["reply", "them"]):
            words = said = f"{asked}{ANSWERED}{words}"
        elif "them" in one.flags:  # alone, it would make no sense
            claim = replace(claim, only_ends=True)
        last_mentioned = person_in(claim) or last_mentioned
        yield replace(claim, text=words, value=claim.value or words, said=said)


def filed(text: str, tagged: Tagged) -> Claim:
    """File a tagged stretch under its entity and attribute, as a claim with the tagged words as its text."""

    def part(name: str) -> str:
        spans = [span for one, span in tagged.parts if one == name]
        return max((span.of(text).strip(EDGES + ".。") for span in spans), key=len, default="")

    words, value, flags = tagged.span.of(text), part("value"), tagged.flags
    about = referent_named(part("about"))
    attribute = _attribute(tagged, words.replace(part("about"), " ", 1), value, part("attribute"))
    chain = chain_in(words) or ()
    # As in "my manager's manager".
    if tagged.kind == ClaimKind.RELATION and attribute != "has" and len(chain) > 1 and not about:
        about, attribute = chain[:-1], chain[-1].role
    if attribute == DETAILS and part("attribute"):
        about = (*about, RelationStep(attributes.bare(part("attribute"))))
    return Claim(
        words,
        about=about,
        attribute=attribute,
        value=value,
        stance=-1 if "no" in flags else 1,
        context=fold(part("context")),
        marker=Marker.CORRECTION if "fix" in flags else Marker.CHANGE if "change" in flags else Marker.NONE,
        past="past" in flags and "change" not in flags and attribute not in ("", "does", "has", "likes"),
        kind=tagged.kind,
        amends=bool(value) and ("amend" in flags or _only_moves(tagged, words, value)),
        mentions=mentions(words),
    )


def _only_moves(tagged: Tagged, words: str, value: str) -> bool:
    """Whether it is a few words that change a plan's day, time or number, and name no plan."""
    is_bare = len(words) <= LONGEST_AMENDMENT and not tagged.part("attribute") and not terms(without_details(value))
    return tagged.kind == ClaimKind.PLAN and "change" in tagged.flags and is_bare and not has_chinese(words)


def _attribute(tagged: Tagged, words: str, value: str, named: str) -> str:
    """Choose the attribute to file a claim under. `named` is the sentence's own word for it, if it has one."""
    if tagged.kind == ClaimKind.PLAN:
        return DETAILS
    if tagged.kind == ClaimKind.INSTRUCTION:
        return "nickname" if tagged.attribute == "name" else ""
    if tagged.kind != ClaimKind.RELATION and tagged.attribute in PEOPLE and tagged.part("about"):  # my son is shy
        return ""
    if tagged.kind == ClaimKind.RELATION or tagged.attribute in PEOPLE:
        is_a_name = 0 < len(value.split()) <= LONGEST_NAME and not role_in(value) and not re.search(r"\d", value)
        role = role_in(named or words) or (tagged.attribute if tagged.attribute in PEOPLE else attributes.bare(named))
        return role if is_a_name and role else "has"
    if named:
        return attributes.attribute_named(named) or attributes.bare(named)
    tool = attributes.tool_category(value)
    if tool and (tagged.attribute == "uses" or tagged.kind == ClaimKind.DECISION):
        return tool
    return "" if tagged.attribute == "other" else tagged.attribute


def _with_lead_in(text: str, sentence: Span) -> str:
    """Return a sentence with the one before it, if only that tells whom a bare "Got fired." is about."""
    before = [span for span in sentence_spans(text) if span.end <= sentence.start][-1:]
    if not before or Trait.FIRST_PERSON in read_traits(sentence.of(text)):
        return sentence.of(text)
    both = f"{before[0].of(text)} {sentence.of(text)}"
    return both if len(both) <= LONGEST_SAID else sentence.of(text)


def _unsaid_subject(text: str, previous: Tagged, tagged: Tagged) -> str:
    """Return what "I live in Oslo and work at Acme", or "I like plums and figs", leaves out of its second claim."""
    joint, words = Span(previous.span.end, tagged.span.start).of(text), tagged.span.of(text)
    if not re.fullmatch(r",? (?:and |but )?", joint) or not re.match(r"I\b", previous.span.of(text)):
        return ""
    value, before = tagged.part("value"), previous.part("value")
    if value and before and value.start == tagged.span.start:
        return text[previous.span.start : before.start] if previous.attribute == tagged.attribute else "I'm "
    return "" if _HAS_SUBJECT.match(words) or not words[0].islower() else "I "
