"""From a sentence to its claims."""

import re
from dataclasses import replace

from layers.language import lexicon
from layers.language.cues import cue, fold, has_chinese, narrow
from layers.language.recent import recent
from layers.language.statements.claim import SOMEONE, SPEAKER, Claim, Marker, Referent, Step
from layers.language.statements.directives import Directive, is_doubtful, read_directive
from layers.language.statements.endings import is_ending, is_unclear, read_ending, says
from layers.language.statements.grammar import FILE, first_shape, phrase, reworded, role_words, without
from layers.language.statements.kinds import Kind
from layers.language.statements.orders import is_order, read_order
from layers.language.statements.predicates import read_predicate
from layers.language.statements.subjects import mentions, read_path, read_subject

LONGEST_SENTENCE = 400
_END = " .!。…~"
_CONTRACTION = re.compile(r"(?i)\b(?:can't|won't|im|dont|(?:it|he|she|that|what|name)'s)\b|n't\b|'(?:m|re|ve|ll|d)\b")
_SET_BY_ORDER = ("nickname", "reply language")
_MARKERS = (Marker.CORRECTION, Marker.SWITCH, Marker.CHANGE, Marker.CLARIFICATION)


def parse(sentence: str, *, before: str = "", last_mentioned: Referent = SOMEONE) -> list[Claim]:
    """One claim, or one for each clause where several have a shape of their own, so that each can change alone.

    `before` is what the same turn said first, which may announce a correction.
    """
    text = without_opening(sentence)
    if len(text) > LONGEST_SENTENCE:
        return [Claim(text, value=text)]
    marker = read_marker(sentence) or read_marker(before[-60:], only=(Marker.CORRECTION,))
    whole = _claim(text, marker, last_mentioned)
    if orders := standing_orders(text):
        changes = Marker.CHANGE if orders[0][1].changes or orders[-1][1].changes else Marker.NONE
        return [_ordered(_claim(words, marker or changes, last_mentioned), order) for words, order in orders]
    if is_unclear(whole, before[-LONGEST_SENTENCE:], in_one_sentence=False):
        return [Claim(whole.text, about=SOMEONE, value=whole.text, only_ends=True)]
    if whole.amends or whole.replaces or (whole.reworded and whole.kind):
        return [whole]
    claims = _clause_claims(text, read_marker(sentence.removesuffix(text)) or marker, last_mentioned)
    shaped = [claim for claim in claims if claim.kind]
    if len(shaped) > 1:
        return claims
    return [replace(shaped[0], text=whole.text, mentions=whole.mentions) if shaped else whole]


@recent
def standing_orders(text: str) -> tuple[tuple[str, Directive], ...]:
    """An order that is meant to last, or each of several settings that one sentence makes, with its words."""
    clauses = [text[start:end].strip() for start, end in _clause_spans(text)]
    each = [(words, order) for words in clauses if (order := read_directive(spelled_out(words))) and order.has_verb]
    if len(each) == len(clauses) and all(one.is_known for _, one in each) and any(one.lasts for _, one in each):
        return tuple(each)
    whole = read_directive(spelled_out(text))
    return ((text, whole),) if whole and whole.lasts else ()


def side_claims(text: str) -> dict[str, str]:
    """Values that a sentence gives in passing: "I am a nurse at Mercy" also names an employer."""
    found = first_shape("side_claim", without("when", without("adverb", spelled_out(text).strip(_END))))
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


@recent
def read_marker(text: str, only: tuple[Marker, ...] = _MARKERS) -> Marker:
    words = spelled_out(text)
    return next((marker for marker in only if phrase(marker.value).search(words)), Marker.NONE)


@recent
def spelled_out(text: str) -> str:
    """With ASCII punctuation, and without contractions."""
    contractions: dict[str, str] = lexicon.table(FILE)["contractions"]
    words = phrase("short_is").sub(" is", phrase("short_has").sub(" has", narrow(text)))
    return _CONTRACTION.sub(lambda short: contractions.get(short[0].lower(), f"{short[0][:-2]} is"), words)


