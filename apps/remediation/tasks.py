from celery import shared_task

from apps.core.ticks import Tick
from apps.remediation.follow_up import follow_up
from apps.remediation.watch import watch_while_due

shared_task(name=Tick.FOLLOW_UP.value)(follow_up)
shared_task(name=Tick.WATCH.value)(watch_while_due)
