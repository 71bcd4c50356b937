"""Which of the equipment's last answers can be believed, and what they add up to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from apps.facility.models import Contact, Equipment, Point
from apps.facility.quantities import DIMENSIONS, Quantity
from apps.nodes.models import Rack

STALE_AFTER = timedelta(seconds=30)
SITE = ""


@dataclass(frozen=True)
class Measurement:
    value: float | None = None
    read_at: datetime | None = None
    unknown_because: str = ""


Measurements = dict[tuple[str, str], Measurement]
"""By row, or SITE, and quantity. What no point is mapped to is left out."""


def take(quantities: Iterable[Quantity] = Quantity) -> Measurements:
    now, parts = timezone.now(), defaultdict(list)
    wanted = Point.objects.filter(quantity__in={*quantities, Quantity.HEARTBEAT})
    if not (points := list(wanted.select_related("row"))):
        return {}
    equipment = Equipment.objects.select_related("contact").in_bulk()
    with_heartbeat = {p.equipment_id for p in points if p.quantity == Quantity.HEARTBEAT}
    for point in points:
        if its := equipment.get(point.equipment_id):
            place = point.row.name if point.row else SITE
            parts[place, point.quantity].append(_of(point, its, its.pk in with_heartbeat, now))
    found = {key: _combined(key[1], its_parts) for key, its_parts in parts.items()}
    for quantity in (Quantity.IT_POWER, Quantity.IT_ENERGY):
        of_rows = {place: each for (place, kind), each in found.items() if kind == quantity}
        if of_rows and SITE not in of_rows and not Rack.objects.exclude(row__in=of_rows).exists():
            found[SITE, quantity] = _combined(quantity, of_rows.values())
    return found


def _of(point: Point, equipment: Equipment, has_heartbeat: bool, now: datetime) -> Measurement:
    contact: Contact = getattr(equipment, "contact", None) or Contact()
    answer = contact.answers.get(str(point.pk), "not read yet")
    read_at = contact.beat_at if has_heartbeat else contact.answered_at
    if contact.answered_at is None:
        reason = contact.problem or "not read yet"
    elif now - contact.answered_at > STALE_AFTER:
        reason = contact.problem or "not read lately"
    elif read_at is None or now - read_at > STALE_AFTER:
        reason = "its heartbeat has stopped"
    elif isinstance(answer, str):
        reason = f"{point}: {answer}"
    else:
        return Measurement(answer, read_at)
    return Measurement(unknown_because=f"{equipment}: {reason}")


def _combined(quantity: str, parts: Iterable[Measurement]) -> Measurement:
    values, times = [], []
    for part in parts:
        if part.value is None or part.read_at is None:
            return part
        values.append(part.value)
        times.append(part.read_at)
    return Measurement(DIMENSIONS[quantity].combine(values), min(times))
