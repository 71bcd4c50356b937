"""Power and boot. It is always off, check, on: a warm restart hangs some servers."""

from apps.nodes.redfish import BootTarget, Power
from apps.provisioning import actions, boots
from apps.provisioning.models import Boot
from apps.provisioning.steps.networks import leave_tenant_network
from apps.provisioning.work import Failed, Wait, WaitForAgent, Work


def boot_service_image(work: Work, name: str = "service image") -> Boot:
    """Cold-boots the service image, once for each name in a step, and waits for its agent."""
    boot_id = work.id_for(name)
    if not work.noted(f"{name}: on"):
        if not boots.newest_service_image():
            raise Failed("There is no service image to boot. Add one, then repair the node.")
        power_off(work, name)
        leave_tenant_network(work)
        # Only now is there a token to be had, so whatever ran before cannot have fetched it.
        actions.begin_service_boot(work.node, boot_id)
        power_on(work, name, BootTarget.NETWORK)
    boot = boots.by_id.first(boot_id)
    if boot is None or boot.checked_in_at is None:
        raise WaitForAgent("the service image's agent to check in")
    return boot


def running_service_boot(work: Work) -> Boot:
    boot = boots.service_boot_of(work.node.pk)
    if boot is None or boot.checked_in_at is None:
        raise Failed("The service image is no longer running.")
    return boot


def power_off(work: Work, name: str) -> None:
    if work.noted(f"{name}: off"):
        return
    power = work.system.power()
    if power == Power.ON:
        work.system.power_off()
        power = work.system.power()
    if power != Power.OFF:
        raise Wait("the power to go off")
    work.note(f"{name}: off")


def power_on(work: Work, name: str, target: BootTarget, *, may_be_on: bool = False) -> None:
    if work.noted(f"{name}: on"):
        return
    power = work.system.power()
    if power == Power.CHANGING:
        raise Wait("the BMC to say whether the power is on")
    if power == Power.OFF:
        work.system.boot_once(target)
        work.note(f"{name}: switching on")
        work.system.power_on()
    elif not (may_be_on or work.noted(f"{name}: switching on")):
        raise Failed(
            "It came on by itself while it should have been off, and may have run anything."
        )
    work.note(f"{name}: on")
