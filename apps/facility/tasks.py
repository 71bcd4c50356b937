import threading

from celery import shared_task
from django.db import connection

from apps.core.ticks import Tick
from apps.facility.polling import poll


@shared_task(name=Tick.POLL_FACILITY.value)
def start_polling() -> None:
    """On a thread of its own: slow BMCs can fill the hardware queue, and control must not wait."""
    threading.Thread(target=_poll, name="facility", daemon=True).start()


def _poll() -> None:
    try:
        poll()
    finally:
        connection.close()
