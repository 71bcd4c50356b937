"""Refuses an inventory that would take a node out of the pod where the fabric put it.

The inventory's import is in a lower layer and cannot call this, so it listens for the audit entry
that the import writes inside its transaction.
"""

from typing import Any

from django.db.models import F

from apps.core.models import AuditEntry
from apps.core.tables import BadTable, Flaw
from apps.fabric.models import Cabling


def refuse_move_against_fabric(instance: AuditEntry, **signal: Any) -> None:
    if instance.action != "node.updated" or "rack" not in instance.details.get("columns", ()):
        return
    cabling = Cabling.objects.filter(node__name=instance.subject)
    if stray := cabling.exclude(pod=F("node__rack__pod")).first():
        advice = (
            f"The imported fabric puts it in {stray.pod}. Give each node the pod and rack that "
            "it has now, or import a newer fabric, or delete the node's cabling in the admin."
        )
        raise BadTable([Flaw(f"node {stray.node}", "pod", advice)])
