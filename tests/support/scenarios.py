"""Plays a scenario to a new user, and says how the outcome differs from the expected one."""

import tomllib
from datetime import UTC, datetime, timedelta

import pytest

from layers.core.models import Memory, ReviewItem

# Not strict: odds near a threshold fall on either side of it, as processors round.
MISSED = pytest.mark.xfail(reason="the models get it wrong", raises=AssertionError, strict=False)
KEYS = {"name", "say", "cards", "no_cards", "card_count", "conflicts", "happened_on", "ask", "loaded", "not_loaded"}
TURN_KEYS = {"text", "role", "name", "conversation", "days_ago", "at"}


def read_scenarios(path):
    """A misspelt key would check nothing, so it is refused. `missed` marks what the models still get wrong."""
    cases = tomllib.loads(path.read_text(encoding="utf-8"))["case"]
    for case in cases:
        unknown = case.keys() - KEYS - {"missed"}
        unknown |= {key for turn in case["say"] if isinstance(turn, dict) for key in turn} - TURN_KEYS
        if unknown:
            raise ValueError(f"{path.name}, {case['name']}: unknown keys {sorted(unknown)}")
    return cases


def faults(case, tell, ask):
    for number, turn in enumerate(case["say"]):
        turn = {"text": turn} if isinstance(turn, str) else dict(turn)
        at = datetime.now(UTC) - timedelta(days=turn.pop("days_ago", len(case["say"]) - number))
        at = datetime.fromisoformat(turn.pop("at")) if "at" in turn else at
        conversation = turn.pop("conversation", str(number))
        tell({"at": at, **turn}, conversation=conversation)
    current = Memory.objects.filter(layer="semantic", state__in=["active", "disputed"])
    cards = list(current.values_list("text", flat=True))
    conflicts = ReviewItem.objects.filter(kind="conflict", state="open").count()
    dates = {str(day) for day in Memory.objects.filter(layer="episodic").values_list("happened_on", flat=True)}
    recalled = ask(case["ask"]).memories if "ask" in case else []
    loaded = [candidate.record.text for candidate in recalled if not candidate.record.outdated]
    found = [
        *(f"no current card holds {word!r}" for word in case.get("cards", []) if not _holds(word, cards)),
        *(f"a current card holds {word!r}" for word in case.get("no_cards", []) if _holds(word, cards)),
        *(f"{word!r} was not loaded" for word in case.get("loaded", []) if not _holds(word, loaded)),
        *(f"{word!r} was loaded as current" for word in case.get("not_loaded", []) if _holds(word, loaded)),
        *([f"{len(cards)} cards"] if len(cards) != case.get("card_count", len(cards)) else []),
        *([f"{conflicts} conflicts"] if conflicts != case.get("conflicts", 0) else []),
        *([f"episodes point to {dates}"] if "happened_on" in case and case["happened_on"] not in dates else []),
    ]
    return found and [*found, f"cards: {cards}"]


def _holds(word, texts):
    return any(word.lower() in text.lower() for text in texts)
