from functools import cache
from typing import Any

from django.http import HttpResponse
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.request import Request

from apps.core.browsing.routes import document

FORMS: list[Any] = [OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer]


class SchemaView(SpectacularAPIView):
    """Anyone may ask, and making the document takes most of a second, so it is made once."""

    renderer_classes = FORMS

    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        media_type = request.accepted_renderer.media_type
        return HttpResponse(rendered(media_type), media_type)


@cache
def rendered(media_type: str) -> Any:
    renderer = next(each for each in FORMS if each.media_type == media_type)
    return renderer().render(document(), media_type, {})
