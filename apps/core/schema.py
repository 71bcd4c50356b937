"""How a database's migrations compare with this version's."""

from collections.abc import Iterable
from functools import cache

from django.db.migrations.loader import MigrationLoader

APPLIED = "SELECT app || '.' || name FROM django_migrations ORDER BY 1"


@cache
def known() -> frozenset[str]:
    return frozenset(f"{app}.{name}" for app, name in MigrationLoader(None).graph.nodes)


def pending(applied: Iterable[str]) -> list[str]:
    return sorted(known().difference(applied))


def from_a_newer_version(applied: Iterable[str]) -> list[str]:
    return sorted(set(applied) - known())
