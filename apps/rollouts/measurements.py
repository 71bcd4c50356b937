"""What a build measured, where that is not what came with it."""

from apps.attestation import enrolment
from apps.attestation.models import Attestation
from apps.core.refusals import Refusal
from apps.nodes.lifecycle import State
from apps.rollouts.models import Target


def unexpected(target: Target) -> Attestation | None:
    if target.state != Target.State.FAILED or target.node.state != State.QUARANTINED:
        return None
    last = target.node.attestations.last()
    return last if last and not last.passed and target.is_reached else None


def differences(target: Target) -> list[str]:
    """Nothing, if the evidence is forged or stale, for that cannot be approved."""
    attestation = unexpected(target)
    try:
        return enrolment.propose(attestation).differences if attestation else []
    except Refusal:
        return []
