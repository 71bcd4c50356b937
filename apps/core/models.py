import hashlib
import uuid
from datetime import datetime, timedelta
from typing import Self

import pgtrigger
from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.core.serializers.json import DjangoJSONEncoder
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from apps.core.subnets import check_subnet


class Tenant(models.Model):
    name = models.SlugField(unique=True)
    quota_nodes = models.PositiveIntegerField(
        "quota", null=True, blank=True, help_text="The most nodes booked at once. Blank: no limit."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class User(AbstractUser):
    """An operator (staff), or one of a tenant's people. Never both."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, blank=True, related_name="users")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="operator_or_tenant",
                condition=models.Q(tenant=None) | models.Q(is_staff=False, is_superuser=False),
                violation_error_message="A tenant's user cannot also be an operator.",
            )
        ]


class Token(models.Model):
    """An API token. Only its digest is kept; 256 random bits need no slow hash."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    name = models.CharField(max_length=100, blank=True, help_text="What it is for.")
    read_only = models.BooleanField(default=False, help_text="It can change nothing.")
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Wall time. Blank: never.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"token {self.pk} of {self.user}"

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()


class Singleton(models.Model):
    id = models.SmallIntegerField(primary_key=True, default=1, editable=False)

    class Meta:
        abstract = True
        constraints = [models.CheckConstraint(name="one_%(class)s", condition=models.Q(id=1))]

    @classmethod
    def load(cls, *, for_update: bool = False) -> Self:
        rows = cls._default_manager
        return (rows.select_for_update() if for_update else rows).get_or_create(id=1)[0]


class Site(Singleton):
    power_cap_kw = models.FloatField(
        "power cap, kW",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(10**7)],
        help_text="The most that all servers together may draw. Blank: no limit.",
    )
    spares_per_pod = models.PositiveSmallIntegerField(
        default=2,
        validators=[MaxValueValidator(1000)],
        help_text="Healthy nodes that bookings leave free, to replace those that fail.",
    )
    turnaround_minutes = models.PositiveSmallIntegerField(
        default=60,
        validators=[MaxValueValidator(7 * 24 * 60)],
        help_text="Kept between two bookings of a node: half to wipe it, half to deploy it.",
    )
    data_hold_hours = models.PositiveSmallIntegerField(
        default=24,
        validators=[MaxValueValidator(365 * 24)],
        help_text="How long a node that fails under a tenant stays on, with its disks untouched.",
    )
    drain_grace_minutes = models.PositiveSmallIntegerField(
        default=30,
        validators=[MaxValueValidator(7 * 24 * 60)],
        help_text="How long a tenant keeps a draining node once it has a replacement.",
    )
    swaps_per_hour = models.PositiveSmallIntegerField(
        default=4,
        validators=[MaxValueValidator(10_000)],
        help_text="Replacements that a booking gets in an hour, for each 32 of its nodes, on the "
        "tenant's word alone.",
    )
    own_networks = ArrayField(
        models.TextField(validators=[check_subnet]),
        default=list,
        blank=True,
        help_text="The site's public subnets, which tenants' webhooks are kept from.",
    )
    webhook_networks = ArrayField(
        models.TextField(validators=[check_subnet]),
        default=list,
        blank=True,
        help_text="Subnets that tenants' webhooks may reach though they are private or the site's.",
    )
    network_url = models.URLField(
        "network automation",
        max_length=500,
        blank=True,
        editable=False,
        help_text="What moves nodes between networks. Without it, tenants are not kept apart.",
    )
    boot_networks = ArrayField(
        models.TextField(),
        default=list,
        editable=False,
        help_text="The subnets that may fetch a boot script. With none, any address may.",
    )
    sealed_network_token = models.TextField(blank=True, editable=False)

    class Meta(Singleton.Meta):
        verbose_name = verbose_name_plural = "site settings"

    def __str__(self) -> str:
        return "site settings"

    @property
    def turnaround(self) -> timedelta:
        return timedelta(minutes=self.turnaround_minutes)

    @property
    def data_hold(self) -> timedelta:
        return timedelta(hours=self.data_hold_hours)


class Clock(Singleton):
    """Defines fleet time. With equal anchors and speed 1, as outside the demo, it is wall time."""

    wall_anchor = models.DateTimeField(default=datetime.fromisoformat("2000-01-01T00:00Z"))
    fleet_anchor = models.DateTimeField(default=datetime.fromisoformat("2000-01-01T00:00Z"))
    speed = models.FloatField(default=1)

    def __str__(self) -> str:
        return "fleet clock"

    def at(self, wall: datetime) -> datetime:
        return self.fleet_anchor + max(wall - self.wall_anchor, timedelta(0)) * self.speed

    @property
    def now(self) -> datetime:
        return self.at(timezone.now())


class AuditEntry(models.Model):
    """One deed, written in the transaction that did it. The database refuses to change it."""

    at = models.DateTimeField("fleet time")
    wall_at = models.DateTimeField("wall time", default=timezone.now)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=50)
    subject_type = models.CharField(max_length=50)
    subject = models.CharField(max_length=200)
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    class Meta:
        verbose_name_plural = "audit log"
        indexes = [models.Index(fields=["subject_type", "subject", "id"], name="audit_by_subject")]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete),
            pgtrigger.Trigger(
                name="never_emptied",
                when=pgtrigger.Before,
                operation=pgtrigger.Truncate,
                level=pgtrigger.Statement,
                func="RAISE EXCEPTION 'The audit log cannot be emptied';",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"


class IdempotencyKey(models.Model):
    """The first answer to a request that carried an Idempotency-Key."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField(default=0)
    answer = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="one_answer_per_key", fields=["user", "key"])]

    def __str__(self) -> str:
        return self.key


class Notice(models.Model):
    """Something that people should know: a tenant, or without one the operators, who are paged."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, related_name="notices")
    at = models.DateTimeField()
    kind = models.CharField(max_length=50)
    title = models.TextField()
    body = models.TextField(blank=True)
    facts = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    once = models.CharField(max_length=64, unique=True, editable=False)

    def __str__(self) -> str:
        return self.title


class Pager(models.Model):
    """Where operators are paged. Its Apprise URL holds credentials, so it is stored encrypted."""

    name = models.CharField(max_length=100, unique=True)
    service = models.CharField(max_length=100, editable=False)
    sealed_url = models.TextField(editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Outgoing(models.Model):
    """A notice on its way to one place. It is written with the deed, and sent after it."""

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField("next try", default=timezone.now, null=True, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True


class Page(Outgoing):
    pager = models.ForeignKey(Pager, models.CASCADE, related_name="pages")

    def __str__(self) -> str:
        return f"page {self.pk} to {self.pager}"


class Webhook(models.Model):
    """Where a tenant's notices are posted."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="webhooks")
    url = models.CharField("URL", max_length=2000)
    sealed_secret = models.TextField(editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_turn_at = models.DateTimeField(null=True, editable=False)
    busy_until = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return f"webhook {self.pk} of {self.tenant}"


class Delivery(Outgoing):
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    message_id = models.UUIDField(default=uuid.uuid4, editable=False)

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"delivery {self.pk} to {self.webhook}"
