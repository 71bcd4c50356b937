"""Threads that are used again, since starting one costs more than sampling simulated GPUs.

Unlike concurrent.futures' pool this one has no limit, shrinks, and is not waited for at exit:
its work may hang for good.
"""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

LINGER_SECONDS = 5

Work = Callable[[], None]

_lock = threading.Lock()
_idle: list[SimpleQueue[Work]] = []


def start(work: Work) -> None:
    with _lock:
        if _idle:
            _idle.pop().put(work)
            return
    inbox: SimpleQueue[Work] = SimpleQueue()
    inbox.put(work)
    threading.Thread(target=_serve, args=[inbox], name="worker", daemon=True).start()


def _serve(inbox: SimpleQueue[Work]) -> None:
    while True:
        try:
            work = inbox.get(timeout=LINGER_SECONDS)
        except Empty:
            with _lock:
                if inbox in _idle:
                    _idle.remove(inbox)
                    return
        else:
            work()
            with _lock:
                _idle.append(inbox)
