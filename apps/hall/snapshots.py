"""What the control room shows, as whole snapshots: one for the hall and one for each pod.

Measurements are rounded, so that a pod in which nothing happens is not sent again.
"""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import F

from apps.core import clock
from apps.energy.models import Reading
from apps.facility import readings
from apps.nodes.models import Node, Rack
from apps.remediation.models import Breaker
from apps.reservations.models import Assignment

Message = dict[str, Any]

WATTS_STEP = 200
SHOWN_FIELDS = (
    *("name", "rack", "unit", "state", "waiting_for", "cause", "firmware"),
    *("needs_retest", "repair_at", "unheard"),
)


def take() -> dict[str, str]:
    """Messages ready to send, by a key that stays the same from one snapshot to the next."""
    return {key: encode(message) for key, message in messages().items()}


def messages() -> dict[str, Message]:
    fleet, latch = clock.read(), Breaker.load()
    pods = _nodes_by_pod(fleet.now)
    hall = {
        "type": "hall",
        "pods": sorted(pods),
        "now": fleet.now,
        "speed": fleet.speed,
        "demo": settings.DEMO,
        "breaker": {"tripped": latch.tripped_at is not None, "reason": latch.reason},
        "rows": _rows(),
    }
    return {"hall": hall} | {
        f"pod {name}": {"type": "pod", "pod": name, "nodes": nodes} for name, nodes in pods.items()
    }


def encode(message: Message) -> str:
    return json.dumps(message, cls=DjangoJSONEncoder, separators=(",", ":"))


def _nodes_by_pod(now: datetime) -> dict[str, list[Message]]:
    rented = Assignment.objects.current().exclude(handover=None)
    tenants = dict(rented.values_list("node", "reservation__tenant__name"))
    watts = _watts(now)
    racks = Rack.objects.select_related("pod").in_bulk()
    nodes = Node.objects.only(*SHOWN_FIELDS).prefetch_related("holds")
    pods = defaultdict(list)
    # A rack that an import made since the line above is left to the next snapshot.
    for node in nodes.filter(rack__in=racks).order_by(F("unit").desc(nulls_last=True), "name"):
        rack = racks[node.rack_id]
        pods[rack.pod.name].append(
            {
                "name": node.name,
                "rack": rack.name,
                "row": rack.row or None,
                "unit": node.unit,
                "state": node.state,
                "health": node.health,
                "held": bool(node.holds.all()),
                "tenant": tenants.get(node.pk),
                "waiting_for": node.waiting_for,
                "cause": node.cause,
                "firmware": node.firmware.get("bios"),
                "watts": watts.get(node.pk),
            }
        )
    return pods


def _watts(now: datetime) -> dict[int, int]:
    latest = Reading.objects.latest_of_each_node().values_list("node", "watts", "at", "reach")
    return {
        node_id: round(watts / WATTS_STEP) * WATTS_STEP
        for node_id, watts, at, reach in latest
        if now - at <= reach
    }


def _rows() -> list[Message]:
    return [
        {
            "name": name,
            "it_kw": _kilowatts(row.it_watts),
            "cooling_kw": _kilowatts(row.cooling_watts),
            "inlet_celsius": None if row.inlet_celsius is None else round(row.inlet_celsius, 1),
        }
        for name, row in readings.rows().items()
    ]


def _kilowatts(watts: float | None) -> int | None:
    return None if watts is None else round(watts / 1000)
