"""Keeps a good node in each slot of a booking. The reconciler calls it, holding the locks."""

from datetime import timedelta

from django.db.models import Q

from apps.core import audit, clock
from apps.core.models import Site
from apps.nodes import actions as nodes
from apps.nodes.lifecycle import IN_ROTATION, State
from apps.nodes.models import Node, NodeQuerySet
from apps.reservations import placement, slots, swaps
from apps.reservations.calendar import Calendar, Window
from apps.reservations.models import Assignment, Reservation
from apps.reservations.placement import Spot

ACTOR = "reconciler"
MOST_FAILED_HANDOVERS = 3
FAILURE_MEMORY = timedelta(hours=1)


def replace_and_fill(
    reservation: Reservation, filled: dict[int, Assignment], calendar: Calendar, is_due: bool
) -> None:
    """A lost node leaves its slot at once. A draining or late one stays until it is replaced."""
    neighbours = [
        Spot(each.node.rack.pod_id, each.node.rack_id, each.node_id) for each in filled.values()
    ]
    for assignment in [each for each in filled.values() if _is_lost(each)]:
        _vacate(filled.pop(assignment.slot), calendar)

    empty = [slot for slot in range(reservation.node_count) if slot not in filled]
    wanting = empty + [slot for slot, each in filled.items() if _is_unwanted(each, is_due)]
    if not wanting or _handovers_keep_failing(reservation, calendar):
        return
    window = Window(max(calendar.now, reservation.deploys_at), reservation.held_until)
    # A replacement may use the pod's spares: that is what they are for.
    spots = placement.nearest(calendar.free(window, _allowed_nodes(reservation)), neighbours)
    for slot in wanting:
        if not spots:
            return
        lost = _last_used_in(reservation, slot)
        if not swaps.may_replace(lost, spots[0], spots, calendar.now):
            continue
        node = Node.objects.locked().get(pk=spots.pop(0).node)
        if is_due and not is_ready(node):
            continue
        if slot in filled:
            _vacate(filled[slot], calendar)
        filled[slot] = slots.assign(reservation, slot, node, window, actor=ACTOR, replaces=lost)


def _last_used_in(reservation: Reservation, slot: int) -> Assignment | None:
    used = reservation.assignments.filter(slot=slot, ready_at__isnull=False)
    return used.select_related("handover", "node").last()


def _handovers_keep_failing(reservation: Reservation, calendar: Calendar) -> bool:
    """Then the cause is likely not the nodes, and each further try would cost the pod another."""
    recent = reservation.assignments.filter(started_at__gt=calendar.now - FAILURE_MEMORY)
    failed = recent.filter(was_given_up=True, ready_at=None, handover__certificate=None).filter(
        Q(node__state=State.QUARANTINED) | ~Q(handover__image_failure="")
    )
    working = recent.current().filter(handover__certificate__isnull=False)
    return failed.count() >= MOST_FAILED_HANDOVERS and not working.exists()


def _vacate(assignment: Assignment, calendar: Calendar) -> None:
    node = assignment.node
    assignment.was_given_up = True
    slots.end(assignment, calendar.now)
    facts = {"slot": assignment.slot, "node": node.name, "node_state": node.state}
    audit.record(ACTOR, "reservation.slot_vacated", assignment.reservation, **facts)


def start_grace_periods(reservation: Reservation, filled: dict[int, Assignment]) -> None:
    """The tenant's time on a draining node starts to run out once its replacement is up."""
    up = [slot for slot, each in filled.items() if each.node.state == State.ALLOCATED]
    waiting = slots.nodes_with_tenant(reservation).filter(state=State.DRAINING, grace_until=None)
    for replaced in reservation.assignments.filter(node__in=waiting, slot__in=up):
        site, is_faulty = Site.load(), replaced.node.repair_at is not None
        grace = site.data_hold if is_faulty else timedelta(minutes=site.drain_grace_minutes)
        nodes.set_grace(replaced.node, clock.now() + grace, actor=ACTOR)


def _allowed_nodes(reservation: Reservation) -> NodeQuerySet:
    if reservation.rack_id:
        return Node.objects.filter(rack=reservation.rack_id)
    if reservation.pod_id:
        return Node.objects.filter(rack__pod=reservation.pod_id)
    return Node.objects.all()


def is_ready(node: Node) -> bool:
    return node.state == State.AVAILABLE and not node.holds.all()


def _is_lost(assignment: Assignment) -> bool:
    node = assignment.node
    if assignment.handover_id:
        return node.state not in slots.WITH_TENANT
    return node.state not in IN_ROTATION or bool(node.holds.all())


def _is_unwanted(assignment: Assignment, is_due: bool) -> bool:
    if assignment.handover_id:
        return assignment.node.state == State.DRAINING
    return is_due and not is_ready(assignment.node)
