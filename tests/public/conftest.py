import pytest
from django.db import connection

from apps.core.models import Site
from apps.feeds.models import FeedSettings
from apps.hall.public import role


@pytest.fixture
def public_database_url(transactional_db):
    Site.load()
    FeedSettings.load()
    role.set_up("anyone", "a-password")
    where = connection.settings_dict
    return f"postgres://anyone:a-password@{where['HOST']}:{where['PORT']}/{where['NAME']}"
