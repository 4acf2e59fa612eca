"""The days that a text points to, in English and Chinese."""

from layers.language.dates.finder import find_periods, mentions_time, pointed_to
from layers.language.dates.periods import Period

__all__ = ["Period", "find_periods", "mentions_time", "pointed_to"]
