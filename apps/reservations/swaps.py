"""Keeps a tenant from using up the spares. They have root, so they can fake any fault.

A fault that the BMC confirms is never rationed, and nor is an operator's drain.
"""

import math
from datetime import datetime, timedelta

from apps.core.models import Site
from apps.nodes.lifecycle import IN_ROTATION
from apps.provisioning.models import Handover
from apps.reservations.models import Assignment, Reservation
from apps.reservations.spares import Spare

PERIOD = timedelta(hours=1)
NODES_PER_ALLOWANCE = 32
CLAIMED = Handover.Fault.CLAIMED


def allowance(reservation: Reservation) -> int:
    """Swaps in one period, on the tenant's word."""
    return Site.load().swaps_per_hour * math.ceil(reservation.node_count / NODES_PER_ALLOWANCE)


def may_replace(lost: Assignment | None, by: Spare, free: list[Spare], now: datetime) -> bool:
    if not (lost and lost.handover and lost.handover.fault == CLAIMED):
        return True
    reservation = lost.reservation
    swaps = Assignment.objects.filter(replaces__handover__fault=CLAIMED).exclude(replaces=lost)
    recent = swaps.filter(reservation=reservation).exclude(started_at__lte=now - PERIOD)
    if recent.values("replaces").distinct().count() >= allowance(reservation):
        return False
    if sum(each.pod == by.pod for each in free) > 1:
        return True
    # The last spare is kept for the neighbours until the tenant's earlier claims are tested.
    in_pod = Assignment.objects.current().filter(node__rack__pod=by.pod).exclude(handover=None)
    untested = swaps.filter(
        reservation__tenant=reservation.tenant_id,
        node__rack__pod=by.pod,
        replaces__handover__exit_certificate=None,
    ).exclude(replaces__node__state__in=IN_ROTATION)
    return not (
        untested.exists() and in_pod.exclude(handover__tenant=reservation.tenant_id).exists()
    )
