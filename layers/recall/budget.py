"""Fitting ranked items into a token budget: each layer is sure of its share, and may use what the others leave."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Bundle(Generic[Key]):
    """Items that load together or not at all, with the tokens of each."""

    layer: str
    items: Mapping[Key, int]
    standing: bool = False
    """It is taken first while the room for such bundles lasts, and otherwise last."""


@dataclass
class Packing(Generic[Key]):
    loaded: set[Key] = field(default_factory=set)
    used: Counter[str] = field(default_factory=Counter)
    shares: dict[str, int] = field(default_factory=dict)
    """What each layer was sure of, with the standing bundles that were taken first."""

    def add(self, bundle: Bundle[Key], room: int) -> None:
        cost = sum(tokens for key, tokens in bundle.items.items() if key not in self.loaded)
        if cost <= room:
            self.loaded.update(bundle.items)
            self.used[bundle.layer] += cost


def shares(total: int, proportions: Mapping[str, int]) -> dict[str, int]:
    whole = sum(proportions.values()) or 1
    return {layer: max(total, 0) * part // whole for layer, part in proportions.items()}


def pack(
    bundles: Sequence[Bundle[Key]], *, total: int, proportions: Mapping[str, int], standing_room: int = 0
) -> Packing[Key]:
    """Take bundles in their order: standing ones within `standing_room`, then the others, then whatever still fits.

    The layers share what the first step leaves. Each may spend whatever no other would fill within its own share.
    """
    standing, others = [one for one in bundles if one.standing], [one for one in bundles if not one.standing]
    first: Packing[Key] = Packing()
    for bundle in standing:
        first.add(bundle, min(standing_room, total) - first.used.total())
    rest = total - first.used.total()
    share = shares(rest, proportions)
    within_shares, packing = Packing(set(first.loaded)), Packing(set(first.loaded))
    for bundle in others:
        within_shares.add(bundle, share[bundle.layer] - within_shares.used[bundle.layer])
    for bundle in others:
        held = within_shares.used - packing.used
        packing.add(bundle, rest - packing.used.total() - (held.total() - held[bundle.layer]))
    for bundle in [*others, *standing]:
        packing.add(bundle, rest - packing.used.total())
    sure_of = {layer: tokens + first.used[layer] for layer, tokens in share.items()}
    return Packing(packing.loaded, packing.used + first.used, sure_of)
