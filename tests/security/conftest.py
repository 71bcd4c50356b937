import socket
from urllib.parse import urlsplit

import pytest

from tests.security.estate import Estate


@pytest.fixture
def estate(db, settings):
    settings.MONITORING_TOKEN = "the-monitoring-token"
    return Estate()


@pytest.fixture
def cut_off(db, settings, monkeypatch):
    """No name resolves, and Python connects to the tests' own Redis alone."""
    redis = urlsplit(settings.REDIS_URL)
    own, attempts = (redis.hostname, redis.port), []
    look_up = socket.getaddrinfo

    def getaddrinfo(host, port, *args, **kwargs):
        if (host, port) != own:
            raise socket.gaierror(socket.EAI_NONAME, "The tests resolve no names.")
        return look_up(host, port, *args, **kwargs)

    def no_name(*_):
        raise socket.gaierror(socket.EAI_NONAME, "The tests resolve no names.")

    def fenced(method):
        def call(self, *args):
            if args[-1][:2] != own:
                attempts.append(args[-1])
                raise ConnectionRefusedError
            return method(self, *args)

        return call

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        monkeypatch.setattr(socket, name, no_name)
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, fenced(getattr(socket.socket, name)))
    yield
    assert attempts == []
