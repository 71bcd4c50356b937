from celery import shared_task

from apps.core.ticks import Tick
from apps.feeds.live import fetch_due

shared_task(name=Tick.FETCH_FEEDS.value)(fetch_due)
