"""Bases for admin pages. The admin's own save writes every column, so most pages are read-only."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest

from apps.core import audit
from apps.core.access import user_of
from apps.core.refusals import Refusal

Row = TypeVar("Row", bound=Model)


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyInline(ReadOnly, admin.TabularInline[Any, Any]):
    pass


class ActingAdmin(admin.ModelAdmin[Any]):
    def has_act_permission(self, request: HttpRequest) -> bool:
        """Actions that declare `permissions=["act"]` need the model's change permission."""
        return user_of(request).has_perm(f"{self.opts.app_label}.change_{self.opts.model_name}")

    def act_on_each(
        self, request: HttpRequest, rows: Iterable[Row], deed: Callable[[Row], object], done: str
    ) -> None:
        count = 0
        for row in rows:
            try:
                deed(row)
                count += 1
            except Refusal as refusal:
                self.message_user(request, f"Refused: {refusal}", messages.ERROR)
        if count:
            self.message_user(request, f"{done}: {count}.", messages.SUCCESS)


class ReadOnlyAdmin(ReadOnly, ActingAdmin):
    pass


class AuditedAdmin(ActingAdmin):
    """For plain settings, which have no lifecycle: the admin's save, and an audit entry."""

    def save_model(
        self, request: HttpRequest, obj: Any, form: ModelForm[Any], change: bool
    ) -> None:
        super().save_model(request, obj, form, change)
        deed = f"{self.opts.model_name}.{'changed' if change else 'added'}"
        audit.record(user_of(request), deed, obj, fields=form.changed_data)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        audit.record(user_of(request), f"{self.opts.model_name}.deleted", obj)
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for row in queryset:
            self.delete_model(request, row)


def button(deed: Callable[..., object], label: str) -> Callable[..., None]:
    def act(page: ActingAdmin, request: HttpRequest, rows: QuerySet[Any]) -> None:
        page.act_on_each(request, rows, partial(deed, actor=user_of(request)), label)

    act.__name__ = deed.__name__
    return admin.action(act, description=label, permissions=["act"])
