"""A tick carries nothing, so any number that come while it runs are worth one more run."""

import threading
from collections.abc import Callable
from functools import wraps


def one_at_a_time(tick: Callable[[], None]) -> Callable[[], None]:
    """A caller that finds it running in this process leaves word and frees its thread."""
    wanted, running = threading.Event(), threading.Lock()

    @wraps(tick)
    def run() -> None:
        wanted.set()
        while wanted.is_set() and running.acquire(blocking=False):
            try:
                wanted.clear()
                tick()
            finally:
                running.release()

    return run
