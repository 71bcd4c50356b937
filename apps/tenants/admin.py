from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.backoffice import AuditedAdmin, ReadOnlyAdmin
from apps.core.models import Delivery, Webhook
from apps.tenants import keys, webhooks
from apps.tenants.models import SshKey


class SshKeyForm(forms.ModelForm[SshKey]):
    class Meta:
        model = SshKey
        fields = ["tenant", "name", "public_key"]

    def clean_public_key(self) -> str:
        key = keys.read_key(self.cleaned_data["public_key"])
        others = SshKey.objects.filter(tenant=self.cleaned_data.get("tenant"))
        if others.exclude(pk=self.instance.pk).filter(fingerprint=key.fingerprint).exists():
            raise forms.ValidationError("The tenant has this key already.")
        self.instance.fingerprint = key.fingerprint
        return key.line


@admin.register(SshKey)
class SshKeyAdmin(AuditedAdmin):
    form = SshKeyForm
    list_display = ["fingerprint", "tenant", "name", "created_at"]
    search_fields = ["fingerprint", "tenant__name", "name"]


@admin.register(Webhook)
class WebhookAdmin(AuditedAdmin):
    """They are added through the API, which checks where they lead and shows their secret."""

    list_display = ["__str__", "url", "created_at"]
    readonly_fields = ["tenant", "url", "created_at"]
    actions = ["send_a_test"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    @admin.action(description="Send a test", permissions=["change"])
    def send_a_test(self, request: HttpRequest, chosen: QuerySet[Webhook]) -> None:
        self.act_on_each(request, chosen, webhooks.queue_test, "Queued")


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "notice", "webhook", "sent_at", "attempts", "error"]
    list_select_related = ["notice", "webhook__tenant"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """They go with their webhook."""
        return request.user.has_perm("core.delete_webhook")
