"""The addresses at which hardware fetches files from gpufleet."""

from datetime import timedelta

from django.conf import settings
from django.core.signing import BadSignature, TimestampSigner
from django.urls import reverse

from apps.provisioning.models import FirmwareBuild, Image

TICKET_LIFE = timedelta(hours=4)


def node_url() -> str:
    """How hosts reach gpufleet. BMCs are on another network, and use the same URL as people."""
    return settings.NODE_URL or settings.PUBLIC_URL


def service_image_url() -> str:
    return node_url() + reverse("service-image")


def image_url(image: Image) -> str:
    return node_url() + reverse("tenant-image", args=[image.pk])


def firmware_url(build: FirmwareBuild) -> str:
    """A BMC sends no token, so the address itself is the permission."""
    ticket = _tickets().sign(str(build.pk))
    return settings.PUBLIC_URL + reverse("firmware", args=[ticket, build.path.name])


def build_with_ticket(ticket: str) -> FirmwareBuild | None:
    try:
        return FirmwareBuild.objects.filter(pk=_tickets().unsign(ticket, TICKET_LIFE)).first()
    except BadSignature:
        return None


def _tickets() -> TimestampSigner:
    return TimestampSigner(salt="gpufleet.firmware", sep=".")
