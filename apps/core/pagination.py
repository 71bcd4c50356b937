from typing import Any

from django.core.exceptions import ValidationError as BadValue
from django.db import DataError
from django.db.models import QuerySet
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.views import APIView

MAX_PAGE_SIZE = 1000


class Pages(CursorPagination):
    page_size = 100
    page_size_query_param = "page_size"
    ordering = "-id"

    def paginate_queryset(
        self, queryset: QuerySet[Any], request: Request, view: APIView | None = None
    ) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, DataError, BadValue, NotFound) as error:
            raise ValidationError({"cursor": ["Use one from `next` or `previous`."]}) from error

    def get_page_size(self, request: Request) -> int:
        size = request.query_params.get("page_size") or str(self.page_size)
        if not (size.isdecimal() and len(size) < 10 and 0 < int(size) <= MAX_PAGE_SIZE):
            message = f"Give a whole number from 1 to {MAX_PAGE_SIZE}."
            raise ValidationError({"page_size": [message]})
        return int(size)

    def get_schema_operation_parameters(self, view: APIView) -> list[Any]:
        cursor, size = super().get_schema_operation_parameters(view)
        return [
            cursor,
            size | {"schema": {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_SIZE}},
        ]


class PagesByName(Pages):
    ordering = "name"


class PagesByAge(Pages):
    ordering = "-created_at"
