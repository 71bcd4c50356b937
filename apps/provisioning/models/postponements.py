"""Wishes that heavy tests wait."""

from datetime import datetime
from typing import Self

from django.db import models

from apps.nodes.lifecycle import State
from apps.nodes.models import Node


class PostponementQuerySet(models.QuerySet["Postponement"]):
    def lasting(self, now: datetime) -> Self:
        return self.filter(models.Q(until=None) | models.Q(until__gt=now))

    def of_present_burn_in(self) -> Self:
        return self.filter(node__state=State.BURNIN, operation_id=models.F("node__operation_id"))


class Postponement(models.Model):
    """One owner's wish that a node start no heavy test. Lifting it leaves the others."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="postponements")
    owner = models.CharField(max_length=200)
    operation_id = models.UUIDField(help_text="The node's, when this was last asked for.")
    until = models.DateTimeField(null=True, help_text="Without it, until it is lifted.")
    reason = models.TextField()
    interrupts = models.BooleanField(default=False, help_text="A test under way is stopped.")

    objects = PostponementQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_postponement_per_owner", fields=["node", "owner"])
        ]

    def __str__(self) -> str:
        return f"{self.owner}: {self.reason}"


class ClosedRow(models.Model):
    """One owner's wish that no heavy test start in a row."""

    row = models.CharField(max_length=63, blank=True, help_text="Blank: the whole site.")
    owner = models.CharField(max_length=200)
    reason = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_closure_per_owner", fields=["row", "owner"])
        ]

    def __str__(self) -> str:
        return f"{self.owner}: {self.reason}"


class Gate(models.Model):
    """One owner's wish to choose the start of every burn-in that takes time."""

    owner = models.CharField(max_length=200, unique=True)
    lapses_at = models.DateTimeField(help_text="In wall time, so that a dead owner stops nothing.")

    def __str__(self) -> str:
        return self.owner
