from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet

from apps.core import audit
from apps.core.audit import Actor
from apps.core.models import Tenant, User
from apps.core.refusals import Refusal

MAX_USERS = 1000


def make_room(tenant: Tenant, rows: QuerySet[Any], limit: int) -> None:
    """Refuses at the limit. Until the transaction ends, nobody else can add to the tenant."""
    _lock(tenant)
    if rows.count() >= limit:
        what = rows.model._meta.verbose_name_plural
        raise Refusal("too_many", f"{tenant} has reached the limit of {limit} {what}.")


@transaction.atomic
def add_user(
    tenant: Tenant, username: str, email: str = "", password: str = "", *, actor: Actor
) -> User:
    """Without a password, the user gets in by token only."""
    make_room(tenant, tenant.users.all(), MAX_USERS)
    try:
        user = User.objects.create_user(username, email, password or None, tenant=tenant)
    except IntegrityError as error:
        raise Refusal("duplicate", f"The user name {username} is taken.") from error
    audit.record(actor, "user.added", user, tenant=tenant.name)
    return user


@transaction.atomic
def change_user(user: User, changes: dict[str, Any], *, actor: User) -> User:
    if changes.get("is_active") is False and user.tenant and not actor.is_staff:
        _lock(user.tenant)
        if not user.tenant.users.filter(is_active=True).exclude(pk=user.pk).exists():
            raise Refusal("last_user", f"{user} is the last active user of {user.tenant}.")
    for name, value in changes.items():
        setattr(user, name, value)
    if "password" in changes:
        user.set_password(changes["password"] or None)
    user.save(update_fields=list(changes))
    audit.record(actor, "user.changed", user, fields=list(changes), active=changes.get("is_active"))
    return user


@transaction.atomic
def set_quota(tenant: Tenant, quota_nodes: int | None, *, actor: Actor) -> None:
    tenant.quota_nodes = quota_nodes
    tenant.save(update_fields=["quota_nodes"])
    quota = "none" if quota_nodes is None else quota_nodes
    audit.record(actor, "tenant.changed", tenant, quota_nodes=quota)


@transaction.atomic
def remove(row: Model, *, actor: Actor) -> None:
    audit.record(actor, f"{row._meta.model_name}.deleted", row)
    # Locked first, so that whatever was being added to it is there to be deleted with it.
    type(row)._default_manager.select_for_update().filter(pk=row.pk).first()
    row.delete()


def _lock(tenant: Tenant) -> None:
    Tenant.objects.select_for_update(no_key=True).get(pk=tenant.pk)
