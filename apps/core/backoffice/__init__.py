"""What the admin's pages are made of."""

from apps.core.backoffice.bases import (
    ActingAdmin,
    AuditedAdmin,
    ReadOnlyAdmin,
    ReadOnlyInline,
    SettingsAdmin,
    WithItsParts,
)
from apps.core.backoffice.buttons import button, grave_button, noting_reason
from apps.core.backoffice.form_pages import FleetTime, FormPageAdmin

__all__ = [
    "ActingAdmin",
    "AuditedAdmin",
    "FleetTime",
    "FormPageAdmin",
    "ReadOnlyAdmin",
    "ReadOnlyInline",
    "SettingsAdmin",
    "WithItsParts",
    "button",
    "grave_button",
    "noting_reason",
]
