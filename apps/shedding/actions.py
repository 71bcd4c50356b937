from typing import Any

from django.db import transaction

from apps.core import audit
from apps.core.audit import Actor
from apps.shedding.models import Control


@transaction.atomic
def change_control(changes: dict[str, Any], *, actor: Actor) -> Control:
    control = Control.load(for_update=True)
    for name, value in changes.items():
        setattr(control, name, value)
    control.save()
    audit.record(actor, "control.changed", control, **changes)
    return control
