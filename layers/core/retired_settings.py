"""Settings that the first release had and this one lacks. A policy that was stored with them opens without."""

from typing import Any

RETIRED = {
    "threshold": ("floor", "rise", "least_relevance", "margin"),
    "weights": ("domain",),
    "cards": ("most_by_domain",),
}
LONGEST_REASON = 500


def without_retired(policy: dict[str, Any]) -> dict[str, Any]:
    kept = {
        section: {name: one for name, one in values.items() if name not in RETIRED.get(section, ())}
        if isinstance(values, dict)
        else values
        for section, values in policy.items()
    }
    return {section: values for section, values in kept.items() if values != {}}


def with_retired_told(reason: str, overrides: dict[str, Any]) -> str:
    """A version's reason, followed by the values that it loses if there is room for them."""
    lost = [
        f"{section}.{name} = {overrides[section][name]}"
        for section, names in RETIRED.items()
        for name in names
        if name in overrides.get(section, {})
    ]
    told = f"{reason} (No longer settings: {', '.join(lost)})".strip()
    return told if lost and len(told) <= LONGEST_REASON else reason
