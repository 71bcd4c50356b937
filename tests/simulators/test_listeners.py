import socket
from contextlib import ExitStack
from pathlib import Path

REQUEST = b"GET /healthz HTTP/1.1\r\n\r\n"


def read_answers(connection, count):
    received = b""
    while received.count(b'{"hosts": 1}') < count:
        chunk = connection.recv(4096)
        assert chunk, "the hall hung up"
        received += chunk


def test_open_connections_hold_no_threads_and_requests_sent_together_are_all_answered(hall):
    hall.start()
    with ExitStack() as stack:
        for _ in range(100):
            connection = socket.create_connection(("127.0.0.1", hall.port), timeout=20)
            stack.enter_context(connection).sendall(REQUEST)
            read_answers(connection, 1)
        assert len(list(Path(f"/proc/{hall.process.pid}/task").iterdir())) < 50
        connection.sendall(REQUEST * 3)
        read_answers(connection, 3)
