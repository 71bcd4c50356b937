import os
import signal
from contextlib import suppress

import psutil


def terminate_through_another_thread(process):
    """Linux may give a process's signal to any thread, and prefers the one that is named."""
    for thread in psutil.Process(process.pid).threads():
        if thread.id != process.pid:
            with suppress(ProcessLookupError):
                return os.kill(thread.id, signal.SIGTERM)
    raise AssertionError("the process has only its main thread")


def let_children_hear_ignored_signals():
    """nohup and `&` ignore these. A child inherits that, but not a handler that does nothing."""
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
