"""Hands the hall's history of faults and repairs down to reservations."""

from datetime import timedelta

from django.db.models import Count, DateTimeField, F, Min, Sum, Value
from django.db.models.functions import Coalesce

from apps.core import clock
from apps.provisioning.models import BurnInResult
from apps.remediation.models import Incident
from apps.reservations.models import TrackRecord

DAY = timedelta(days=1)


def update() -> None:
    now = clock.now()
    joined = BurnInResult.objects.values_list("node").annotate(Min("at"))
    back_at = Coalesce("closed_at", Value(now), output_field=DateTimeField())
    outages = Incident.objects.filter(is_strike=True).aggregate(
        faults=Count("id"), repairs=Count("closed_at"), out=Sum(back_at - F("opened_at"))
    )
    record = {
        "node_days": sum((now - since) / DAY for _, since in joined),
        "days_out": (outages.pop("out") or timedelta(0)) / DAY,
    }
    TrackRecord.objects.update_or_create(id=1, defaults=record | outages)
