"""What the building can give to bookings."""

from apps.facility import measurements, readings
from apps.facility.quantities import Quantity


def cooling_watts() -> dict[str, float]:
    """By row. A row that is closed has 0, and one that is not listed has no limit."""
    taken = measurements.take([Quantity.COOLING, Quantity.INLET])
    limits = {
        name: 0 if row.closed_because else row.cooling_watts
        for name, row in readings.rows(taken).items()
    }
    return {name: watts for name, watts in limits.items() if watts is not None}
