from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import psycopg
from django.db import connection
from django.db.models import Model


def rows(query: str, terms: Any = None) -> list[Any]:
    """For the few queries on a path where the ORM would cost several times what they do."""
    with connection.cursor() as cursor:
        cursor.execute(query, terms)
        return cursor.fetchall() if cursor.description is not None else []


def prepared(query: str, terms: Any = None, *, binary: bool = True) -> list[Any]:
    """The same for a query that runs all the time, where planning it would cost as much."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(query.encode(), terms, prepare=True, binary=binary)
        return cursor.fetchall() if cursor.description is not None else []


def listed(names: Iterable[str]) -> str:
    """The code's own constants, for `IN`. In the query's text, they let it use a partial index."""
    return f"({', '.join(repr(str(name)) for name in sorted(names))})"


def release_connection() -> None:
    """Another machine can hang, and must not take one of the pool's connections with it."""
    if not connection.in_atomic_block:
        connection.close()


def columns(*models: type[Model]) -> str:
    """Of models whose fields need no conversion, for `instances` to read back."""
    return ", ".join(
        f'{model._meta.db_table}."{field.column}"'
        for model in models
        for field in model._meta.fields
    )


def instances(row: Sequence[Any], *models: type[Model]) -> Iterator[Any]:
    """None for one that an outer join did not find."""
    values = iter(row)
    for model in models:
        instance = model.from_db("default", [], list(islice(values, len(model._meta.fields))))
        yield None if instance.pk is None else instance
