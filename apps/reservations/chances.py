"""The chance of an immediate replacement, for the bookings of one answer."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Count

from apps.nodes.lifecycle import State
from apps.nodes.models import Node
from apps.reservations.models import Reservation, TrackRecord
from apps.reservations.planning.odds import History, chance_of_a_spare


class Odds:
    def __init__(self, spares_per_pod: int) -> None:
        self._spares = spares_per_pod
        record = TrackRecord.objects.values_list("node_days", "faults", "repairs", "days_out")
        self._history = History(*record.first() or ())
        self._in_pod, self._in_rack = Counter[int](), Counter[int]()
        installed = Node.objects.exclude(state=State.RACKED).order_by()
        for pod, rack, count in installed.values_list("rack__pod", "rack").annotate(Count("id")):
            self._in_pod[pod] += count
            self._in_rack[rack] = count

    def of(self, reservation: Reservation, nodes: Sequence[Node]) -> float:
        """A rack booking can use only spares in its own rack, and none are kept there."""
        spares = self._spares
        pools = [self._in_pod[node.rack.pod_id] for node in nodes]
        if rack := reservation.rack_id:
            pools = [self._in_rack[rack]]
            spares = min(spares, self._in_rack[rack] - reservation.node_count)
        by_size = {n: chance_of_a_spare(self._history, nodes=n, spares=spares) for n in set(pools)}
        return round(sum(map(by_size.__getitem__, pools)) / max(len(pools), 1), 3)
