"""Refuses an oversize request at once. Django would take all of it to disk before looking."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from apps.core.problems import CONTENT_TYPE, problem

USUAL_BYTES = 128 * 2**20
FIRMWARE_BYTES = 2**30 + 8 * 2**20
TAKE_FIRMWARE = ("/api/v1/builds/", "/admin/rollouts/upload/")
TAKE_IMAGES = ("/admin/provisioning/",)

Channel = Callable[..., Awaitable[Any]]


def limit_bodies(application: Channel) -> Channel:
    async def limited(scope: dict[str, Any], receive: Channel, send: Channel) -> None:
        if scope["path"].startswith(TAKE_IMAGES):
            await application(scope, receive, send)
            return
        limit = FIRMWARE_BYTES if scope["path"].startswith(TAKE_FIRMWARE) else USUAL_BYTES
        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            await _refuse(send, limit)
            return
        received = 0

        async def counting() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
            await _refuse(send, limit)
            return {"type": "http.disconnect"}

        await application(scope, counting, send)

    return limited


async def _refuse(send: Channel, limit: int) -> None:
    document = problem(413, "too_large", f"The body is larger than {limit // 2**20} MiB.")
    headers = [(b"content-type", CONTENT_TYPE.encode()), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(document).encode()})
