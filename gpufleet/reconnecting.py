"""Has every process find Postgres and Redis again as soon as they are back.

Left alone, both libraries wait ever longer between tries, and neither has a setting for it.
"""

import select
from typing import Any

import kombu
from celery.app.amqp import AMQP
from psycopg import Connection
from psycopg_pool import ConnectionPool
from psycopg_pool.base import AttemptWithBackoff


class PromptConnection(kombu.Connection):
    def ensure_connection(self, *args: Any, **options: Any) -> Any:
        pauses: dict[str, Any] = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 1}
        return super().ensure_connection(*args, **pauses | options)


_ask_the_server = ConnectionPool.check_connection


def _check_connection(connection: Connection[Any]) -> None:
    """A connection that Postgres has ended has something to read, so a silent one is not asked."""
    waiting = select.poll()
    waiting.register(connection.fileno(), select.POLLIN)
    if waiting.poll(0):
        _ask_the_server(connection)


def retry_promptly() -> None:
    ConnectionPool.check_connection = staticmethod(_check_connection)  # type: ignore[method-assign,assignment]
    AMQP.Connection = PromptConnection
    # The pool also pauses for each dead connection that it finds, and after a crash all are dead.
    AttemptWithBackoff.INITIAL_DELAY, AttemptWithBackoff.DELAY_BACKOFF = 0.25, 1
