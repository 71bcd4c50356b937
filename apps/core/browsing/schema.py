from functools import cache
from typing import Any

from django.http import HttpResponse
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from apps.core.browsing.routes import document


class SchemaView(SpectacularAPIView):
    """Anyone may ask, and making the document takes most of a second, so it is made once."""

    renderer_classes = [OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer]

    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        renderer = request.accepted_renderer
        return HttpResponse(rendered(type(renderer)), renderer.media_type)


@cache
def rendered(renderer: type[BaseRenderer]) -> Any:
    return renderer().render(document(), renderer.media_type, {})
