"""What Prometheus should scrape, in the form of its HTTP service discovery."""

from typing import Any
from urllib.parse import urlsplit

from django.db.models import Q

from apps.nodes.direct_http import http_url
from apps.nodes.lifecycle import RENTED
from apps.nodes.models import Node
from apps.provisioning.models import Boot, BootQuerySet

STOCK_EXPORTER_PORT = 9400
LARGE_HALL_NODES = 512
IN_A_LARGE_HALL = {"__scrape_interval__": "6s"}
"""Half the work of every 3 s, and an alert still replaces a node within 10 s."""


def running_boots() -> BootQuerySet:
    """A node that is booting has none of these, so its silence alarms nobody."""
    without_agent = Q(handover__image__runs_agent=False, node__state__in=RENTED)
    return Boot.objects.running().filter(Q(checked_in_at__isnull=False) | without_agent)


def groups() -> list[dict[str, Any]]:
    pace = IN_A_LARGE_HALL if Node.objects.count() > LARGE_HALL_NODES else {}
    boots = (
        running_boots()
        .order_by("node__name")
        .values_list(
            *("id", "agent_url", "handover__address", "node__name"),
            *("node__rack__pod__name", "node__rack__name", "node__profile__gpus"),
        )
    )
    return [
        {
            "targets": [urlsplit(url or http_url(str(tenant_address), STOCK_EXPORTER_PORT)).netloc],
            "labels": {
                "node": node,
                "pod": pod,
                "rack": rack,
                "boot": str(boot),
                "rented": "true" if tenant_address else "false",
                "gpus": str(gpus or 0),
                **pace,
            },
        }
        for boot, url, tenant_address, node, pod, rack, gpus in boots
        if url or tenant_address
    ]
