"""Which tenants have something at stake in some nodes, for an operator who is about to act."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q, QuerySet

from apps.nodes.lifecycle import WITH_TENANT
from apps.nodes.models import Node

MOST_NAMES = 12


def tenants_of(chosen: QuerySet[Node]) -> Iterator[tuple[str, str]]:
    nodes = Node.objects.filter(pk__in=chosen.values("pk"))
    stakes = defaultdict(set)
    used = nodes.filter(Q(state__in=WITH_TENANT) | Q(holds_tenant_data=True)).order_by(
        "handovers__id"
    )
    handovers = used.values_list("name", "state", "handovers__tenant__name")
    latest = {name: (state, tenant) for name, state, tenant in handovers if tenant}
    for name, (state, tenant) in latest.items():
        stakes[tenant, "is using" if state in WITH_TENANT else "has data on"].add(name)
    planned = nodes.filter(assignments__ended_at=None, assignments__handover=None)
    for name, tenant in planned.values_list("name", "assignments__reservation__tenant__name"):
        if tenant:
            stakes[tenant, "has a later booking planned on"].add(name)
    for (tenant, stake), names in stakes.items():
        more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
        yield tenant, f"{stake} {', '.join(sorted(names)[:MOST_NAMES])}{more}"
