from typing import Any

from django.db import connection


def rows(query: str, terms: Any = None) -> list[Any]:
    """For the few queries on a path where the ORM would cost several times what they do."""
    with connection.cursor() as cursor:
        cursor.execute(query, terms)
        return cursor.fetchall() if cursor.description else []
