"""Each node's time in a booking, with all that its tenant may know of it, in one query."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from apps.core import sql

# A node is erased before its next tenant, so until then any hold on it is this booking's.
TENURES = """
    SELECT a.reservation_id, slot, was_given_up, node.name, pod.name, rack.name, pod_id, state,
        host(handover.address), certificate_id, exit_certificate_id, is_isolated,
        CASE WHEN ended_at IS NOT NULL AND exit_certificate_id IS NULL
            AND handover.generation = node.generation
        THEN coalesce(data_hold_until, grace_until) END
    FROM reservations_assignment a
    JOIN nodes_node node ON node.id = a.node_id
    JOIN nodes_rack rack ON rack.id = rack_id
    JOIN nodes_pod pod ON pod.id = pod_id
    LEFT JOIN provisioning_handover handover ON handover.id = handover_id
    WHERE a.reservation_id = ANY(%s) ORDER BY slot, a.id
"""


class Tenure(NamedTuple):
    slot: int
    was_given_up: bool
    node: str
    pod: str
    rack: str
    pod_id: int
    state: str
    address: str | None
    certificate: UUID | None
    exit_certificate: UUID | None
    is_isolated: bool | None
    kept_until: datetime | None

    def is_kept_at(self, now: datetime) -> bool:
        """It has left its slot, and the tenant can still reach it."""
        return self.kept_until is not None and now < self.kept_until


def of_each(reservation_ids: Iterable[UUID]) -> dict[UUID, list[Tenure]]:
    tenures = defaultdict(list)
    for reservation_id, *facts in sql.prepared(TENURES, [list(reservation_ids)]):
        tenures[reservation_id].append(Tenure(*facts))
    return tenures
