from celery import shared_task

from apps.core.ticks import Tick
from apps.tenants import webhooks


@shared_task(name=Tick.SEND_WEBHOOKS.value)
def send_webhooks() -> None:
    webhooks.send_webhooks()