def without_opening(sentence: str) -> str:
    narrowed, start = narrow(sentence), 0
    while (opening := phrase("opening").match(narrowed, start)) and opening.end() < len(sentence) - 1:
        start = opening.end()
    return sentence[start:].strip()


def _ordered(claim: Claim, order: Directive) -> Claim:
    """An order is the speaker's own, whatever its grammar: "Emojis are fine again" is no fact about emojis."""
    names_a_value = claim.attribute in _SET_BY_ORDER and claim.stance == order.stance
    if claim.about == SPEAKER and not claim.amends and (names_a_value or not order.withdraws):
        return claim
    words = spelled_out(claim.text).strip(_END)
    is_standing = cue("lasting", "standing").is_in(fold(words))
    return Claim(
        claim.text,
        value=read_order(without("adverb", words))[0] if order.withdraws and is_order(words) else order.matter,
        stance=order.stance or -1,
        marker=claim.marker,
        kind=Kind.INSTRUCTION if order.is_known else "",
        only_ends=order.withdraws and not is_standing and is_doubtful(words, order),
    )


def _clause_spans(text: str) -> list[tuple[int, int]]:
    couple = phrase("couple").match(text) if says("hint", text) else None
    joints = [joint.span() for joint in phrase("joint").finditer(narrow(text), couple.end() if couple else 0)][:8]
    return [(start, end) for (_, start), (end, _) in zip([(0, 0), *joints], [*joints, (len(text), 0)], strict=True)]


def _clause_claims(text: str, marker: Marker, last_mentioned: Referent) -> list[Claim]:
    """A clause that claims nothing by itself stays with the one before it."""
    claims: list[Claim] = []
    starts: list[int] = []
    for start, end in _clause_spans(text):
        clause = text[start:end].strip()
        lead = _lead(claims[-1].text, clause, claims[-1]) if claims else ""
        own = read_marker(text[max(start - 12, 0) : end]) if claims else read_marker(clause)
        framing = marker if marker in (Marker.CORRECTION, Marker.CLARIFICATION) else Marker.NONE
        claim = _claim(lead + clause, own or framing, last_mentioned)
        as_said = replace(claim, text=clause) if has_chinese(clause) else claim
        if claims and is_unclear(as_said, text[:start], in_one_sentence=True):
            claim = Claim(claim.text, value=claim.text)
        if claims and claim.attribute == "has" and claims[-1].attribute == "does" and claims[-1].kind:
            claim = replace(claim, kind=Kind.PROFILE)  # what was got in place of what was given up
        if claims and not (claim.kind and claims[-1].kind):
            joined = _claim(text[starts[-1] : end], claims[-1].marker or own, last_mentioned)
            # What follows "I sold the car" is no part of what was sold.
            is_closed = is_ending(claims[-1].attribute) or phrase("next_event").match(clause)
            readings = (claim, claims[-1], joined) if is_closed else (claim, joined, claims[-1])
            kept = next((one for one in readings if one.kind), joined)
            kept = replace(kept, marker=kept.marker or joined.marker)
            claims[-1] = replace(kept, text=joined.text)
            continue
        claims.append(claim)
        starts.append(start)
        last_mentioned = claim.about or last_mentioned
    return claims


def _lead(previous_text: str, clause: str, previous: Claim) -> str:
    """The subject that "I live in Oslo and work at Acme" leaves out of its second clause."""
    found = read_subject(spelled_out(previous_text))
    if not found or not previous.attribute or clause[:1].isupper() or read_subject(spelled_out(clause)):
        return ""
    if introduced := first_shape("introduction", spelled_out(f"{previous_text},{clause}")):
        return f"{introduced['owner']}的{introduced['role']}"
    subject = spelled_out(previous_text).removesuffix(found[1])
    return subject if has_chinese(subject) else f"{subject} "


