"""Whose draw is read next."""

import random
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from apps.core import clock
from apps.energy.models import Meter
from apps.nodes.lifecycle import WORKING, State
from apps.nodes.models import Node, NodeQuerySet
from apps.reservations.models import Assignment

PERIOD = timedelta(seconds=60)
OUTSIDE_THE_FLEET = [State.RACKED, State.RMA]
BMC_IS_UNSETTLED = [State.DISCOVERING, State.FIRMWARE]


def readable() -> NodeQuerySet:
    return Node.objects.exclude(state__in=OUTSIDE_THE_FLEET + BMC_IS_UNSETTLED).exclude(
        system_path=""
    )


def enlist() -> None:
    """Each at a random moment of the period, so that the hall is not asked all at once."""
    now = timezone.now()
    new = readable().filter(meter=None).order_by("pk").values_list("pk", flat=True)
    meters = [Meter(node_id=pk, due_at=now + PERIOD * random.random()) for pk in new]
    Meter.objects.bulk_create(meters, ignore_conflicts=True)


def hasten_those_that_changed_hands() -> None:
    """A reading from the other side of a handover says little about this side."""
    serving = Assignment.objects.current().filter(
        handover__isnull=False, ready_at__isnull=False, reservation__starts_at__lte=clock.now()
    )
    noticed = Meter.objects.exclude(assignment=None)
    left = noticed.filter(assignment__ended_at__isnull=False).values_list("node", flat=True)
    came = serving.exclude(Exists(noticed.filter(assignment=OuterRef("pk")))).values_list(
        "node", "pk"
    )
    changed = dict.fromkeys(left) | dict(came)
    Meter.objects.bulk_create(
        [
            Meter(node_id=pk, assignment_id=changed[pk], due_at=timezone.now())
            for pk in sorted(changed)
        ],
        update_conflicts=True,
        unique_fields=["node"],
        update_fields=["assignment", "due_at"],
    )


def hasten_those_in_burn_in() -> None:
    """Each test changes the draw, and on a fast clock all of them fit between two readings."""
    is_burning_in = Q(node__state=State.BURNIN, node__profile__burn_in_minutes__gt=0)
    followed = Meter.objects.filter(is_burning_in | Q(burn_in_progress_at__isnull=False))
    further = followed.exclude(burn_in_progress_at=F("node__progress_at"))
    for pk, state, progress_at in further.values_list("pk", "node__state", "node__progress_at"):
        seen = progress_at if state in WORKING else None
        Meter.objects.filter(pk=pk).update(due_at=timezone.now(), burn_in_progress_at=seen)


@transaction.atomic
def claim(*, is_silent: bool) -> Meter | None:
    """It counts as silent from now until its BMC answers."""
    now = timezone.now()
    # A step that is running may be logging in, and the BMC has few sessions to give.
    idle = readable().exclude(lease_until__gt=now)
    due = Meter.objects.filter(due_at__lte=now, is_silent=is_silent, node__in=idle)
    free = due.select_related("node").select_for_update(skip_locked=True, of=["self"])
    if meter := free.order_by("due_at").first():
        meter.due_at, meter.is_silent = now + PERIOD, True
        meter.save(update_fields=["due_at", "is_silent"])
    return meter
