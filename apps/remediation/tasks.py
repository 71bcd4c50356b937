from celery import shared_task

from apps.core.coalescing import one_at_a_time
from apps.core.ticks import Tick
from apps.remediation import track_record
from apps.remediation.follow_up import follow_up
from apps.remediation.watch import watch_while_due

shared_task(name=Tick.FOLLOW_UP.value)(one_at_a_time(follow_up))
shared_task(name=Tick.WATCH.value)(watch_while_due)
shared_task(name=Tick.UPDATE_TRACK_RECORD.value)(track_record.update)
