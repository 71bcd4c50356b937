"""The diary as it would be with some changes, and what would then be left."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from apps.reservations.planning import seating
from apps.reservations.planning.hall import Diary, Hall, Shape, Stay, Supply
from apps.reservations.planning.spans import Load, Span


@dataclass(frozen=True)
class Plan:
    hall: Hall
    diary: Diary
    changes: Mapping[Hashable, Stay | None] = field(default_factory=dict)
    """By the key of a stay. None takes it out."""

    def with_stays(self, *stays: Stay) -> Self:
        return replace(self, changes={**self.changes, **{stay.key: stay for stay in stays}})

    def without(self, *stays: Stay) -> Self:
        return replace(self, changes={**self.changes, **dict.fromkeys(stay.key for stay in stays)})

    def during(self, span: Span) -> dict[int, list[Stay]]:
        """By pod."""
        stays = defaultdict(list)
        for stay in self._changed(self.diary.during(span)):
            if stay.span.overlaps(span):
                stays[stay.pod].append(stay)
        return stays

    def of_pod(self, pod: int) -> list[Stay]:
        return [stay for stay in self._changed(self.diary.of_pod(pod)) if stay.pod == pod]

    def _changed(self, stays: Iterable[Stay]) -> Iterable[Stay]:
        if not self.changes:
            return stays
        kept = [stay for stay in stays if stay.key not in self.changes]
        return kept + [stay for stay in self.changes.values() if stay]

    def rooms(self, span: Span) -> dict[int, int]:
        """How many more nodes each pod could give throughout the span, if no other gave any."""
        stays = self.during(span)
        rooms = {
            number: len(pod.racks) - self.hall.spares_per_pod - load_of(stays[number]).peak(span)
            for number, pod in self.hall.pods.items()
        }
        for supply in self.hall.supplies:
            watts = supply.spare_watts - self._draw(supply, stays).peak(span)
            for pod in supply.reach:
                extra = self.hall.pods[pod].extra_watts
                rooms[pod] = min(rooms[pod], math.floor(watts / extra) if extra else rooms[pod])
        return rooms

    def has_nodes_for(self, pod: int, span: Span, count: int) -> bool:
        """With its spares."""
        return load_of(self.during(span)[pod]).peak(span) + count <= len(self.hall.pods[pod].racks)

    def _draw(self, supply: Supply, stays: Mapping[int, list[Stay]]) -> Load:
        """With the spares at full load. Any of a pod's nodes may be the ones that it serves."""
        draws: list[tuple[Span, int]] = []
        for number, reach in supply.reach.items():
            pod = self.hall.pods[number]
            spares = min(self.hall.spares_per_pod, len(pod.racks))
            booked = Load(
                (each.span, each.size + each.on_held_nodes)
                for each in stays[number]
                if not each.is_absence
            )
            draws += [
                (span, min(count + spares, reach) * pod.extra_watts)
                for span, count in booked.steps()
            ]
        return Load(draws)

    def seat(self, stay: Stay, *, may_move: bool = True) -> Self | None:
        """Finds the nodes that the stay wants, or clears the way for a fixed one."""
        racks = self.hall.pods[stay.pod].racks
        rest = self.without(stay)
        taken = {node for each in rest.during(stay.span)[stay.pod] for node in each.nodes}
        if not taken.intersection(stay.nodes):
            rack = racks[stay.nodes[0]] if stay.nodes and stay.shape == Shape.RACK else stay.rack
            free = [n for n in racks.keys() - taken - set(stay.nodes) if rack in (None, racks[n])]
            more = seating.pick(free, stay.wanting, racks, one_rack=stay.shape == Shape.RACK)
            if len(more) == stay.wanting:
                return self.with_stays(stay._replace(nodes=stay.nodes + more, wanting=0))
        seated = seating.reseat(racks, rest.of_pod(stay.pod), stay) if may_move else None
        return self.with_stays(*seated) if seated else None


def load_of(stays: Iterable[Stay]) -> Load:
    return Load((stay.span, stay.size) for stay in stays)
