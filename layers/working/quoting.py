"""Text inside the system message's blocks: as it was written, yet unable to pass for their markup."""

import re

CONTINUED = "| "
# Our own blocks' tags, and chat templates' marks such as <|im_start|>. Any other "<" may be code, and stays.
_MARKUP = re.compile(
    r"<(?=[\s/]*+(?:earlier_in_this_conversation|long_term_memory|scratchpad)|[|｜][^\s|｜]{1,40}[|｜]>)", re.IGNORECASE
)


def defused(text: str) -> str:
    return _MARKUP.sub("&lt;", text)


def quoted(heading: str, text: str) -> str:
    """Every line but the first has a bar in front, so that none can pass for another turn."""
    return f"\n{CONTINUED}".join(defused(f"{' '.join(heading.split())}: {text}").splitlines())
