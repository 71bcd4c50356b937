from django.core.validators import MinValueValidator
from django.db import models


class Row(models.Model):
    """Racks that share their cooling. The inventory names each rack's row."""

    name = models.CharField(max_length=63, unique=True)
    cooling_kw = models.FloatField(
        "cooling, kW", validators=[MinValueValidator(0)], help_text="The most heat it can remove."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
