import os
from typing import Any

import requests

TIMEOUT_SECONDS = (5, 60)


def http_url(address: str, port: int) -> str:
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def send(method: str, url: str, body: dict[str, Any] | None, token: str) -> requests.Response:
    """One request to something in the hall: through no proxy, and following no redirect."""
    with requests.Session() as session:
        session.trust_env = False
        return session.request(
            method,
            url,
            json=body,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            verify=os.environ.get("REQUESTS_CA_BUNDLE") or True,
        )
