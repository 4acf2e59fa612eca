"""Standing instructions, which many wordings give alike: "Always use metric units", "Please give me metric units"."""

from layers.language.statements.grammar import phrase


def is_order(words: str) -> bool:
    return bool(phrase("ordering").match(words))


def read_order(words: str) -> tuple[str, int]:
    """What is asked for or forbidden, and the stance on it."""
    stance = 1
    while opening := phrase("ordering").match(words) or phrase("supplying").match(words):
        if not (rest := words[opening.end() :].lstrip(" ,")):
            break
        words, stance = rest, -stance if phrase("forbidding").search(opening[0]) else stance
    return words, stance
