import math

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from apps.facility import registers
from apps.facility.quantities import DIMENSIONS, NEVER_OF_A_ROW, ONLY_OF_A_ROW, UNITS, Quantity
from apps.facility.registers import Table, WordOrder


class Row(models.Model):
    """Racks that share their cooling. The inventory names each rack's row."""

    name = models.CharField(max_length=63, unique=True)
    cooling_kw = models.FloatField(
        "cooling, kW",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(1_000_000)],
        help_text="The most heat it can remove. If its equipment reports less, that counts.",
    )
    max_inlet_celsius = models.FloatField(
        "highest inlet, °C",
        default=32,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="Above this, the row takes no new bookings.",
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Equipment(models.Model):
    """One Modbus TCP device, or one unit behind a gateway. gpufleet only ever reads from it."""

    name = models.CharField(max_length=63, unique=True)
    host = models.CharField(
        max_length=253,
        validators=[
            RegexValidator(
                r"(?a)\A([\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)\Z",
                "Give a host name or an IP address, with no scheme or port.",
            )
        ],
    )
    port = models.PositiveIntegerField(
        default=502, validators=[MinValueValidator(1), MaxValueValidator(65535)]
    )
    unit_id = models.PositiveSmallIntegerField(default=1, validators=[MaxValueValidator(255)])

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "equipment"

    def __str__(self) -> str:
        return self.name


class Point(models.Model):
    """One line of the register map."""

    equipment = models.ForeignKey(Equipment, models.CASCADE, related_name="points")
    quantity = models.CharField(max_length=20, choices=Quantity)
    row = models.ForeignKey(
        Row, models.PROTECT, null=True, blank=True, help_text="Blank for the whole site."
    )
    table = models.CharField(max_length=10, choices=Table, default=Table.HOLDING)
    address = models.PositiveIntegerField(help_text="From 0, as on the wire: 40001 is 0.")
    data_type = models.CharField(
        max_length=10, choices={name: name for name in registers.FORMATS}, default="uint16"
    )
    word_order = models.CharField(max_length=10, choices=WordOrder, default=WordOrder.HIGH_FIRST)
    scale = models.FloatField(default=1, help_text="The register is multiplied by it.")
    unit = models.CharField(max_length=5, choices={unit: unit for unit in UNITS}, blank=True)
    not_available = models.CharField(
        max_length=30, blank=True, help_text="What it holds for no value: 0x8000, say, or -999."
    )
    lowest = models.FloatField(null=True, blank=True, help_text="That is plausible, in its unit.")
    highest = models.FloatField(null=True, blank=True, help_text="That is plausible, in its unit.")

    class Meta:
        ordering = ["equipment_id", "table", "address"]

    def __str__(self) -> str:
        return f"{self.table} register {self.address}"

    @property
    def end(self) -> int:
        return self.address + registers.width(self.data_type)

    def clean(self) -> None:
        is_complete = self.quantity in DIMENSIONS and self.data_type in registers.FORMATS
        if is_complete and (mistakes := self._mistakes()):
            raise ValidationError(mistakes)

    def _mistakes(self) -> dict[str, str]:
        found, label = {}, Quantity(self.quantity).label
        if self.unit not in (units := DIMENSIONS[self.quantity].conversions):
            found["unit"] = f"The {label} takes {' or '.join(units) or 'no unit'}."
        if self.quantity in ONLY_OF_A_ROW and not self.row_id:
            found["row"] = f"Name the row whose {label} this is."
        if self.quantity in NEVER_OF_A_ROW and self.row_id:
            found["row"] = f"The {label} belongs to no row."
        if self.address and self.end > registers.ADDRESSES:
            found["address"] = "It reaches past register 65535."
        if not self.scale or not math.isfinite(self.scale):
            found["scale"] = "Give a number other than 0."
        if self.lowest is not None and self.highest is not None and self.lowest > self.highest:
            found["highest"] = "It is below the lowest."
        try:
            registers.pack_text(self.not_available or "0", self.data_type)
        except ValueError:
            found["not_available"] = f"Give a number that fits the type {self.data_type}."
        return found


class Contact(models.Model):
    """What a piece of equipment last said. Times are wall time."""

    equipment = models.OneToOneField(Equipment, models.CASCADE, primary_key=True)
    busy_until = models.DateTimeField(null=True)
    answered_at = models.DateTimeField(null=True)
    answers = models.JSONField(default=dict, help_text="By point: a number, or why there is none.")
    problem = models.TextField(blank=True, help_text="Why the last call failed, if it did.")
    heartbeat = models.JSONField(default=list)
    beat_at = models.DateTimeField(null=True, help_text="When the heartbeat last changed.")

    def __str__(self) -> str:
        return f"contact with {self.equipment}"


class Alarm(models.Model):
    """One spell of trouble in a row, however often it comes and goes. Times are wall time."""

    row = models.OneToOneField(Row, models.CASCADE, primary_key=True)
    began_at = models.DateTimeField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"alarm in {self.row}"


class Bucket(models.Model):
    """What was read of one series during one step of fleet time."""

    pk = models.CompositePrimaryKey("step_seconds", "starts_at", "row", "series")
    step_seconds = models.PositiveIntegerField()
    starts_at = models.DateTimeField()
    row = models.CharField(max_length=63, blank=True)
    series = models.CharField(max_length=20)
    count = models.PositiveIntegerField()
    total = models.FloatField()
    highest = models.FloatField()
    last = models.FloatField()
    last_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(
                fields=["series", "last_at"],
                condition=models.Q(series__in=["it_kwh", "total_kwh"]),
                name="meters_by_time",
            )
        ]

    def __str__(self) -> str:
        return f"{self.series} of {self.row or 'the site'} from {self.starts_at}"
