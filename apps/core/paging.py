"""Pagers: anything that Apprise can reach, from PagerDuty to mail."""

import apprise
from django.core.exceptions import ValidationError
from django.db import transaction

from apps.core import audit, outbox
from apps.core.audit import Actor
from apps.core.models import Page, Pager
from apps.core.refusals import Refusal
from apps.core.sealing import CannotUnseal, seal, unseal


def check_url(url: str) -> None:
    if not service_of(url):
        raise ValidationError("Apprise cannot use this URL. One looks like pagerduty://KEY@TOKEN.")


def service_of(url: str) -> str:
    plugin = apprise.Apprise.instantiate(url)
    return "" if plugin is None else str(plugin.service_name)


@transaction.atomic
def add_pager(name: str, url: str, *, actor: Actor) -> Pager:
    pager = Pager.objects.create(name=name, service=service_of(url), sealed_url=seal(url))
    audit.record(actor, "pager.added", pager, service=pager.service)
    return pager


@transaction.atomic
def remove_pager(pager: Pager, *, actor: Actor) -> None:
    audit.record(actor, "pager.deleted", pager)
    pager.delete()


def try_pager(pager: Pager) -> None:
    try:
        _notify(pager, "This is a test", "Pages from gpufleet reach you here.")
    except outbox.NotSent as error:
        raise Refusal("not_sent", str(error)) from error


def send_pages() -> None:
    outbox.send_due(
        Page.objects.select_related("notice", "pager"),
        lambda page: _notify(page.pager, page.notice.title, page.notice.body),
    )


def _notify(pager: Pager, title: str, body: str) -> None:
    try:
        sender = apprise.Apprise(unseal(pager.sealed_url))
    except CannotUnseal as error:
        raise outbox.NotSent(str(error)) from error
    # As text, so that Apprise escapes it for services that take markup.
    if not sender.notify(
        body or title, f"gpufleet: {title}", apprise.NotifyType.FAILURE, apprise.NotifyFormat.TEXT
    ):
        raise outbox.NotSent(f"{pager.service} did not take the page. The log has its answer.")
