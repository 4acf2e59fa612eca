"""The sentence of a card whose value an app wrote by key."""

from layers.language.cues import has_chinese
from layers.semantic.models import BY_KEY, Card


def sentence_for(attribute: str, key: str, value: str, *, many: bool) -> str:
    name = key if has_chinese(key) else attribute
    if has_chinese(name):
        return f"{name}：{value}" if many else f"我的{name}是{value}。"
    return f"{name[0].upper()}{name[1:]}: {value}" if many else f"My {name} is {value.removesuffix('.')}."


def value_in(text: str, card: Card) -> str | None:
    """The value in a new text for a card that was written by key, if it is worded as such cards are."""
    for many in (True, False):
        opening, _, closing = sentence_for(card.attribute, card.details[BY_KEY], "\0", many=many).partition("\0")
        if text[: len(opening)].lower() == opening.lower():
            return text[len(opening) :].removesuffix(closing).strip()
    return None
