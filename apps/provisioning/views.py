"""What firmware, BMCs and agents download while a node boots."""

import asyncio
import re
from collections.abc import AsyncIterator
from ipaddress import ip_address, ip_network
from pathlib import Path

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.core.access import bearer_token
from apps.core.models import Site
from apps.nodes.lifecycle import RENTED, State
from apps.nodes.models import Node
from apps.provisioning import links
from apps.provisioning.models import Boot, Image, ServiceImage, StoredFile

CHUNK_BYTES = 2**20


@require_safe
@never_cache
def script(request: HttpRequest, mac: str) -> HttpResponse:
    """The service image goes only to a node whose present step has just switched it on for that."""
    digits = re.sub("[^0-9a-f]", "", mac.lower())
    mac = ":".join(re.findall("..", digits))
    nodes = Node.objects.filter(macs__contains=[mac])
    # Some makers give every server's link to its BMC the same address.
    if len(nodes) != 1 or not _is_on_a_boot_network(request):
        raise Http404
    node = nodes[0]
    awaited = node.boots.running().filter(operation_id=node.operation_id, checked_in_at=None)
    if boot := awaited.of_service_image().first():
        arguments = f"gpufleet.url={links.node_url()} gpufleet.token={boot.token}"
        command = f"chain {links.service_image_url()} {arguments}"
    elif (
        node.state in RENTED or (node.state == State.DEPLOYING and awaited) or node.data_hold_until
    ):
        command = "exit"
    else:
        # Its disks may hold what the last tenant left, which must not run.
        command = "poweroff || shell"
    return HttpResponse(f"#!ipxe\n{command}\n", content_type="text/plain")


def _is_on_a_boot_network(request: HttpRequest) -> bool:
    """A MAC address is no secret, and the script holds a token."""
    subnets = [ip_network(subnet) for subnet in Site.load().boot_networks]
    try:
        return not subnets or any(ip_address(request.META["REMOTE_ADDR"]) in net for net in subnets)
    except ValueError:
        return False


@require_safe
def service_image(request: HttpRequest) -> StreamingHttpResponse:
    return _download(ServiceImage.objects.last())


@require_safe
def tenant_image(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    token = bearer_token(request.headers.get("Authorization", ""))
    is_service_agent = Boot.objects.of_service_image().with_token(token)
    return _download(Image.objects.filter(pk=pk).first() if is_service_agent else None)


@require_safe
def firmware(request: HttpRequest, ticket: str, name: str) -> StreamingHttpResponse:
    return _download(links.build_with_ticket(ticket))


def _download(stored: StoredFile | None) -> StreamingHttpResponse:
    if stored is None or not stored.path.is_file():
        raise Http404
    headers = {"Content-Length": stored.path.stat().st_size, "ETag": f'"{stored.sha256}"'}
    return StreamingHttpResponse(_chunks(stored.path), "application/octet-stream", headers=headers)


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a synchronous iterator whole before sending any of it."""
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
