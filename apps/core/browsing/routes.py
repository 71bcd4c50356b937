import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.urls import ResolverMatch, resolve
from drf_spectacular.settings import spectacular_settings
from rest_framework.exceptions import APIException
from rest_framework.request import Request, clone_request

from apps.core.access import TokenAuthentication, check_rights, user_of

PLACEHOLDER = re.compile(r"\{\w+\}")


@dataclass(frozen=True)
class Route:
    path: str
    operations: dict[str, Any]
    match: ResolverMatch

    def open_to(self, request: Request) -> dict[str, Any]:
        """The operations that the caller may use, by method."""
        return {
            method.upper(): operation
            for method, operation in self.operations.items()
            if self._permits(clone_request(request, method.upper()))
        }

    def _permits(self, request: Request) -> bool:
        callback: Any = self.match.func
        view = callback.cls(**callback.initkwargs)
        view.request = request
        view.action = getattr(callback, "actions", {}).get(str(request.method).lower())
        with suppress(APIException):
            view.check_permissions(request)
            check_rights(user_of(request), request.auth, request.method, view)
            return TokenAuthentication in view.authentication_classes
        return False


@cache
def document() -> dict[str, Any]:
    return dict(spectacular_settings.DEFAULT_GENERATOR_CLASS().get_schema(public=True))


@cache
def all_routes() -> list[Route]:
    paths = sorted(document()["paths"].items())
    return [Route(path, operations, next(_matches(path))) for path, operations in paths]


def route_of(request: Request) -> Route | None:
    asked = request.resolver_match
    return next((each for each in all_routes() if asked and each.match.route == asked.route), None)


def _matches(path: str) -> Iterator[ResolverMatch]:
    for sample in (str(uuid.UUID(int=0)), "1"):
        match = resolve(PLACEHOLDER.sub(sample, path))
        if hasattr(match.func, "cls"):
            yield match
