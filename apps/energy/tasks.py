from celery import shared_task

from apps.core.ticks import Tick
from apps.energy.deferral.actions import replan
from apps.energy.ledger import settle
from apps.energy.metering import read_while_due

shared_task(name=Tick.READ_METERS.value)(read_while_due)
shared_task(name=Tick.SETTLE_ENERGY.value)(settle)
shared_task(name=Tick.PLAN_DEFERRAL.value)(replan)
