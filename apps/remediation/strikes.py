"""Repeat offenders: a server or a GPU that keeps failing goes back to its maker."""

from datetime import timedelta

from django.db.models import QuerySet

from apps.nodes import actions as nodes
from apps.nodes.models import Hold, Node
from apps.provisioning.models import Handover
from apps.remediation.models import Incident

STRIKES = 3
MEMORY = timedelta(days=30)


def count(incident: Incident, node: Node) -> None:
    """At the third strike the node is marked, and is then erased rather than repaired."""
    if incident.is_strike:
        return
    incident.is_strike = True
    incident.save(update_fields=["is_strike"])
    recent = Incident.objects.filter(is_strike=True, opened_at__gt=incident.opened_at - MEMORY)
    offenders = {"The server": recent.filter(node=node, generation=node.generation)}
    if incident.gpu_serial:
        offenders[f"GPU {incident.gpu_serial}"] = recent.filter(gpu_serial=incident.gpu_serial)
    for offender, its_incidents in offenders.items():
        if (strikes := _credible(its_incidents)) >= STRIKES:
            reason = f"{offender} has failed {strikes} times in {MEMORY.days} days."
            nodes.hold(node, actor="remediation", owner=Hold.RMA, reason=reason)
            return


def _credible(incidents: QuerySet[Incident]) -> int:
    """One tenant's word counts once, or they could send any node away."""
    rows = incidents.values_list("id", "tenant", "handover__fault")
    claimed = Handover.Fault.CLAIMED
    return len({f"tenant {tenant}" if fault == claimed else pk for pk, tenant, fault in rows})
