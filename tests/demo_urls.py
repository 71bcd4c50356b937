"""A pytest plugin."""

import runpy
from types import ModuleType

import pytest

from apps.core.browsing import routes, schema

CACHES = (routes.document, routes.all_routes, schema.rendered)


@pytest.fixture
def demo_urls(settings):
    """The routes of the demo, which has every route that any mode has."""
    settings.DEMO = True
    urls = ModuleType("demo_urls")
    vars(urls).update(runpy.run_path(settings.PACKAGE_DIR / "urls.py"))
    settings.ROOT_URLCONF = urls
    forget_the_routes()
    yield urls
    forget_the_routes()


def forget_the_routes():
    for each in CACHES:
        each.cache_clear()
