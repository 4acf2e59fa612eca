"""The readers' messages are in English, unless the program that uses them lends them a translator."""

from collections.abc import Callable

_translate: Callable[[str], str] = str


def gettext(message: str) -> str:
    return _translate(message)


def translate_with(translate: Callable[[str], str]) -> None:
    global _translate
    _translate = translate
