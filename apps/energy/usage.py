"""What bookings used, and are owed, in a period."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from math import fsum
from typing import Any, Self

from django.db.models import F, Max, OuterRef, QuerySet, Subquery, Sum

from apps.core.models import Site
from apps.energy import history
from apps.energy.draw import Draw, Steady
from apps.energy.intervals import EVER, Interval
from apps.energy.models import Entry, Ledger
from apps.energy.uptime import Uptime
from apps.nodes.models import Node, Profile
from apps.reservations.models import Reservation


@dataclass(frozen=True)
class Figures:
    booked_gpu_hours: float
    delivered_gpu_hours: float
    downtime_credit_gpu_hours: float
    uncredited_downtime_gpu_hours: float
    energy_kwh: float
    estimated_energy_kwh: float

    @property
    def credit_gpu_hours(self) -> float:
        """Of every kind."""
        return self.downtime_credit_gpu_hours

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return cls(*(fsum(getattr(each, field.name) for each in parts) for field in fields(cls)))


@dataclass(frozen=True)
class Usage:
    reservation: Reservation
    figures: Figures


def usage_of(reservations: QuerySet[Reservation], period: Interval) -> list[Usage]:
    """The period must not reach into the future."""
    bookings = list(_with_settled_energy(reservations.select_related("tenant"), period))
    draws = Draw.of_each(Node.objects.filter(pk__in=reservations.values("assignments__node")))
    usual_gpus = Profile.objects.aggregate(most=Max("gpus"))["most"] or 0
    swaps_claims = Site.load().swaps_per_hour > 0
    usages = []
    for booking, uptime in zip(bookings, history.uptimes(bookings), strict=True):
        hours = uptime.gpu_hours(period, usual_gpus=usual_gpus, site_swaps_claims=swaps_claims)
        settled = Interval(booking.ledger_opened_at or EVER, booking.settled_until or EVER)
        rest = _draws_outside(settled, uptime, period, draws)
        estimated = (each for each in rest if each.is_estimated)
        figures = Figures(
            booked_gpu_hours=hours.booked,
            delivered_gpu_hours=hours.delivered,
            downtime_credit_gpu_hours=hours.credited,
            uncredited_downtime_gpu_hours=hours.uncredited,
            energy_kwh=(booking.kwh or 0) + _kwh(rest, period),
            estimated_energy_kwh=(booking.estimated_kwh or 0) + _kwh(estimated, period),
        )
        usages.append(Usage(booking, figures))
    return usages


def _with_settled_energy(reservations: QuerySet[Reservation], period: Interval) -> QuerySet[Any]:
    """In one statement, so that the sums agree with how far the ledger has come."""
    entries = Entry.objects.during(period).filter(reservation=OuterRef("pk")).values("reservation")
    sums = {
        name: Subquery(entries.annotate(total=Sum(F(name) * F("share"))).values("total"))
        for name in ("kwh", "estimated_kwh")
    }
    return reservations.annotate(
        ledger_opened_at=Subquery(Ledger.objects.values("opened_at")),
        settled_until=Subquery(Ledger.objects.values("settled_until")),
        **sums,
    )


def _draws_outside(
    settled: Interval, uptime: Uptime, period: Interval, draws: dict[int, Draw]
) -> list[Steady]:
    """The last few seconds, and any time before the site had meters."""
    return [
        steady
        for rest in (period & uptime.term).without([settled])
        for spell in uptime.spells
        if (draw := draws.get(spell.stay.node))
        for steady in draw.at_work(spell, rest)
    ]


def _kwh(draws: Iterable[Steady], period: Interval) -> float:
    return fsum(each.kwh_during(period) for each in draws)
