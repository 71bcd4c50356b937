"""Queries that are built and planned once, since either takes longer than answering them."""

from collections.abc import Callable
from copy import copy
from inspect import signature
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, QuerySet
from django.utils.functional import cached_property

from apps.core import sql

Row = TypeVar("Row")


class _Argument(Expression):
    """Stands in the list of parameters for a value that each call gives."""

    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, *_: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class compiled(Generic[Row]):  # noqa: N801
    """Decorates a function that gives a queryset, and makes it give a list.

    The function runs once, on stand-ins, so it may only compare columns with its arguments.
    Callers pass plain values, such as ids, and never None.
    """

    def __init__(self, build: Callable[..., "QuerySet[Any, Row]"]) -> None:
        self._build = build

    def __call__(self, *values: object) -> list[Row]:
        queryset, compiler, text, parameters = self._once
        filled = tuple(values[p.position] if isinstance(p, _Argument) else p for p in parameters)
        compiler, queryset = copy(compiler), _shallow_copy(queryset)
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        rows = [row[: compiler.col_count] for row in sql.prepared(text, filled, binary=False)]
        compiler.execute_sql = lambda *_, **__: [rows]
        queryset._query = copy(queryset.query)
        queryset._query.get_compiler = lambda *_, **__: compiler
        return list(queryset._iterable_class(queryset))

    def first(self, *values: object) -> Row | None:
        return next(iter(self(*values)), None)

    @cached_property
    def _once(self) -> tuple[Any, Any, str, Any]:
        queryset = self._build(*map(_Argument, range(len(signature(self._build).parameters))))
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        text, parameters = compiler.as_sql()
        return queryset, compiler, text, parameters


def _shallow_copy(queryset: Any) -> Any:
    """`copy` would go by way of pickling, which runs the query."""
    twin = object.__new__(type(queryset))
    vars(twin).update(vars(queryset))
    return twin
