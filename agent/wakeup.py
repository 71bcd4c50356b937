"""Python handles a signal only in the main thread, and only once that thread is awake.

The kernel may hand the signal to another thread, so a main thread asleep in select would never
hear of it. Waking on a timer instead would cost an idle process CPU.
"""

import selectors
import signal
import socket
from functools import partial


def on_signals(selector: selectors.BaseSelector) -> None:
    """From the main thread, once. The key's data is the function to call when it is ready."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    selector.register(reader, selectors.EVENT_READ, partial(reader.recv, 1))
