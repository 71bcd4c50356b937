"""The catalogue's `facility` section: rows, equipment and their points."""

import math
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from apps.core import audit
from apps.core.audit import Actor
from apps.core.parsing import Body
from apps.facility.models import Contact, Equipment, Point, Row

MOST_POINTS = 1000
POINT_COLUMNS = [each.attname for each in Point._meta.fields if not each.primary_key]


class Entry(Body):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, value in attrs.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise serializers.ValidationError({name: "Give a finite number."})
        return attrs


class RowEntry(Entry, serializers.ModelSerializer[Row]):
    class Meta:
        model = Row
        exclude = ["id"]
        extra_kwargs: dict[str, Any] = {"name": {"validators": []}}


class PointEntry(Entry, serializers.ModelSerializer[Point]):
    row = serializers.CharField(max_length=63, allow_blank=True, default="")

    class Meta:
        model = Point
        exclude = ["id", "equipment"]


class EquipmentEntry(Entry, serializers.ModelSerializer[Equipment]):
    points = PointEntry(many=True, max_length=MOST_POINTS)  # type: ignore[call-arg]

    class Meta:
        model = Equipment
        exclude = ["id"]
        extra_kwargs: dict[str, Any] = {"name": {"validators": []}}


class FacilityEntry(Body):
    rows = RowEntry(many=True, default=list)
    equipment = EquipmentEntry(many=True, default=list)


def load_facility(
    *, rows: list[dict[str, Any]], equipment: list[dict[str, Any]], actor: Actor
) -> None:
    """Call it in a transaction. A piece of equipment gets just the points that are listed."""
    for entry in rows:
        if not Row.objects.filter(**entry).exists():
            row, _ = Row.objects.update_or_create(name=entry["name"], defaults=entry)
            audit.record(actor, "row.loaded", row, **entry)
    for entry in equipment:
        _load_equipment(actor=actor, **entry)


def check_points(points: list[Point]) -> None:
    """A line that was pasted twice would be added up twice."""
    seen = set()
    for point in points:
        if (key := (point.quantity, point.row_id, point.table, point.address)) in seen:
            raise ValidationError(f"The {point} is listed twice, and would count twice.")
        seen.add(key)


def forget_answers(equipment: Equipment) -> None:
    """What was read through another map means nothing under this one."""
    Contact.objects.filter(equipment=equipment).delete()


def _load_equipment(*, points: list[dict[str, Any]], actor: Actor, **facts: Any) -> None:
    is_known = Equipment.objects.filter(**facts).exists()
    equipment, _ = Equipment.objects.update_or_create(name=facts["name"], defaults=facts)
    wanted = [_point(equipment, number, **entry) for number, entry in enumerate(points, 1)]
    try:
        check_points(wanted)
    except ValidationError as error:
        raise serializers.ValidationError({equipment.name: error.messages}) from error
    lines = {tuple(getattr(point, column) for column in POINT_COLUMNS) for point in wanted}
    if is_known and lines == set(equipment.points.values_list(*POINT_COLUMNS)):
        return
    equipment.points.all().delete()
    Point.objects.bulk_create(wanted)
    forget_answers(equipment)
    audit.record(actor, "equipment.loaded", equipment, points=len(wanted), **facts)


def _point(equipment: Equipment, number: int, *, row: str, **facts: Any) -> Point:
    point = Point(equipment=equipment, row=Row.objects.filter(name=row).first(), **facts)
    try:
        if row and not point.row:
            raise ValidationError({"row": f"There is no row {row}. List it under rows."})
        point.clean()
    except ValidationError as error:
        where = f"{equipment}, point {number}"
        raise serializers.ValidationError({where: error.message_dict}) from error
    return point
