"""A skill's name and trigger, made of the words that its runs' tasks share. No database is involved."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from layers.language import lexicon
from layers.language.lexicon import HAN, cue, fold, has_chinese
from layers.language.noise import strip_markup, strip_noise
from layers.language.sentences import sentences
from layers.language.terms import terms
from layers.procedural.content import phrasebook
from layers.procedural.paths import Path, only_looks, own_name, tool_words
from layers.procedural.sketches import GAP, LONGEST_MASKED, Mask, is_common

MOST_EXAMPLES = 3
SHORT_PHRASE, MOST_WORDS = 6, 12
MOST_SENTENCES = 3
# A verb alone is an example if this share of the tasks have no more in common.
TERSE_SHARE = 1 / 3
_TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+(?:['-][^\W\d_{HAN}]+)*|{GAP}")
_CLAUSE_END = re.compile(r"[,.;:!?。、(]| [-–—] ")


@dataclass(frozen=True)
class Task:
    """A run's task without its values, and the id of the user who set it."""

    gist: str
    user: int


def gist_of(task: str, mask: Mask) -> str:
    """Return what a task asks, without its greetings and its values."""
    said = [mask(sentence) for sentence in sentences(strip_noise(task)[:2000])]
    said = [one[greeting.end() :] if (greeting := cue("tasks", "greeting").at(fold(one))) else one for one in said]
    return " ".join([one for one in said if terms(one) and not cue("tasks", "courtesy").at(fold(one))][:MOST_SENTENCES])


def request_in(gist: str) -> str:
    """Return the request itself: "cancel my order" for "I'd like to cancel my order, please"."""
    asks, folded = cue("tasks", "asks"), fold(gist)
    start = next((lead.end() for lead in asks.matches(folded)), 0)
    while further := asks.at(folded, start + folded.startswith(" ", start)):
        start = further.end()
    clause = _CLAUSE_END.split(gist[start:].strip(" ,"), maxsplit=1)[0]
    asides = [aside.start() for aside in cue("tasks", "aside").matches(fold(clause)) if aside.start()]
    return lexicon.pattern("tasks", "make_changes").sub("change", clause[: min(asides, default=len(clause))]).strip()


def phrases(tasks: Sequence[Task], among: Sequence[Task], path: Path) -> list[str]:
    """Return examples of how the tasks put their request, in words that several people used. The tidiest are first."""
    shared = _shared_terms(among) | {term for tool in path for term in terms(" ".join(tool_words(tool)))}
    found: dict[frozenset[str], tuple[tuple[bool, ...], str]] = {}
    terse: Counter[str] = Counter()
    fragments = []
    for task in tasks:
        tokens = _TOKEN.findall(lexicon.pattern("tasks", "labelled_value").sub("", request_in(task.gist)))
        tokens[:1] = map(_as_an_order, tokens[:1])
        kept = _shareable(tokens, shared)
        key = frozenset(terms(phrase := _joined(kept)))
        if has_chinese(phrase) and 2 * len(kept) <= len(tokens):  # too little is left to say what was asked
            fragments.append(phrase)
        elif len(key) == 1 and kept[0] == tokens[0] and terms(kept[0]) and not has_chinese(phrase):
            terse[f"{fold(kept[0])} {GAP}" if tokens[1:] else fold(kept[0])] += 1
        elif len(key) >= 2:
            is_an_order = fold(kept[0]) not in lexicon.words("tasks", "dangling") and not kept[0].endswith("ing")
            flaws = (not is_an_order or kept[0][0] == "I", len(tokens) > 2 * len(kept), len(kept) > SHORT_PHRASE)
            found.setdefault(key, (flaws, phrase))
    verbs = [verb for verb, count in terse.most_common() if count >= max(2, TERSE_SHARE * len(tasks))]
    fuller = [phrase for _, phrase in sorted(found.values(), key=lambda pair: pair[0])]
    return [*verbs, *fuller][:MOST_EXAMPLES] or sorted(fragments, key=len)[-1:]


def open_example(query: str) -> str | None:
    """Return the open example that a short order would fill: “deploy …” for "Please deploy the search service"."""
    words = fold(request_in(strip_markup(query)[:LONGEST_MASKED])).split()
    return f"“{words[0]} {GAP}”" if 2 <= len(words) <= SHORT_PHRASE + 2 else None


