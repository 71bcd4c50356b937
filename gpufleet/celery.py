"""Celery carries argument-free ticks. Postgres holds the work, so a lost message costs one tick."""

import os
from typing import Any

from celery import Celery, signals
from django.conf import settings

from apps.core import logs
from apps.core.ticks import Tick

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpufleet.settings")

PERIOD_SECONDS = {
    Tick.DISPATCH: 1,
    Tick.RECONCILE: 1,
    Tick.FOLLOW_UP: 1,
    Tick.WATCH: 2,
    Tick.ROLL_OUT: 2,
    Tick.READ_METERS: 2,
    Tick.PLAN_DEFERRAL: 2,
    Tick.POLL_FACILITY: 2,
    Tick.SETTLE_ENERGY: 10,
    Tick.UPDATE_TRACK_RECORD: 60,
    Tick.FETCH_FEEDS: 10,
    Tick.CONTROL: 5,
    Tick.DRAFT_ADVICE: 10,
    Tick.SEND_PAGES: 5,
    Tick.SEND_WEBHOOKS: 5,
    Tick.FORGET_THE_OLD: 3600,
}
CALLING_OUT = [
    Tick.WORK,
    Tick.WATCH,
    Tick.READ_METERS,
    Tick.APPLY_LIMITS,
    Tick.SEND_PAGES,
    Tick.FETCH_FEEDS,
    Tick.DRAFT_ADVICE,
    Tick.SEND_WEBHOOKS,
    Tick.FORGET_THE_OLD,
]
"""These take long or wait for other machines, so they are kept from the queue that replaces."""

app = Celery("gpufleet")
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 1, "socket_timeout": 2},
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        tick.value: {"task": tick.value, "schedule": seconds, "options": {"expires": 5 * seconds}}
        for tick, seconds in PERIOD_SECONDS.items()
    },
    task_default_queue="control",
    task_ignore_result=True,
    task_routes={tick.value: {"queue": "hardware"} for tick in CALLING_OUT},
    worker_enable_remote_control=False,
    # With a limit, the thread pool stalls for a second each time that it is reached.
    worker_prefetch_multiplier=0,
)
app.set_default()
app.autodiscover_tasks()


@signals.celeryd_init.connect
@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """A receiver on setup_logging stops Celery from replacing the LOGGING setting."""
    logs.write_json_lines()
