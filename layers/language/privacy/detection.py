"""All the detectors behind two questions, and what takes the place of what they find."""

import re
from collections.abc import Collection, Iterator

from layers.language.privacy import (
    commands,
    cookies,
    formats,
    logins,
    numbers,
    passwords,
    recovery,
    seeds,
    tables,
    tokens,
)
from layers.language.privacy.findings import Finding, expression, matches_at, narrowed

PERSONAL_KINDS = ("phone", "email", "national_id", "health")
_EMAIL = re.compile(r"(?<![\w.%+*-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}", re.ASCII)
_NOT_EMAIL = re.compile(r"git@.*|.*\.(?:png|jpe?g|gif|svg|webp)")


def credentials(text: str) -> list[Finding]:
    text = narrowed(text)
    lower = text.lower()
    names = matches_at(expression("secret_stems"), lower, "secret_signs")
    pairs = dict(logins.logins(text, lower))
    return [
        *tokens.private_keys(text),
        *tokens.tokens(text, lower),
        *seeds.seed_phrases(lower),
        *recovery.recovery_secrets(text, lower),
        *formats.passwords_in_formats(text, lower),
        *commands.secrets_in_commands(text),
        *cookies.cookies(text, lower),
        *tables.secrets_in_tables(text, names),
        *filter(None, pairs.values()),
        # What follows "user / password:" is the user's name.
        *(found for found in passwords.named_secrets(text, lower, names) if found.start not in pairs),
        *passwords.passwords_named_after(text, lower),
        *(numbers.cards(text) if numbers.has_long_number(text) else ()),
    ]


def personal_data(text: str, kinds: Collection[str]) -> Iterator[Finding]:
    """Of health, only the first mention."""
    text = narrowed(text)
    if "email" in kinds and "@" in text:
        addresses = (found for found in _EMAIL.finditer(text) if not _NOT_EMAIL.fullmatch(found[0]))
        yield from (Finding(*found.span(), "email") for found in addresses)
    if ("national_id" in kinds or "phone" in kinds) and numbers.has_long_number(text):
        yield from numbers.national_ids(text) if "national_id" in kinds else ()
        yield from numbers.phones(text) if "phone" in kinds else ()
    if "health" in kinds:
        lower = text.lower()
        if found := expression("health_en", r"\b{}\b").search(lower) or expression("health_zh").search(lower):
            yield Finding(*found.span(), "health")


def mark(kind: str) -> str:
    return f"[{kind.replace('_', ' ')} removed]"


def masked(kind: str, identifier: str) -> str:
    """Enough is left for its owner to know it: 138****5678, a***@example.com."""
    if kind == "email":
        return f"{identifier[0]}***@{narrowed(identifier).rpartition('@')[2]}"
    places = [place for place, character in enumerate(identifier) if character.isalnum()]
    head = 3 if kind == "phone" and len(places) >= 11 else 0
    hidden = set(places[head : -4 if len(places) >= 9 else -2])
    return "".join("*" if place in hidden else character for place, character in enumerate(identifier))
