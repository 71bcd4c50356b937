import json

import pytest
from django.db import transaction
from django.utils import timezone

from apps.core import notices, outbox, paging
from apps.core.models import Page, Pager
from tests.listener import Listener


@pytest.fixture
def service(operator):
    with Listener() as listener:
        pager = {"name": "on call", "url": f"json://user:hunter2@{listener.address}/"}
        assert operator.post("/api/v1/pagers/", pager).status_code == 201
        yield listener


def titles(service):
    return [json.loads(body)["title"] for _, body in service.received]


def when_due_again():
    Page.objects.exclude(due_at=None).update(due_at=timezone.now())
    paging.send_pages()


def test_a_page_is_tried_until_it_is_taken_and_then_no_more(service):
    service.status = 500
    notices.page("test", "Smoke")
    paging.send_pages()
    paging.send_pages()
    assert "did not take" in Page.objects.get().error
    service.status = 200
    when_due_again()
    when_due_again()
    assert titles(service) == ["gpufleet: Smoke"] * 2
    assert Page.objects.get().sent_at


def test_a_page_outlives_a_sender_that_dies(service):
    def die(page):
        raise SystemExit

    notices.page("test", "Smoke")
    with pytest.raises(SystemExit):
        outbox.send_due(Page.objects.all(), die)
    when_due_again()
    assert titles(service) == ["gpufleet: Smoke"]


def test_a_deed_that_is_rolled_back_pages_nobody(service):
    with transaction.atomic():
        notices.page("test", "Smoke")
        transaction.set_rollback(True)
    paging.send_pages()
    assert titles(service) == []


def test_a_pagers_url_is_checked_and_never_shown_or_stored_plain(service, operator, tenant):
    bad = operator.post("/api/v1/pagers/", {"name": "x", "url": "nonsense"})
    assert "Apprise cannot use" in bad.json()["detail"]
    shown = operator.get("/api/v1/pagers/").content + operator.get("/api/v1/audit/").content
    assert "hunter2" not in shown.decode() + Pager.objects.get().sealed_url
    assert tenant.get("/api/v1/pagers/").status_code == 403
    test = f"/api/v1/pagers/{Pager.objects.get().pk}/test/"
    assert operator.post(test).status_code == 204
    service.status = 401
    assert operator.post(test).json()["code"] == "not_sent"
