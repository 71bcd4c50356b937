"""Finds a node's boots. Every step and every call from a node asks, so these are compiled."""

from django.core.signing import BadSignature, Signer

from apps.core.compiled import compiled
from apps.provisioning.models import BOOT_TOKEN_SALT, Boot, ServiceImage

by_id = compiled(lambda pk: Boot.objects.filter(pk=pk))
running = compiled(lambda pk: Boot.objects.running().filter(pk=pk).select_related("node"))
running_on = compiled(lambda node: Boot.objects.running().filter(node=node).order_by("pk"))
newest_service_image = compiled(lambda: ServiceImage.objects.order_by("-pk")[:1])


def service_boot_of(node: int) -> Boot | None:
    return next((boot for boot in running_on(node) if boot.handover_id is None), None)


def id_in(token: str) -> str | None:
    """None unless gpufleet signed the token. The boot may have ended since."""
    try:
        return Signer(salt=BOOT_TOKEN_SALT).unsign(token)
    except BadSignature:
        return None


def with_token(token: str) -> Boot | None:
    boot_id = id_in(token)
    return running.first(boot_id) if boot_id else None
