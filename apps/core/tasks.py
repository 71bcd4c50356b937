from celery import shared_task

from apps.core import actions, paging
from apps.core.ticks import Tick


@shared_task(name=Tick.FORGET_IDEMPOTENCY_KEYS.value)
def forget_idempotency_keys() -> None:
    actions.forget_idempotency_keys()


@shared_task(name=Tick.SEND_PAGES.value)
def send_pages() -> None:
    paging.send_pages()
