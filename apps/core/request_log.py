"""Gives each request an id, and each mutation and each error a line in the log."""

import logging
import re
import secrets
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils.functional import SimpleLazyObject

from apps.core import logs

logger = logging.getLogger(logs.REQUESTS)

SANE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:=-]{0,127}")
READS = ("GET", "HEAD", "OPTIONS")
LONGEST_PATH = 300

Handler = Callable[[HttpRequest], HttpResponseBase]


def middleware(respond: Handler) -> Handler:
    def logged(request: HttpRequest) -> HttpResponseBase:
        began = time.perf_counter()
        offered = request.META.get("HTTP_X_REQUEST_ID", "")
        request_id = offered if SANE_ID.fullmatch(offered) else secrets.token_hex(8)
        with logs.about(request_id=request_id):
            response = respond(request)
            if response.status_code >= 400 or request.method not in READS:
                _log(request, response.status_code, time.perf_counter() - began)
        response["X-Request-ID"] = request_id
        return response

    return logged


def _log(request: HttpRequest, status: int, seconds: float) -> None:
    """Never the query, the headers or the body: that is where secrets travel."""
    path = logs.redact(request.path[:LONGEST_PATH])
    facts = {
        "method": request.method,
        "path": path,
        "status": status,
        "milliseconds": round(seconds * 1000, 1),
        "user": _username(request),
        "client": request.META.get("REMOTE_ADDR"),
    }
    level = logging.ERROR if status >= 500 else logging.INFO
    logger.log(level, "%s %s %s", request.method, path, status, extra={"facts": facts})


def _username(request: HttpRequest) -> str | None:
    """Only if the view has looked it up already: the database may be why the request failed."""
    user = vars(request).get("user")
    if type(user) is SimpleLazyObject:
        user = vars(request).get("_cached_user")
    return getattr(user, "username", None) or None
