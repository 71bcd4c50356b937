from django.contrib import admin

from apps.core.backoffice import AuditedAdmin
from apps.facility.models import Row


@admin.register(Row)
class RowAdmin(AuditedAdmin):
    list_display = ["name", "cooling_kw"]
