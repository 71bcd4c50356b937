from apps.core.models.heartbeats import Heartbeat
from apps.core.models.messages import Delivery, Notice, Outgoing, Page, Pager, Webhook
from apps.core.models.people import Tenant, Token, User
from apps.core.models.records import AuditEntry, IdempotencyKey
from apps.core.models.site import Clock, Singleton, Site

__all__ = [
    "AuditEntry",
    "Clock",
    "Delivery",
    "Heartbeat",
    "IdempotencyKey",
    "Notice",
    "Outgoing",
    "Page",
    "Pager",
    "Singleton",
    "Site",
    "Tenant",
    "Token",
    "User",
    "Webhook",
]
