"""Takes a node out of service without taking it from under its tenant."""

from datetime import datetime

from apps.nodes.actions import REBOOT_UNFINISHED, is_bound_for_rma
from apps.nodes.lifecycle import Event
from apps.provisioning import actions
from apps.provisioning.steps.booting import power_off
from apps.provisioning.steps.deploy import power_cycle
from apps.provisioning.steps.networks import leave_tenant_network
from apps.provisioning.work import Wait, Work


def drain(work: Work) -> Event:
    if work.node.grace_until is None:
        work.patience = None
        raise Wait("the tenant to get a replacement")
    _wait_until(work, work.node.grace_until, "the tenant's grace period")
    switch_off(work)
    return Event.FAULT if work.node.repair_at else Event.DONE


def isolate(work: Work) -> Event | None:
    """Switches the node off, after its data hold, and then sends it on if it needs no operator."""
    work.patience = None
    node = work.node
    if node.data_hold_until:
        if work.noted(REBOOT_UNFINISHED) and work.clock.now < node.data_hold_until:
            power_cycle(work)
            work.note(REBOOT_UNFINISHED, False)
        _wait_until(work, node.data_hold_until, "the data hold")
    switch_off(work)
    if node.repair_at is None:
        return None
    _wait_until(work, node.repair_at, "the pause before its repair")
    return Event.ERASE if is_bound_for_rma(node) else Event.REPAIR


def _wait_until(work: Work, until: datetime, period: str) -> None:
    if work.clock.now < until:
        work.patience = None
        raise Wait(f"{period} to end", until=until)
    work.note(f"{period}: over")


def switch_off(work: Work) -> None:
    if work.node.system_path or work.node.serial:
        power_off(work, "withdrawal")
    actions.end_boots(work.node)
    leave_tenant_network(work)
