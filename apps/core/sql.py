from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Field, Model


def rows(query: str, terms: Any = None) -> list[Any]:
    """For the few queries on a path where the ORM would cost several times what they do."""
    with connection.cursor() as cursor:
        cursor.execute(query, terms)
        return cursor.fetchall() if cursor.description is not None else []


def prepared(query: str, terms: Any = None, *, binary: bool = True) -> list[Any]:
    """The same for a query that runs all the time, where planning it would cost as much."""
    database = connections[DEFAULT_DB_ALIAS]
    database.ensure_connection()
    with database.wrap_database_errors, psycopg.Cursor(database.connection) as cursor:
        cursor.execute(query.encode(), terms, prepare=True, binary=binary)
        # `description` would build an object for each column.
        return cursor.fetchall() if cursor.rownumber is not None else []


def insert(row: Model, *, unless_there: bool = False) -> None:
    """What `save` does for a new row with a serial id, as a prepared statement."""
    fields = [field for field in row._meta.fields if not field.primary_key]
    names, blanks = ", ".join(f'"{f.column}"' for f in fields), ", ".join("%s" for _ in fields)
    query = f"INSERT INTO {row._meta.db_table} ({names}) VALUES ({blanks})"
    query += " ON CONFLICT DO NOTHING" if unless_there else ""
    for (new_id,) in prepared(f"{query} RETURNING id", _values(row, fields)):
        row.pk, row._state.adding, row._state.db = new_id, False, DEFAULT_DB_ALIAS


def update(row: Model, names: Collection[str]) -> None:
    """The same for `save(update_fields=names)`."""
    fields = [field for field in row._meta.fields if field.name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    query = f"UPDATE {row._meta.db_table} SET {changes} WHERE {row._meta.pk.column} = %s"
    prepared(query, [*_values(row, fields), row.pk])


def _values(row: Model, fields: Sequence["Field[Any, Any]"]) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]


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
