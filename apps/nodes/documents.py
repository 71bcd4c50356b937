"""Nodes as the API shows them, in one query. A test holds this to what `NodeSerializer` gives."""

from collections.abc import Sequence
from typing import Any

from apps.core import sql
from apps.nodes.models import health_of

GPU, HOLD = ("index", "model", "serial", "firmware"), ("owner", "reason", "placed_at")


def _parts(table: str, fields: Sequence[str], order: str) -> str:
    row = ", ".join(f"part.{field}" for field in fields)
    return f"ARRAY(SELECT ROW({row}) FROM {table} part WHERE node_id = node.id ORDER BY {order})"


FIELDS = (
    *("name", "pod", "rack", "row", "unit", "profile"),
    *("state", "state_since", "waiting_for", "cause", "data_hold_until", "holds"),
    *("health", "unheard", "needs_retest", "needs_reflash", "holds_tenant_data"),
    *("manufacturer", "model", "serial", "address", "boot_mac", "network"),
    *("tpm", "firmware", "gpus", "ports"),
)
SOURCES = {
    "pod": "pod.name",
    "rack": "rack.name",
    "row": "rack.row",
    "profile": "profile.name",
    "address": "host(node.address)",
    "holds": _parts("nodes_hold", HOLD, order="id"),
    "gpus": _parts("nodes_gpu", GPU, order="index"),
    "health": "node.needs_retest OR node.repair_at IS NOT NULL",
}
QUERY = f"""
    SELECT {", ".join(SOURCES.get(field, f"node.{field}") for field in FIELDS)}
    FROM nodes_node node
    JOIN nodes_rack rack ON rack.id = node.rack_id JOIN nodes_pod pod ON pod.id = rack.pod_id
    LEFT JOIN nodes_profile profile ON profile.id = node.profile_id
"""


def named(name: str) -> dict[str, Any] | None:
    rows = sql.prepared(f"{QUERY} WHERE node.name = %s", [name])
    return _document(rows[0]) if rows else None


def all_named(names: Sequence[str]) -> list[dict[str, Any]]:
    rows = sql.prepared(f"{QUERY} WHERE node.name = ANY(%s) ORDER BY node.name", [names])
    return [_document(row) for row in rows]


def _document(row: Sequence[Any]) -> dict[str, Any]:
    node = dict(zip(FIELDS, row, strict=True))
    for key, fields in (("gpus", GPU), ("holds", HOLD)):
        node[key] = [dict(zip(fields, part, strict=True)) for part in node[key]]
    owners = [hold["owner"] for hold in node["holds"]]
    node["health"] = health_of(node["state"], owners, node["unheard"], is_ailing=node["health"])
    return node
