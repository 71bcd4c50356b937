"""One request to something in the hall: through no proxy, and following no redirect."""

import json
import os
from pathlib import Path
from typing import Any

import certifi
import urllib3

TIMEOUT = urllib3.Timeout(connect=5, read=60)


class NoAnswer(Exception):
    """Its text is empty, unless TLS was at fault."""


def http_url(address: str, port: int) -> str:
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def send(
    method: str, url: str, document: dict[str, Any] | None, token: str
) -> urllib3.BaseHTTPResponse:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    body = None if document is None else json.dumps(document).encode()
    if body:
        headers["Content-Type"] = "application/json"
    try:
        where = urllib3.util.parse_url(url)
        with _pool(where) as pool:
            return pool.urlopen(
                method, where.request_uri, body, headers, retries=False, redirect=False
            )
    except urllib3.exceptions.HTTPError as error:
        raise NoAnswer(error if isinstance(error, urllib3.exceptions.SSLError) else "") from error


def excerpt(response: urllib3.BaseHTTPResponse) -> str:
    return repr(response.data[:200].decode(errors="replace"))


def _pool(where: urllib3.util.Url) -> urllib3.HTTPConnectionPool:
    host = where.host or ""
    if where.scheme == "http":
        return urllib3.HTTPConnectionPool(host, where.port, TIMEOUT)
    roots = os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()
    if Path(roots).is_dir():
        return urllib3.HTTPSConnectionPool(host, where.port, TIMEOUT, ca_cert_dir=roots)
    return urllib3.HTTPSConnectionPool(host, where.port, TIMEOUT, ca_certs=roots)
