"""Finds what failed nodes have in common, beyond what chance would give them."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

FEWEST_MEMBERS = 3
CHANCE = 0.01
"""That nodes failing at random would be shown as sharing any cause at all."""


@dataclass(frozen=True)
class Cause:
    trait: str
    members: frozenset[str]


def explain(failed: Collection[str], traits: Mapping[str, Collection[str]]) -> list[Cause]:
    """The least likely coincidence first. `traits` has every node of the fleet."""
    causes: list[Cause] = []
    fleet, left = dict(traits), set(failed) & set(traits)
    while len(left) >= FEWEST_MEMBERS:
        in_fleet = Counter(trait for each in fleet.values() for trait in each)
        in_failed = Counter(trait for node in left for trait in fleet[node])
        chances = [
            (_chance(hits, len(left), in_fleet[trait], len(fleet)), trait)
            for trait, hits in in_failed.items()
            if hits >= FEWEST_MEMBERS
        ]
        chance, trait = min(chances, default=(1.0, ""))
        if chance * len(in_fleet) > CHANCE or not trait:
            break
        causes.append(Cause(trait, frozenset(node for node in left if trait in fleet[node])))
        fleet = {node: each for node, each in fleet.items() if trait not in each}
        left &= set(fleet)
    return causes


def _chance(hits: int, drawn: int, marked: int, total: int) -> float:
    """Of at least so many hits, drawing without putting back."""
    ways = sum(
        math.comb(marked, count) * math.comb(total - marked, drawn - count)
        for count in range(hits, min(drawn, marked) + 1)
    )
    return ways / math.comb(total, drawn)
