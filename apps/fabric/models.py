from django.contrib.postgres.fields import ArrayField
from django.db import models

from apps.nodes.models import Node, Pod, Rack


class Cabling(models.Model):
    """Where a node was plugged in, by the last imported fabric that showed it."""

    node = models.OneToOneField(Node, models.CASCADE, related_name="cabling")
    pod = models.ForeignKey(Pod, models.PROTECT, related_name="+")
    leaves = ArrayField(models.TextField())
    flags = ArrayField(
        models.TextField(), default=list, help_text="How it is cabled unlike its neighbours."
    )
    seen_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "cabling"

    def __str__(self) -> str:
        return self.node.name


class RackPart(models.Model):
    """A rack belongs to one pod, so a cabinet that is cabled into several is several racks."""

    rack = models.OneToOneField(Rack, models.CASCADE, related_name="+")
    split_from = models.ForeignKey(Rack, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"part of {self.split_from}"
