from django.contrib import admin

from apps.core.backoffice import AuditedAdmin, ReadOnlyAdmin
from apps.provisioning.models import BurnInResult, Image, ServiceImage


@admin.register(Image, ServiceImage)
class StoredFileAdmin(AuditedAdmin):
    list_display = ["__str__", "sha256"]
    readonly_fields = ["sha256"]


@admin.register(BurnInResult)
class BurnInResultAdmin(ReadOnlyAdmin):
    """Search by a GPU's serial number for its record, in whichever nodes it has been."""

    list_display = ["at", "node", "test", "verdict", "detail", "failed_gpu_serials"]
    list_filter = ["verdict", "test"]
    search_fields = ["node__name", "gpu_serials"]
