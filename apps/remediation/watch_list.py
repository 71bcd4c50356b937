"""Whose health is looked at next."""

import random
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.core.ticks import Tick, nudge
from apps.nodes.lifecycle import RENTED, State
from apps.nodes.models import Node, NodeQuerySet
from apps.remediation.models import Watch

PERIOD = timedelta(seconds=60)
ANXIOUS_PERIOD = timedelta(seconds=15)


def watched() -> NodeQuerySet:
    """Nodes that are on, and that no step is working on."""
    return Node.objects.filter(
        Q(state__in=[State.AVAILABLE, *RENTED]) | Q(data_hold_until__isnull=False)
    )


def enlist() -> None:
    """Each at a random moment of the period, so that the hall is not asked all at once."""
    now = timezone.now()
    new = watched().filter(watch=None).values_list("pk", flat=True)
    watches = [Watch(node_id=pk, due_at=now + PERIOD * random.random()) for pk in new]
    Watch.objects.bulk_create(watches, ignore_conflicts=True)


def look_soon(node_ids: Iterable[int]) -> None:
    watches = [Watch(node_id=pk, due_at=timezone.now()) for pk in sorted(node_ids)]
    Watch.objects.bulk_create(
        watches, update_conflicts=True, unique_fields=["node"], update_fields=["due_at"]
    )
    nudge(Tick.WATCH)


@transaction.atomic
def claim() -> Watch | None:
    now = timezone.now()
    due = Watch.objects.filter(due_at__lte=now, node__in=watched()).order_by("due_at")
    watch = due.select_related("node").select_for_update(skip_locked=True, of=["self"]).first()
    if watch:
        is_in_doubt = watch.misses or watch.node.unheard
        watch.due_at = now + (ANXIOUS_PERIOD if is_in_doubt else PERIOD)
        watch.save(update_fields=["due_at"])
    return watch
