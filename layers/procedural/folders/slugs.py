"""Folder names. The format allows the letters of any script, so a Chinese name stays readable."""

import re
from collections.abc import Iterable
from itertools import count
from unicodedata import normalize

LONGEST_SLUG = 64
# File systems count bytes, and allow 255. This leaves room for a number.
MOST_BYTES = 240


def slug_of(name: str) -> str:
    folded = normalize("NFKC", normalize("NFKC", name).casefold().lower())
    slug = "-".join(re.findall(r"[^\W_]+", re.sub("['’]", "", folded)))
    slug = normalize("NFKC", slug).encode()[:MOST_BYTES].decode(errors="ignore")
    return _cut(slug, LONGEST_SLUG) or "skill"


def unique_slugs(names: Iterable[str]) -> list[str]:
    """A repeated one is numbered from 2, and never takes another name's own slug."""
    plain = [slug_of(name) for name in names]
    taken = set(plain)
    slugs: list[str] = []
    for slug in plain:
        if slug in slugs:
            numbered = (f"{_cut(slug, LONGEST_SLUG - 1 - len(str(number)))}-{number}" for number in count(2))
            slug = next(one for one in numbered if one not in taken)
            taken.add(slug)
        slugs.append(slug)
    return slugs


def is_same_name(one: str, other: str) -> bool:
    """A skill written elsewhere may have no name but its slug."""
    return one.casefold() in (other.casefold(), slug_of(other)) or slug_of(one) == other.casefold()


def _cut(slug: str, length: int) -> str:
    return slug[:length].rstrip("-")
