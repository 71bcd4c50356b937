import threading
from queue import SimpleQueue

from agent import workers
from tests.agent.stand_in import eventually


def test_work_that_hangs_holds_up_no_other_and_idle_threads_end(monkeypatch):
    monkeypatch.setattr(workers, "LINGER_SECONDS", 0.001)
    released, done = threading.Event(), SimpleQueue()
    workers.start(released.wait)
    threads = set()
    for _ in range(200):
        workers.start(lambda: done.put(threading.current_thread()))
        threads.add(done.get(timeout=20))
    released.set()
    assert len(threads) < 200
    eventually(lambda: not any(thread.is_alive() for thread in threads))
