"""Ticks and hints make things happen sooner. They carry nothing, so losing one loses nothing."""

import logging
from enum import StrEnum
from functools import cache, partial

import redis
from celery import current_app
from django.conf import settings
from django.db import transaction
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


class Tick(StrEnum):
    DISPATCH = "provisioning.dispatch"
    WORK = "provisioning.work"
    RECONCILE = "reservations.reconcile"
    FOLLOW_UP = "remediation.follow_up"
    UPDATE_TRACK_RECORD = "remediation.update_track_record"
    ROLL_OUT = "rollouts.reconcile"
    WATCH = "remediation.watch"
    READ_METERS = "energy.read_meters"
    SETTLE_ENERGY = "energy.settle"
    PLAN_DEFERRAL = "energy.plan_deferral"
    POLL_FACILITY = "facility.poll"
    FETCH_FEEDS = "feeds.fetch"
    CONTROL = "shedding.control"
    APPLY_LIMITS = "shedding.apply_limits"
    DRAFT_ADVICE = "hall.draft_advice"
    SEND_PAGES = "core.send_pages"
    SEND_WEBHOOKS = "tenants.send_webhooks"
    FORGET_THE_OLD = "hall.forget_the_old"


def nudge(tick: Tick) -> None:
    """Sends the tick once the transaction commits, rather than leaving it to the next beat."""
    transaction.on_commit(partial(_send, tick))


def hint_at_change() -> None:
    """Tells live views to look again, once the transaction commits."""
    transaction.on_commit(_publish_hint)


HINT_CHANNEL = "gpufleet.changed"


def _send(tick: Tick) -> None:
    try:
        current_app.send_task(tick.value, expires=5, retry=False, ignore_result=True)
    except (OperationalError, redis.RedisError) as error:
        logger.warning("The tick %s was not sent: %s", tick, error)


def _publish_hint() -> None:
    try:
        redis_client(settings.REDIS_URL).publish(HINT_CHANNEL, "")
    except redis.RedisError as error:
        logger.warning("Live views were not told of a change: %s", error)


@cache
def redis_client(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, socket_connect_timeout=1, socket_timeout=1)
