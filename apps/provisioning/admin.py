from django.contrib import admin
from django.http import HttpRequest

from apps.core.backoffice import AuditedAdmin, ReadOnlyAdmin
from apps.provisioning.models import BootLoader, BurnInResult, Image, ServiceImage, StoredFile


@admin.register(Image)
class ImageAdmin(AuditedAdmin):
    list_display = ["name", "description", "login", "sha256"]
    search_fields = ["name", "description"]
    readonly_fields = ["sha256"]
    fixed_fields = ("name",)


@admin.register(BootLoader, ServiceImage)
class BootProgramAdmin(AuditedAdmin):
    list_display = ["__str__", "sha256"]
    readonly_fields = ["sha256"]

    def has_change_permission(self, request: HttpRequest, obj: StoredFile | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: StoredFile | None = None) -> bool:
        """Nodes boot the newest."""
        is_served = obj is not None and obj == self.model.objects.last()
        return not is_served and super().has_delete_permission(request, obj)


@admin.register(BurnInResult)
class BurnInResultAdmin(ReadOnlyAdmin):
    """Search by a GPU's serial number for its record, in whichever nodes it has been."""

    list_display = ["at", "node", "test", "verdict", "detail", "failed_gpu_serials"]
    list_filter = ["verdict", "test"]
    search_fields = ["node__name", "gpu_serials"]
    history_of = "node"
