"""Erases a node and proves it. The tenant had root, so this runs in a fresh service image."""

from datetime import timedelta
from functools import partial

from apps.attestation.evidence import EvidenceError, Reason, check_erase
from apps.attestation.inspection import inspect
from apps.attestation.models import Attestation
from apps.core.compiled import compiled
from apps.nodes.actions import is_bound_for_rma
from apps.nodes.lifecycle import Event
from apps.nodes.models import Node
from apps.provisioning import actions
from apps.provisioning.models import Boot, FirmwareOrder
from apps.provisioning.steps.booting import boot_service_image, running_service_boot
from apps.provisioning.steps.burn_in import diagnose
from apps.provisioning.steps.enrol import check_stock, pinned_disks
from apps.provisioning.work import Failed, Work

LONGEST_ERASE = timedelta(hours=12)

_references_on_trial = compiled(
    lambda node: FirmwareOrder.objects.filter(node=node).values_list("build__references", flat=True)
)


def wipe(work: Work) -> Event:
    boot = boot_service_image(work)
    result = work.run_job(boot, "erase", {"kind": "erase"}, takes_up_to=LONGEST_ERASE)
    boot.erased = result.get("disks", [])
    work.keep(partial(boot.save, update_fields=["erased"]))
    try:
        check_erase(boot.erased, pinned_disks(work.node.pk))
    except EvidenceError as error:
        raise Failed(f"The wipe failed ({error.reason}). {error}") from error
    return Event.DONE


def attest(work: Work) -> Event:
    boot = running_service_boot(work)
    if is_bound_for_rma(work.node):
        diagnose(work, boot)
    verdict = demand_attestation(work, boot, Attestation.Purpose.ERASE)
    work.keep(verdict.save)
    work.keep(partial(actions.certify_departure, verdict, actor="worker"))
    check_stock(work, boot)
    return Event.DONE


def demand_attestation(
    work: Work, boot: Boot, purpose: Attestation.Purpose, tenant_nonce: bytes = b""
) -> Attestation:
    """An unknown boot is kept from tenants just as a tampered one is, until it is reflashed."""
    node, agent = work.node, work.agent(boot)
    expected = _references_on_trial(node.pk)
    verdict = inspect(
        node,
        work.profile,
        agent,
        purpose,
        erased=boot.erased,
        tenant_nonce=tenant_nonce,
        expected=expected,
    )
    if not verdict.passed:
        work.keep(verdict.save)
        work.keep(partial(Node.objects.filter(pk=node.pk).update, needs_reflash=True))
        why = " for want of anything to compare with" if Reason(verdict.reason).is_unknown else ""
        raise Failed(f"Attestation failed{why} ({verdict.reason}). {verdict.detail}")
    return verdict
