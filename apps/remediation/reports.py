"""A tenant's word that one of their nodes is bad."""

from django.db import transaction

from apps.core import clock
from apps.core.audit import Actor
from apps.core.refusals import Refusal
from apps.nodes import actions as nodes
from apps.nodes.lifecycle import State
from apps.nodes.models import Node
from apps.remediation import actions
from apps.remediation.models import Breaker, Incident
from apps.remediation.policy import Response, Sign, Source
from apps.reservations import swaps
from apps.reservations.models import Reservation


@transaction.atomic
def report_node(reservation: Reservation, node: Node, reason: str, *, actor: Actor) -> Incident:
    """The node is drained, so the tenant keeps it until there is another, and for the data hold."""
    Breaker.load(for_update=True)
    node = nodes.lock(node)
    theirs = Incident.objects.filter(handover__reservation_id=reservation.pk)
    known = theirs.open().filter(node=node).first()
    if known and known.state != Incident.State.WITHHELD:
        return known
    assignment = reservation.assignments.current().filter(node=node).exclude(handover=None).first()
    if assignment is None or node.state != State.ALLOCATED:
        raise Refusal("wrong_state", f"{node} is not running in this booking.")
    recent = theirs.filter(handover__fault=swaps.CLAIMED, opened_at__gt=clock.now() - swaps.PERIOD)
    if recent.count() >= (most := swaps.allowance(reservation)):
        raise Refusal(
            "swap_limit",
            f"This booking may swap {most} nodes an hour on your word alone, and has done so. "
            "Try later, or ask an operator.",
        )
    summary = (
        f"The tenant reports: {reason.rstrip('.')}" if reason else "The tenant reports a fault"
    )
    sign = Sign(Source.TENANT, f"tenant/{assignment.handover_id}", Response.DRAIN, summary)
    actions.report_fault(node, sign, actor=actor)
    return theirs.filter(node=node).latest("id")
