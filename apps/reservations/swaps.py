"""Keeps a tenant from using up the spares. They have root, so they can fake any fault.

A fault that the BMC confirms is never rationed, and nor is an operator's drain.
"""

import math
from collections.abc import Collection
from datetime import datetime, timedelta

from psycopg.types.range import Range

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


def may_replace(lost: Assignment, by: Spare, free: list[Spare], now: datetime) -> bool:
    if not (lost.handover and lost.handover.fault == CLAIMED):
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


def record_withheld(reservation: Reservation, lost: Collection[Assignment], now: datetime) -> None:
    """Swaps are withheld for these from now on, and no longer for the booking's others."""
    for each in {*lost, *reservation.assignments.filter(swap_withheld__isnull=False)}:
        spells = each.swap_withheld or []
        since = spells[-1].lower if spells and spells[-1].upper_inf else None
        if each in lost and not since:
            each.swap_withheld = [*spells, Range(now, None)]
        elif since and each not in lost:
            each.swap_withheld = [*spells[:-1], Range(since, max(since, now))]
        else:
            continue
        each.save(update_fields=["swap_withheld"])
