"""What an order to the assistant sets, forbids or withdraws, in a form that other wordings of it share."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from layers.language import lexicon
from layers.language.cues import Cue, cue, expression, has_chinese, plain
from layers.language.recent import recent
from layers.language.terms import terms

FILE = "directives"
LANGUAGE = "language"
_LONGEST = 200
_EDGES = " ,.!?。~"


@dataclass(frozen=True)
class Directive:
    matter: str
    stance: int
    """0 withdraws an order on the matter, whichever way that went."""
    options: frozenset[tuple[str, int]]
    """Each as its setting and its place there."""
    rest: frozenset[str]
    """The terms that name no option. Beside an option they say where it applies."""
    withdraws: bool
    changes: bool
    lasts: bool
    has_verb: bool
    """It is an order by itself, as the "bullet points" of "Never use emojis and bullet points" is not."""

    @property
    def settings(self) -> frozenset[str]:
        return frozenset(setting for setting, _ in self.options)

    @property
    def is_known(self) -> bool:
        return bool(self.options) and not self.rest

    @property
    def is_compound(self) -> bool:
        return _cue("several").is_in(self.matter) and not (self.is_known and len(self.options) == 1)


@recent
def read_directive(spelled_out: str) -> Directive | None:
    if len(spelled_out) > _LONGEST:
        return None
    said = plain(spelled_out).strip(_EDGES)
    cues = {key for key in ("lasting", "henceforth", "instead") if _cue(key).is_in(said)}
    words = _bare(said)
    is_addressed = not has_chinese(said) or _cue("addressed").is_in(said)
    for entry, shape in _shapes(chinese=has_chinese(said)):
        if not (found := shape.fullmatch(words)):
            continue
        withdraws = entry.get("withdraws", False) or not cues.isdisjoint(entry.get("withdraws_with", ()))
        stance, options, rest = _matter(found["x"], entry["stance"])
        changes = withdraws or bool(cues - {"lasting"})
        lasts, has_verb = withdraws or bool(cues - {"instead"}), not entry.get("verbless")
        directive = Directive(found["x"], stance, options, rest, withdraws, changes, lasts, has_verb)
        is_open = not entry.get("known_only") or said.removeprefix("please ").startswith("always ")
        if directive.is_known and (is_addressed or "code" not in directive.settings):
            return directive
        if is_open and is_addressed and (options or rest):
            return directive
    return None


def is_for_one_reply(spelled_out: str) -> bool:
    """ "Respond in JSON" and "In French this time" are about the next answer alone."""
    said = plain(spelled_out).strip(_EDGES)
    if not (directive := read_directive(spelled_out)) or _cue("henceforth").is_in(said) or _cue("lasting").is_in(said):
        return False
    if _cue("once").is_in(said):
        return True
    names_a_form = _cue("form_of_reply").at(_bare(said)) is not None
    return names_a_form and not directive.withdraws and not _cue("general").is_in(said)


def is_offhand(sentence: str) -> bool:
    """It names a language, in words that are an order only if they stand alone."""
    directive = read_directive(sentence) if _cue("offhand").is_in(plain(sentence)) else None
    return directive is not None and directive.is_known and LANGUAGE in directive.settings


def is_doubtful(spelled_out: str, directive: Directive) -> bool:
    """Whether a withdrawal may be no order at all, unless there is one for it to withdraw."""
    said, settings = plain(spelled_out), lexicon.table(FILE)["settings"]
    is_topic = any(settings[name].get("also_a_topic") for name in directive.settings)
    return not directive.is_known or _cue("doubtful").is_in(said) or (is_topic and not _cue("henceforth").is_in(said))


def _cue(key: str) -> Cue:
    return cue(FILE, key)


def _bare(said: str) -> str:
    """A courtesy may stand on either side of "from now on"."""
    for key in ("courtesy", "henceforth", "lasting", "instead", "courtesy"):
        said = " ".join(_cue(key).blank(said).split()).strip(_EDGES)
    return re.sub(r"(?<![ -~]) (?![ -~])", "", said).removeprefix("都")


def _matter(words: str, stance: int) -> tuple[int, frozenset[tuple[str, int]], frozenset[str]]:
    options = set()
    for setting, implied, patterns in _settings():
        chosen = {(setting, place) for place, pattern in enumerate(patterns) if pattern.search(words)}
        for pattern in (*patterns, implied) if chosen else ():
            words = pattern.sub(" ", words)
        options |= chosen
    stance *= (-1) ** len(_cue("negating").matches(words))
    left = terms(_cue("filler").blank(_cue("negating").blank(words)))
    # A pair of characters depends on the words that happen to stand beside it.
    return stance, frozenset(options), frozenset(term for term in left if len(term) == 1 or not has_chinese(term))


@cache
def _shapes(*, chinese: bool) -> list[tuple[dict[str, Any], re.Pattern[str]]]:
    entries = lexicon.table(FILE)["shape"]
    return [(one, expression(FILE, source)) for one in entries for source in one.get("zh" if chinese else "en", [])]


@cache
def _settings() -> list[tuple[str, re.Pattern[str], list[re.Pattern[str]]]]:
    def whole(source: str) -> re.Pattern[str]:
        return re.compile(f"(?:(?<![a-z])|(?![a-z]))(?:{source})(?:(?![a-z])|(?<![a-z]))")

    settings = lexicon.table(FILE)["settings"]
    return [(name, whole(one["implied"]), list(map(whole, one["options"]))) for name, one in settings.items()]
