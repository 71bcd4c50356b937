from celery import shared_task

from apps.core.ticks import Tick
from apps.rollouts.reconciler import reconcile_all

shared_task(name=Tick.ROLL_OUT.value)(reconcile_all)
