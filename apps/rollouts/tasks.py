from celery import shared_task

from apps.core.coalescing import one_at_a_time
from apps.core.ticks import Tick
from apps.rollouts.reconciler import reconcile_all

shared_task(name=Tick.ROLL_OUT.value)(one_at_a_time(reconcile_all))
