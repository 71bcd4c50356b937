from django.db import models

from apps.nodes.models import Rack


class RackPart(models.Model):
    """A rack belongs to one pod, so a cabinet that is cabled into several is several racks."""

    rack = models.OneToOneField(Rack, models.CASCADE, related_name="+")
    split_from = models.ForeignKey(Rack, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"part of {self.split_from}"
