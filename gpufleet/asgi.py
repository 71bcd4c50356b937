import os

import django
from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter
from django.utils.module_loading import import_string

from apps.core import logs
from gpufleet.handler import PooledHandler

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpufleet.settings")

django.setup()
django_application = PooledHandler()
logs.write_json_lines()

# Imported by name because they need the settings and the models, which are loaded above.
application = ProtocolTypeRouter(
    {
        "http": import_string("gpufleet.body_limit.limit_bodies")(django_application),
        "websocket": AuthMiddlewareStack(URLRouter(import_string("gpufleet.urls.sockets"))),
    }
)
