"""Telling the sentences that ask from those that state."""

from layers.language.cues import cue, plain


def is_question(sentence: str) -> bool:
    """Whether a sentence is a question, with or without its question mark."""
    folded = plain(sentence)
    if "?" in folded[-6:] and not any(char.isalnum() for char in folded.rpartition("?")[2]):
        return True
    if folded.endswith((".", "!")):
        return False
    return bool(cue("questions", "opening").at(folded)) or cue("questions", "anywhere").is_in(folded)


def only_asks(sentence: str) -> bool:
    """Whether a sentence asks for something and tells nothing on the way, as "Since I'm vegan, what's good?" does."""
    folded = plain(sentence)
    asks = is_question(sentence) or cue("questions", "request").at(folded) is not None
    return asks and not cue("questions", "aside").is_in(folded)
