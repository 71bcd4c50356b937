import asyncio

import pytest

from gpufleet import body_limit


def status_of(path, *, declared=0, chunks=()):
    pieces, sent = [{"type": "http.request", "body": each} for each in chunks], []

    async def receive():
        return pieces.pop(0)

    async def send(message):
        sent.append(message)

    async def application(scope, receive, send):
        while pieces:
            if (await receive())["type"] == "http.disconnect":
                return
        await send({"status": 200})

    scope = {"path": path, "headers": [(b"content-length", b"%d" % declared)]}
    asyncio.run(body_limit.limit_bodies(application)(scope, receive, send))
    return sent[0]["status"]


@pytest.mark.parametrize(
    ("path", "declared", "status"),
    [
        ("/api/v1/builds/", 2**30, 200),
        ("/api/v1/builds/", 2 * 2**30, 413),
        ("/api/v1/reservations/", 2**30, 413),
    ],
)
def test_only_firmware_may_be_a_gibibyte(path, declared, status):
    assert status_of(path, declared=declared) == status


def test_a_body_of_no_stated_length_is_cut_off_at_the_limit(monkeypatch):
    monkeypatch.setattr(body_limit, "USUAL_BYTES", 5)
    assert status_of("/", chunks=[b"abc", b"de"]) == 200
    assert status_of("/", chunks=[b"abc", b"def"]) == 413
