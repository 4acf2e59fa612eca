"""Telling the sentences that ask from those that state."""

from layers.language.cues import cue, plain
from layers.language.recent import recent


@recent
def is_question(sentence: str) -> bool:
    """Whether a sentence is a question, with or without its question mark."""
    folded = plain(sentence)
    if "?" in folded[-6:] and not any(char.isalnum() for char in folded.rpartition("?")[2]):
        return True
    if folded.endswith((".", "!")):
        return False
    return bool(cue("questions", "opening").at(folded)) or cue("questions", "anywhere").is_in(folded)


def is_request(sentence: str) -> bool:
    """Whether a sentence is a question put as an order: "Tell me about the trip"."""
    return cue("questions", "request").at(plain(sentence)) is not None


def only_asks(sentence: str) -> bool:
    """Whether a sentence asks for something and tells nothing on the way, as "Since I'm vegan, what's good?" does."""
    return (is_question(sentence) or is_request(sentence)) and not cue("questions", "aside").is_in(plain(sentence))


def only_orders(sentence: str) -> bool:
    """Whether a sentence sets a task and tells nothing on the way: "Write a poem about rain"."""
    folded = plain(sentence)
    return cue("questions", "task").at(folded) is not None and not cue("questions", "aside").is_in(folded)
