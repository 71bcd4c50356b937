from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse

from apps.core import actions, paging
from apps.core.access import user_of
from apps.core.backoffice import AuditedAdmin, ReadOnlyAdmin
from apps.core.models import AuditEntry, Notice, Page, Pager, Site, Tenant, Token, User
from apps.core.sealing import seal


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["at", "actor", "action", "subject", "details"]
    list_filter = ["subject_type"]
    search_fields = ["=subject", "=actor", "=action"]
    show_full_result_count = False


@admin.register(Site)
class SiteAdmin(AuditedAdmin):
    readonly_fields = ["network_url", "boot_networks"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Tenant)
class TenantAdmin(AuditedAdmin):
    list_display = ["name", "quota_nodes"]
    search_fields = ["name"]


@admin.register(Token)
class TokenAdmin(AuditedAdmin):
    """Deleting a token revokes it. Tokens are issued from the list of users."""

    list_display = ["__str__", "name", "read_only", "expires_at", "created_at"]
    list_filter = ["read_only"]
    list_select_related = ["user"]
    search_fields = ["name", "user__username"]
    readonly_fields = ["user", "created_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@admin.register(User)
class UserAdmin(AuditedAdmin, auth_admin.UserAdmin[User]):
    list_display = ["username", "tenant", "is_staff", "is_active"]
    fieldsets = [*(auth_admin.UserAdmin.fieldsets or ()), ("Tenant", {"fields": ["tenant"]})]
    add_fieldsets = [*(auth_admin.UserAdmin.add_fieldsets or ()), (None, {"fields": ["tenant"]})]
    actions = ["issue_tokens"]

    @admin.action(description="Issue an API token", permissions=["change"])
    def issue_tokens(self, request: HttpRequest, users: QuerySet[User]) -> TemplateResponse:
        tokens = [(user, actions.issue_token(user, actor=user_of(request))) for user in users]
        context = self.admin_site.each_context(request) | {"title": "New tokens", "tokens": tokens}
        return TemplateResponse(request, "admin/tokens_issued.html", context)


@admin.register(Notice)
class NoticeAdmin(ReadOnlyAdmin):
    list_display = ["at", "kind", "tenant", "title"]
    list_filter = ["kind"]
    list_select_related = ["tenant"]
    search_fields = ["title"]


@admin.register(Page)
class PageAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "notice", "pager", "sent_at", "attempts", "error"]
    list_select_related = ["notice", "pager"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """They go with their pager."""
        return request.user.has_perm("core.delete_pager")


class PagerForm(forms.ModelForm[Pager]):
    url = forms.CharField(
        label="Apprise URL",
        max_length=2000,
        widget=forms.PasswordInput,
        validators=[paging.check_url],
        help_text="Such as pagerduty://KEY@TOKEN. It is stored encrypted, and not shown again.",
    )

    class Meta:
        model = Pager
        fields = ["name"]


@admin.register(Pager)
class PagerAdmin(AuditedAdmin):
    form = PagerForm
    list_display = ["name", "service"]
    actions = ["send_a_test"]

    def save_model(self, request: HttpRequest, obj: Pager, form: Any, change: bool) -> None:
        url = form.cleaned_data["url"]
        obj.service, obj.sealed_url = paging.service_of(url), seal(url)
        super().save_model(request, obj, form, change)

    @admin.action(description="Send a test page", permissions=["change"])
    def send_a_test(self, request: HttpRequest, pagers: QuerySet[Pager]) -> None:
        self.act_on_each(request, pagers, paging.try_pager, "Sent")
