"""Finds a node's boots. Every step and every call from a node asks, so these are compiled."""

from apps.core.compiled import compiled
from apps.provisioning.models import Boot, ServiceImage

by_id = compiled(lambda pk: Boot.objects.filter(pk=pk))
running_on = compiled(lambda node: Boot.objects.running().filter(node=node).order_by("pk"))
newest_service_image = compiled(lambda: ServiceImage.objects.order_by("-pk")[:1])


def service_boot_of(node: int) -> Boot | None:
    return next((boot for boot in running_on(node) if boot.handover_id is None), None)
