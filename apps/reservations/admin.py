from functools import partial

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.access import user_of
from apps.core.backoffice import ReadOnlyAdmin, ReadOnlyInline
from apps.reservations import actions, maintenance
from apps.reservations.models import Assignment, MaintenanceWindow, Reservation


class AssignmentInline(ReadOnlyInline):
    model = Assignment
    fields = ["started_at", "ended_at"]


@admin.register(Reservation)
class ReservationAdmin(ReadOnlyAdmin):
    list_display = ["id", "tenant", "state", "node_count", "pod", "starts_at", "ends_at"]
    list_filter = ["state", "tenant", "pod"]
    list_select_related = ["tenant", "pod"]
    search_fields = ["id", "tenant__name", "assignments__node__name"]
    ordering = ["-created_at"]
    inlines = [AssignmentInline]
    actions = ["cancel"]

    @admin.action(description="Cancel, and wipe the nodes", permissions=["act"])
    def cancel(self, request: HttpRequest, reservations: QuerySet[Reservation]) -> None:
        cancel = partial(actions.cancel, actor=user_of(request))
        self.act_on_each(request, reservations, cancel, "Cancelled")


@admin.register(MaintenanceWindow)
class MaintenanceWindowAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "reason", "starts_at", "ends_at", "cancelled_at"]
    search_fields = ["reason", "nodes__name"]
    actions = ["cancel"]

    @admin.action(description="Cancel, or end now", permissions=["act"])
    def cancel(self, request: HttpRequest, windows: QuerySet[MaintenanceWindow]) -> None:
        cancel = partial(maintenance.cancel, actor=user_of(request))
        self.act_on_each(request, windows, cancel, "Cancelled")
