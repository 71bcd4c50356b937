import os

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application
from django.utils.module_loading import import_string

from apps.core import logs

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpufleet.settings")

django_application = get_asgi_application()
logs.write_json_lines()

# Imported by name because they need the settings and the models, which the line above loads.
application = ProtocolTypeRouter(
    {
        "http": import_string("gpufleet.body_limit.limit_bodies")(django_application),
        "websocket": AuthMiddlewareStack(URLRouter(import_string("gpufleet.urls.sockets"))),
    }
)
