from datetime import timedelta

from django.utils import timezone

from apps.core import clock
from apps.energy.models import Reading
from apps.nodes.models import Node


def usage(client, expect=200, **question):
    question = {name.removesuffix("_"): value for name, value in question.items()}
    response = client.get("/api/v1/usage/", question)
    assert response.status_code == expect, response.content
    return response.json()


def hours(client, **question):
    """Booked, delivered, credited and uncredited."""
    totals = usage(client, **question)["totals"]
    kinds = "booked", "delivered", "credit", "uncredited_downtime"
    return [totals[f"{kind}_gpu_hours"] for kind in kinds]


def energy(client, **question):
    """All of it, and the estimated part."""
    totals = usage(client, **question)["totals"]
    return [totals["energy_kwh"], totals["estimated_energy_kwh"]]


def named(name):
    return Node.objects.get(name=name)


def note(name, watts, reach=timedelta(days=1000)):
    Reading.objects.create(
        node=named(name), watts=watts, at=clock.now(), wall_at=timezone.now(), reach=reach
    )
