from celery import shared_task

from apps.core.coalescing import one_at_a_time
from apps.core.ticks import Tick
from apps.energy.deferral.actions import replan_if_needed
from apps.energy.ledger import settle
from apps.energy.metering import read_while_due

shared_task(name=Tick.READ_METERS.value)(read_while_due)
shared_task(name=Tick.SETTLE_ENERGY.value)(one_at_a_time(settle))
shared_task(name=Tick.PLAN_DEFERRAL.value)(one_at_a_time(replan_if_needed))
