"""Moves a node between networks, only while it is off, so that no system runs in the wrong one."""

from apps.nodes.models import Node
from apps.provisioning.models import Handover
from apps.provisioning.work import Failed, Work


def leave_tenant_network(work: Work) -> None:
    if work.node.network == Node.Network.PROVISIONING:
        return
    if automation := work.network_automation():
        automation.leave(work.node)
        work.store(network=Node.Network.PROVISIONING)
    elif work.node.network == Node.Network.TENANT:
        raise Failed("It is in a tenant's network, and the site's network automation is unset.")


def join_tenant_network(work: Work, handover: Handover) -> None:
    if work.noted("network joined"):
        return
    automation, address = work.network_automation(), None
    if automation:
        # Stored first: an order that is never confirmed may still have been carried out.
        work.store(network=Node.Network.TENANT)
        booking = str(handover.reservation_id)
        address = automation.join(work.node, tenant=handover.tenant.name, reservation=booking)
    handover.is_isolated, handover.address = bool(automation), address or work.node.address
    handover.generation = work.node.generation
    handover.save(update_fields=["is_isolated", "address", "generation"])
    work.store(has_had_a_tenant=True, holds_tenant_data=True)
    work.note("network joined")
