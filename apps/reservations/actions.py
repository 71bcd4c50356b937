"""Making and closing bookings. The reconciler does everything in between."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from apps.core import audit, clock
from apps.core.audit import Actor
from apps.core.locks import lock_capacity
from apps.core.models import Tenant
from apps.core.refusals import Refusal
from apps.core.ticks import Tick, hint_at_change, nudge
from apps.nodes import actions as nodes
from apps.nodes.models import Node
from apps.provisioning.models import Image
from apps.reservations import placement, slots
from apps.reservations.calendar import Calendar
from apps.reservations.models import Assignment, Reservation
from apps.reservations.placement import Shape

State = Reservation.State


@transaction.atomic
def book(
    tenant: Tenant,
    *,
    actor: Actor,
    count: int,
    ends_at: datetime,
    image: Image,
    starts_at: datetime | None = None,
    shape: Shape = Shape.POD,
    ssh_keys: Sequence[str] = (),
    nonce: str = "",
    flexible: bool = False,
) -> Reservation:
    lock_capacity()
    calendar = Calendar.today()
    starts_at = max(starts_at or calendar.now, calendar.now)
    if ends_at <= starts_at:
        raise Refusal("too_late", "ends_at passed while the booking was being made.")
    window = calendar.window(starts_at, ends_at)
    free = calendar.free(window)
    spots = placement.place(free, count, shape, calendar.spares_per_pod)
    if spots is None:
        most = placement.most_nodes(free, shape, calendar.spares_per_pod)
        where = "the hall" if shape == Shape.ANY else f"one {shape}"
        raise Refusal(
            "no_capacity",
            f"For that time, {where} has at most {most} nodes to give, not {count}.",
            limit="nodes",
            alternatives={
                "earliest_start": calendar.earliest_start(count, shape, starts_at, ends_at),
                "most_nodes": most,
            },
        )

    reservation = Reservation.objects.create(
        tenant=tenant,
        node_count=count,
        placement=shape,
        pod_id=None if shape == Shape.ANY else spots[0].pod,
        rack_id=spots[0].rack if shape == Shape.RACK else None,
        starts_at=starts_at,
        ends_at=ends_at,
        deploys_at=window.opens,
        held_until=window.closes,
        image=image,
        ssh_keys=list(ssh_keys),
        nonce=nonce,
        flexible=flexible,
        state=State.SCHEDULED if starts_at > calendar.now else State.STARTING,
    )
    Assignment.objects.bulk_create(
        Assignment(reservation=reservation, slot=slot, node_id=spot.node, held=window.range)
        for slot, spot in enumerate(sorted(spots))
    )
    audit.record(actor, "reservation.booked", reservation, tenant=tenant.name, nodes=count)
    if window.opens <= calendar.now:
        nudge(Tick.RECONCILE)
    return reservation


@transaction.atomic
def cancel(reservation: Reservation, *, actor: Actor) -> Reservation:
    """Also ends a running booking. Its nodes are wiped."""
    reservation = lock(reservation)
    if reservation.state == State.CANCELLED:
        return reservation
    if reservation.closed_at:
        raise Refusal("closed", f"The booking has already {reservation.state}.")
    close(reservation, State.CANCELLED, actor=actor)
    return reservation


@transaction.atomic
def reboot(reservation: Reservation, node: Node, *, actor: Actor) -> None:
    # With the booking locked, the node cannot pass to another tenant before the order is given.
    reservation = Reservation.objects.select_for_update(no_key=True).get(pk=reservation.pk)
    if not reservation.assignments.current().filter(node=node).exclude(handover=None).exists():
        raise Refusal("wrong_state", f"{node} is not running in this booking.")
    nodes.reboot(node, actor=actor)


@transaction.atomic
def give_back(reservation: Reservation, node: Node, *, actor: Actor) -> None:
    """Ends the data hold on a node that has left the booking, so that it can be erased."""
    node = nodes.lock(node)
    if node.pk not in [each.node_id for each in reservation.held_assignments(clock.now())]:
        raise Refusal("wrong_state", f"{node} holds no data for this booking.")
    nodes.end_data_hold(node, actor=actor)


def lock(reservation: Reservation) -> Reservation:
    lock_capacity()
    return Reservation.objects.select_for_update(no_key=True).get(pk=reservation.pk)


def close(reservation: Reservation, state: State, *, actor: Actor, failure: str = "") -> None:
    """The caller holds the lock."""
    reservation.closed_at = now = clock.now()
    reservation.failure = failure
    slots.vacate_all(reservation, now, actor=actor)
    set_state(reservation, state, actor=actor)
    nudge(Tick.RECONCILE)


def set_state(reservation: Reservation, state: State, *, actor: Actor) -> None:
    if reservation.state != state:
        reservation.state = state
        reservation.has_run |= state == State.ACTIVE
        reservation.save()
        audit.record(actor, f"reservation.{state}", reservation, reason=reservation.failure)
        hint_at_change()
