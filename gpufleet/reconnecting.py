"""Has every process find Postgres and Redis again as soon as they are back.

Left alone, both libraries wait ever longer between tries, and neither has a setting for it.
"""

from typing import Any

import kombu
from celery.app.amqp import AMQP
from psycopg_pool.base import AttemptWithBackoff


class PromptConnection(kombu.Connection):
    def ensure_connection(self, *args: Any, **options: Any) -> Any:
        pauses: dict[str, Any] = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 1}
        return super().ensure_connection(*args, **pauses | options)


def retry_promptly() -> None:
    AMQP.Connection = PromptConnection  # type: ignore[misc,assignment]
    # The pool also pauses for each dead connection that it finds, and after a crash all are dead.
    AttemptWithBackoff.INITIAL_DELAY, AttemptWithBackoff.DELAY_BACKOFF = 0.25, 1
