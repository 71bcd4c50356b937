from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest

from apps.core.access import user_of
from apps.core.backoffice import ActingAdmin, ReadOnlyAdmin
from apps.energy.deferral import actions
from apps.energy.models import DeferralSettings, DeferredBurnIn


@admin.register(DeferralSettings)
class DeferralSettingsAdmin(ActingAdmin):
    list_display = ["__str__", "enabled", "longest_delay_hours"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeferralSettings]:
        DeferralSettings.load()
        return super().get_queryset(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(
        self, request: HttpRequest, obj: Any, form: ModelForm[Any], change: bool
    ) -> None:
        changes = {name: form.cleaned_data[name] for name in form.changed_data}
        actions.change_settings(changes, actor=user_of(request))


@admin.register(DeferredBurnIn)
class DeferredBurnInAdmin(ReadOnlyAdmin):
    list_display = ["node", "until", "reason"]
    fields = ["node", "until", "reason"]
    ordering = ["until"]
    actions = ["start_now"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeferredBurnIn]:
        return super().get_queryset(request).filter(pk__in=actions.deferred().values("pk"))

    @admin.action(description="Start now", permissions=["act"])
    def start_now(self, request: HttpRequest, rows: QuerySet[DeferredBurnIn]) -> None:
        actor = user_of(request)
        self.act_on_each(
            request, rows, lambda row: actions.start_now(row.node, actor=actor), "Started"
        )
