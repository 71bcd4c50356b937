from celery import shared_task

from apps.core import paging
from apps.core.ticks import Tick


@shared_task(name=Tick.SEND_PAGES.value)
def send_pages() -> None:
    paging.send_pages()
