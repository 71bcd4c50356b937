from typing import Any

from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import APIRootView

from apps.core.browsing.routes import PLACEHOLDER, all_routes


class Root(APIRootView):
    """Reserve GPU servers: see what `availability/` has free, save your `ssh-keys/`, and book in
    `reservations/`. Programs send `Authorization: Bearer TOKEN`, with one from `tokens/`."""

    permission_classes = [IsAuthenticated]

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        paths = [each.path for each in all_routes() if each.open_to(request)]
        names = [path.removeprefix(request.path) for path in paths if not PLACEHOLDER.search(path)]
        return Response(
            {
                name.removesuffix("/"): request.build_absolute_uri(name)
                for name in [*names, "docs/", "schema/"]
            }
        )
