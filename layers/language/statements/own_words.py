"""Which words of a message are its speaker's own, as far as markup and punctuation show. The reader judges the rest."""

import re
from typing import NamedTuple

from layers.language.lexicon import HAN, narrow, recent
from layers.language.sentences import Span, unwrapped
from layers.language.statements.subjects import is_a_name

# A harness may wrap the user's own words in a tag, and any other tag holds a document or a machine's note.
_OWN_TAG = r"user\w*|task|feedback"
_NOT_OWN = re.compile(
    "|".join(
        [
            r"```.*?(?:```|\Z)",
            r"^[ \t]*>[^\n]*",
            r"\[(?:photo|image):[^\]]*\]?",
            rf"</?(?:{_OWN_TAG})>",
            r"^[ \t]*<(?P<tag>[a-z][\w-]{2,40})(?: [^<>\n]{0,200})?>.*?(?:</(?P=tag)>|\Z)",
            r"<(?P<inline>[a-z][\w-]{3,40})(?: [^<>\n]{0,200})?>[^<]*</(?P=inline)>",
            # A forwarded or quoted e-mail, and a letter below a request, run to the end.
            r"^(?:-{2,} ?(?:forwarded|original|转发|原始)|begin forwarded|on [^\n]{6,120} wrote:$).*",
            r"^(?:from|发件人): ?[^\n]{1,120}\n(?:to|sent|date|subject|cc|收件人|发送时间|主题):.*",
            r"(?<=\S\n)\n*(?:hi|hello|dear|hey) [\w .]{2,30},\n.*",
            r"\A\[(?:cron|heartbeat|scheduled|system|subagent)\b[^\]\n]{0,120}\].*",
        ]
    ),
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_QUOTED = re.compile(
    r"(?<!\d)\"[^\"]{0,2000}\"|(?<!\S)\"\w[^\"]*\Z|「[^」]{0,2000}」|\[[^\]\n]{0,500}\]"
    r"|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){0,500}'(?!\w)"
)
_CLOCK = r"\d{1,2}:\d\d|\d{4}-\d\d-\d\d"
_TIME = re.compile(rf"\s*(?:\[[^\]\n]{{0,30}}(?:{_CLOCK})[^\]\n]{{0,30}}\]|(?:(?:{_CLOCK})[\d:.TZ+ ]{{0,16}})[-|:] )")
_NAME = re.compile(
    r"^[ \t]*(?:\[(?P<bracketed>[^\]\n:(]{1,30})(?:\([^)\n]{0,30}\))?\]"
    rf"|(?P<bare>[A-Z][a-z]{{1,15}}(?: [A-Z][a-z]{{1,15}})?|[{HAN}]{{2,3}})):",
    re.MULTILINE,
)


class Voice(NamedTuple):
    """A message with only its speaker's own words left, and the speaker's name if the text opens with one."""

    text: str
    """With space in place of code, wrapping and the words of others. Every character keeps its offset."""
    quoted: tuple[Span, ...]
    """These stay in the text, since a title in quotation marks is part of the speaker's own sentence."""
    speaker: str

    def part(self, span: Span) -> "Voice":
        shifted = (Span(one.start - span.start, one.end - span.start) for one in self.quoted)
        return Voice(span.of(self.text), tuple(shifted), self.speaker)

    def is_quoted(self, span: Span) -> bool:
        """Whether a span begins within a quotation, or is little else."""
        return any(
            one.start < span.start < one.end - 1 or (one.start == span.start and span.end <= one.end + 1)
            for one in self.quoted
        )


@recent
def voice_of(text: str) -> Voice:
    """Blank out what is not the speaker's own, such as code, quoted mail and pasted chats, and find the quotations."""
    not_own = [Span(*found.span()) for found in _NOT_OWN.finditer(narrow(text))]
    own = _blanked(text, not_own)
    if stamp := _TIME.match(narrow(own)):
        own = _blanked(own, [Span(*stamp.span())])
    own, speaker = _without_names(own)
    quoted = [Span(*found.span()) for found in _QUOTED.finditer(narrow(own))]
    is_decoration = len(quoted) == 1 and quoted[0].of(own) == own.strip() and own.strip()[0] != "["
    joined = unwrapped(own.replace("\r", " "))
    return Voice(joined, () if is_decoration else tuple(quoted), speaker)


def _without_names(text: str) -> tuple[str, str]:
    """Blank out speakers' labels, and return the text and its speaker.

    One name before the text is its speaker's. Lines under several names are a pasted chat, and go whole.
    """
    found = [
        one for one in _NAME.finditer(narrow(text)) if one["bracketed"] or any(map(is_a_name, one["bare"].split()))
    ]
    names = {(one["bracketed"] or one["bare"]).strip() for one in found}
    if not found:
        return text, ""
    if len(names) == 1 and not text[: found[0].start()].strip():
        return _blanked(text, [Span(*one.span()) for one in found]), names.pop()
    ended = text + "\n"
    return _blanked(text, [Span(one.start(), ended.index("\n", one.end())) for one in found]), ""


def _blanked(text: str, spans: list[Span]) -> str:
    """Replace the spans with space of the same length. A sentence ends where something was left out."""
    pieces, done, first = [], 0, len(text) - len(text.lstrip())
    for start, end in spans:
        pieces += [text[done:start], ("\n" if start > first else "").ljust(end - start)]
        done = end
    return "".join([*pieces, text[done:]])