def name_of(examples: Sequence[str], path: Path) -> str:
    """Name a skill by what is asked and what is done: "Cancel a flight: transfer to human agents"."""
    deeds = [_spoken(tool) for tool in dict.fromkeys(path) if not only_looks(tool)][-2:]
    deeds = deeds or [_spoken(path[-1])]
    if not examples:
        return _capitalised(", then ".join(deeds))
    asked = re.sub(r"\b(?:my|our|your) ", "", examples[0]).removesuffix(f" {GAP}")
    if has_chinese(asked) or all(set(terms(deed)) & set(terms(asked)[:1]) for deed in deeds):
        return _capitalised(asked)
    return _capitalised(f"{asked}: {', then '.join(deeds)}")


def trigger_of(examples: Sequence[str], path: Path) -> str:
    """Write the sentence that says when a skill applies, quoting the examples."""
    book = phrasebook("".join(examples[:1]))
    if not examples:
        return book["bare_trigger"].format(deed=name_of((), path).lower())
    return book["trigger"].format(examples=book["or"].join(f"“{example}”" for example in examples))


def _spoken(tool: str) -> str:
    return re.sub(r" (?=\d)", "", " ".join(tool_words(own_name(tool)))) or tool


def _as_an_order(word: str) -> str:
    """Turn a known verb's -ing form into an order: "cancel" for "cancelling"."""
    stem = fold(word).removesuffix("ing")
    return next((verb for verb in (stem, stem[:-1], f"{stem}e") if verb in _verbs() and stem != fold(word)), word)


def _verbs() -> frozenset[str]:
    return lexicon.words("tasks", "harmless") | lexicon.words("tasks", "acts")


def _shared_terms(tasks: Sequence[Task]) -> set[str]:
    """Return the terms that two users have used.

    Where all the tasks are one user's, return the terms of most of them, less what may be that user's own.
    """
    alone = len({task.user for task in tasks}) == 1
    writers = defaultdict(set)
    for number, task in enumerate(tasks):
        tokens = _TOKEN.findall(fold(task.gist))
        if alone:
            verb = _TOKEN.findall(fold(request_in(task.gist)))[:1]
            tokens = [token if has_chinese(token) or token in verb or is_common(token) else GAP for token in tokens]
        for term in _marks(tokens):
            writers[term].add(number if alone else task.user)
    return {term for term, who in writers.items() if len(who) >= (max(2, len(tasks) / 2) if alone else 2)}


def _marks(tokens: Sequence[str]) -> set[str]:
    """Return the tokens' stems and pairs of Chinese characters. Single characters are shared by chance."""
    words = {term for token in tokens if not has_chinese(token) for term in terms(token) or [token]}
    return words | {one + other for one, other in pairwise(tokens) if has_chinese(one) and has_chinese(other)}


def _shareable(tokens: list[str], shared: Collection[str]) -> list[str]:
    """Keep the tokens that are shared, and drop the small words that losing the others leaves dangling."""
    kept: list[str] = []
    has_lost_a_noun = False
    for place, token in enumerate(tokens):
        if token != GAP and _is_shared(tokens, place, shared):
            kept += [] if has_lost_a_noun and token == "of" else [token]
            has_lost_a_noun = False
        elif not _is_modifier(tokens, place, shared):
            _trim(kept)
            has_lost_a_noun = True
    del kept[MOST_WORDS * (2 if has_chinese("".join(kept)) else 1) :]
    _trim(kept)
    return kept


def _is_shared(tokens: Sequence[str], place: int, shared: Collection[str]) -> bool:
    word = fold(tokens[place])
    if has_chinese(word):
        return any(mark in shared for mark in _marks(tokens[max(place - 1, 0) : place + 2]) if word in mark)
    harmless = any(word in lexicon.words("tasks", key) for key in ("harmless", "dangling"))
    return harmless or all(mark in shared for mark in _marks([word]))


def _is_modifier(tokens: Sequence[str], place: int, shared: Collection[str]) -> bool:
    """Whether a word only modifies a shared noun. In "the blue kettle order", "the" outlives the two that go."""
    for later in range(place + 1, len(tokens)):
        if fold(tokens[later]) in lexicon.words("tasks", "dangling"):
            return False
        if tokens[later] != GAP and _is_shared(tokens, later, shared):
            return True
    return False


def _trim(kept: list[str]) -> None:
    while kept and (fold(kept[-1]) in lexicon.words("tasks", "dangling") or kept[-1] in "的把给从到在和为"):
        kept.pop()


def _joined(tokens: Sequence[str]) -> str:
    text = re.sub(rf"(?<=[{HAN}]) (?=[{HAN}])", "", " ".join(tokens)).lstrip("的")
    text = re.sub(r"\ba (?=[aeio])", "an ", re.sub(r"\ban (?=[^aeiouh])", "a ", text))
    return text if re.match(r"I\b", text) else text[:1].lower() + text[1:]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