@recent  # a sentence's clauses, joined again, are often the whole of it
def _claim(text: str, marker: Marker, last_mentioned: Referent) -> Claim:
    words = spelled_out(text).strip(_END)
    claim = Claim(
        text[:1].upper() + text[1:], marker=marker, past=bool(phrase("past").search(words)), mentions=mentions(words)
    )
    words = without("adverb", without("hedge", words))
    if ending := read_ending(claim, words, last_mentioned):
        return ending
    if (plain := reworded(words)) != words:
        words, claim = plain, replace(claim, reworded=True, past=False, marker=marker or read_marker(plain))
    if context := phrase("context").search(words):
        claim = replace(claim, context=fold(context[0]))
        words = words.replace(context[0], "", 1).strip(" ,")
    words, replaces = _without_old_value(words)
    if replaces:
        claim = replace(claim, replaces=replaces, marker=marker if marker is Marker.CORRECTION else Marker.SWITCH)
    words = re.sub(r"(?i)\bused to (be\b)?", lambda used: "am" if used[1] else "", words) if claim.past else words
    claim = _shaped(claim, words, last_mentioned)
    if is_order(spelled_out(text)) and not (claim.kind or claim.amends) and claim.about == SPEAKER:
        value, stance = read_order(words)
        return replace(claim, attribute="", value=value, stance=stance)
    if claim.attribute:
        return claim
    denied = bool(phrase("negation").search(words))
    return claim if claim.amends else replace(claim, value=without("negation", words), stance=-1 if denied else 1)


def _without_old_value(words: str) -> tuple[str, str]:
    if not (found := first_shape("replaces", words)):
        return words, ""
    groups = found.groupdict()
    switched = f"switched to{groups['switched']}" if groups.get("switched") else ""
    return groups["kept"] + (groups.get("rest") or switched), groups["old"].strip()


def _shaped(claim: Claim, words: str, last_mentioned: Referent) -> Claim:
    stated = _stated(claim, words, last_mentioned)
    is_whole = stated.kind and stated.attribute not in ("uses", "details")  # 是程序员 leaves only "I" unsaid
    if (
        not is_whole
        and (found := first_shape("amendment", words))
        and (claim.marker or phrase("amending").match(words))
    ):
        value = found.groupdict().get("meant") or found["value"]
        return replace(claim, value=value, amends=True, marker=claim.marker or Marker.SWITCH)
    return stated


def _stated(claim: Claim, words: str, last_mentioned: Referent) -> Claim:
    if found := first_shape("role_first", words):
        stance = -1 if re.search("no|was|不", found["verb"]) else 1
        role = role_words()[fold(found["role"])]
        return replace(
            claim, about=_owner(found["owner"]), attribute=role, value=found["name"], stance=stance, kind="relation"
        )
    if found := first_shape("thing_second", words):
        verb = found.groupdict().get("verb") or ("" if has_chinese(words) else "is")
        marker = claim.marker or (Marker.NONE if verb == "is" else Marker.CHANGE)
        return read_predicate(replace(claim, about=read_path(found["thing"]), marker=marker), f"{verb} {found['rest']}")
    timeless = without("when", words[:24]) + words[24:] if phrase("when").match(words) else words
    subject = read_subject(timeless.strip(" ,"), last_mentioned=last_mentioned)
    if subject is None and has_chinese(words):  # Chinese leaves "I" unsaid
        subject = SPEAKER, timeless
    if subject is None or phrase("unsaid_subject").match(timeless):
        readings = (read_predicate(claim, f"{verb}{timeless}") for verb in ("", "be "))  # "Finally quit smoking"
        if told := next((reading for reading in readings if reading.kind and reading.attribute != "name"), None):
            return told
    if subject is None:
        return claim
    claim = replace(claim, about=subject[0])
    return claim if claim.about[:1] == SOMEONE else read_predicate(claim, subject[1])


def _owner(possessor: str) -> Referent:
    if found := re.fullmatch(r"(?i)(?:my|our|我们?的?) ?(.*?)(?:'s)?", possessor):
        return read_path(found[1])
    return (Step(name=possessor.removesuffix("'s")),)
