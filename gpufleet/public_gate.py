"""Refuses all but a bare GET or HEAD at once. Django would take its body to disk first."""

import json
from typing import Any

from apps.core.problems import CONTENT_TYPE, problem
from gpufleet.body_limit import Channel


def reads_only(application: Channel) -> Channel:
    async def guarded(scope: dict[str, Any], receive: Channel, send: Channel) -> None:
        headers = dict(scope["headers"])
        if scope["method"] not in ("GET", "HEAD"):
            await _refuse(send, problem(405, "method_not_allowed", "This demo is read-only."))
        elif b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)):
            await _refuse(send, problem(413, "too_large", "This demo takes no body."))
        else:
            await application(scope, receive, send)

    return guarded


async def _refuse(send: Channel, document: dict[str, Any]) -> None:
    headers = [
        (b"content-type", CONTENT_TYPE.encode()),
        (b"allow", b"GET, HEAD"),
        (b"connection", b"close"),
    ]
    await send({"type": "http.response.start", "status": document["status"], "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(document).encode()})
