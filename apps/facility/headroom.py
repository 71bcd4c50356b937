"""What the building can give to bookings."""

from apps.facility.models import Row


def cooling_watts() -> dict[str, float]:
    """By row. A row that is not listed has no limit."""
    return {name: 1000 * kw for name, kw in Row.objects.values_list("name", "cooling_kw")}
