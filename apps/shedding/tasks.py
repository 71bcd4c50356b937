from celery import shared_task

from apps.core.ticks import Tick
from apps.shedding.applying import apply_while_due
from apps.shedding.control import tick_if_due

shared_task(name=Tick.CONTROL.value)(tick_if_due)
shared_task(name=Tick.APPLY_LIMITS.value)(apply_while_due)
