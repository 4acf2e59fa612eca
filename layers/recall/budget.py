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
    """It is taken before any layer's share is set aside."""


@dataclass
class Packing(Generic[Key]):
    loaded: set[Key] = field(default_factory=set)
    used: Counter[str] = field(default_factory=Counter)

    def add(self, bundle: Bundle[Key], room: int) -> None:
        cost = sum(tokens for key, tokens in bundle.items.items() if key not in self.loaded)
        if cost <= room:
            self.loaded.update(bundle.items)
            self.used[bundle.layer] += cost


def shares(total: int, proportions: Mapping[str, int]) -> dict[str, int]:
    whole = sum(proportions.values()) or 1
    return {layer: max(total, 0) * part // whole for layer, part in proportions.items()}


def pack(bundles: Sequence[Bundle[Key]], *, total: int, proportions: Mapping[str, int]) -> Packing[Key]:
    """Take bundles in their order. A layer may spend whatever no other layer would fill within its own share."""
    share = shares(total, proportions)
    within_shares: Packing[Key] = Packing()
    packing: Packing[Key] = Packing()
    for bundle in (bundle for bundle in bundles if bundle.standing):
        for each in (within_shares, packing):
            each.add(bundle, total - each.used.total())
    for bundle in bundles:
        within_shares.add(bundle, share[bundle.layer] - within_shares.used[bundle.layer])
    for bundle in bundles:
        held = within_shares.used - packing.used
        packing.add(bundle, total - packing.used.total() - (held.total() - held[bundle.layer]))
    for bundle in bundles:
        packing.add(bundle, total - packing.used.total())
    return packing
