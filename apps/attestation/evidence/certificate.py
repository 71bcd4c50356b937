"""Issuing certificates. Each raises EvidenceError rather than sign what `verify` would reject."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from apps.attestation.evidence import caveats
from apps.attestation.evidence.checklist import check_evidence
from apps.attestation.evidence.content import (
    Certificate,
    Handover,
    HostAccess,
    Inspection,
    NodeFacts,
)
from apps.attestation.evidence.errors import EvidenceError
from apps.attestation.evidence.signing import SigningKey

__all__ = ["Inspection", "NodeFacts", "SigningKey", "exit_certificate", "handover_certificate"]


def handover_certificate(
    key: SigningKey,
    *,
    id: str,
    issuer: str,
    issued_at: datetime,
    reservation: str,
    node: NodeFacts,
    erase: Inspection,
    handover: Inspection,
    burn_in: dict[str, Any],
    network_isolated: bool,
    host_access_to_bmc: str,
) -> str:
    """A compact JWS for the tenant who arrives."""
    facts = Handover(handover, burn_in, network_isolated, HostAccess.parse(host_access_to_bmc))
    return _sign(key, Certificate(id, issuer, issued_at, reservation, node, erase, facts))


def exit_certificate(
    key: SigningKey,
    *,
    id: str,
    issuer: str,
    issued_at: datetime,
    reservation: str,
    node: NodeFacts,
    erase: Inspection,
) -> str:
    """A compact JWS for the tenant who leaves."""
    return _sign(key, Certificate(id, issuer, issued_at, reservation, node, erase, handover=None))


def _sign(key: SigningKey, draft: Certificate) -> str:
    certificate = replace(
        draft,
        simulated=draft.has_simulated_evidence,
        not_checked=tuple(caveats.not_checked(draft)),
    )
    for check in check_evidence(certificate):
        if check.reason is not None:
            raise EvidenceError(check.reason, check.detail)
    return key.sign(certificate.to_json())
