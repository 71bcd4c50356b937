from celery import shared_task

from apps.core.coalescing import one_at_a_time
from apps.core.ticks import Tick
from apps.reservations import reconciler


@shared_task(name=Tick.RECONCILE.value)
@one_at_a_time
def reconcile() -> None:
    reconciler.reconcile_all()
