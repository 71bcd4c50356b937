"""A worker holds a node for ten seconds at a time. If it dies, that is all that is lost."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, cast

from django.db import DatabaseError, connection, transaction
from django.db.models import Q
from django.utils import timezone
from psycopg.types.json import Jsonb

from apps.core import sql
from apps.nodes.lifecycle import WITH_TENANT, State
from apps.nodes.models import Node, NodeQuerySet

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=10)
RENEW_EVERY_SECONDS = 3

PLACE_IN_QUEUE = f"""
    due_at + CASE
        WHEN state IN {sql.listed(WITH_TENANT)} THEN interval '-15 minutes'
        WHEN state = '{State.DISCOVERING}' THEN interval '15 minutes'
        ELSE interval '0'
    END
"""
"""When workers fall behind, tenants come first, and what was begun is ended before more is."""


def due_nodes() -> NodeQuerySet:
    now = timezone.now()
    return Node.objects.filter(Q(lease_until=None) | Q(lease_until__lt=now), due_at__lte=now)


# These three are SQL because they run some forty times for each node, and building them with the
# ORM took a fifth of a worker's time.

CLAIM = f"""
    UPDATE nodes_node SET epoch = epoch + 1, lease_epoch = epoch + 1, lease_until = %(until)s
    WHERE id = (
        SELECT id FROM nodes_node
        WHERE due_at <= %(now)s AND (lease_until IS NULL OR lease_until < %(now)s)
            AND (%(unresponsive_too)s OR NOT is_unresponsive) AND {{which}}
        ORDER BY {PLACE_IN_QUEUE} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ) RETURNING {{columns}}
"""
COLUMNS = sql.columns(Node).replace('nodes_node."address"', "host(address)")


def claim(*, unresponsive_too: bool = True, only: Node | None = None) -> Node | None:
    now = timezone.now()
    terms = {"now": now, "until": now + LEASE, "unresponsive_too": unresponsive_too}
    query = CLAIM.format(which="id = %(id)s" if only else "true", columns=COLUMNS)
    for row in sql.prepared(query, terms | {"id": only and only.pk}):
        return cast(Node, next(sql.instances(row, Node)))
    return None


def is_ours(node: Node) -> bool:
    query = "SELECT id FROM nodes_node WHERE id = %s AND epoch = %s"
    return bool(sql.prepared(query, [node.pk, node.epoch]))


def store_if_ours(node: Node, **changes: Any) -> bool:
    columns = ", ".join(f"{name} = %s" for name in changes)
    values = [Jsonb(each) if isinstance(each, dict) else each for each in changes.values()]
    query = f"UPDATE nodes_node SET {columns} WHERE id = %s AND epoch = %s RETURNING id"
    return bool(sql.prepared(query, [*values, node.pk, node.epoch]))


class Renewer:
    """One thread renews the leases of all the steps that this process is running.

    A transition leaves the lease alone, so the next step does not start while a call of the
    last one is still on its way to the hardware.
    """

    def __init__(self) -> None:
        self._leases: set[tuple[int, int]] = set()
        self._guard = threading.Lock()
        self._thread = threading.Thread(target=self._renew_for_ever, name="leases", daemon=True)

    @contextmanager
    def renewing(self, node: Node) -> Iterator[None]:
        lease = (node.pk, node.lease_epoch)
        with self._guard:
            self._leases.add(lease)
            if self._thread.ident is None:
                self._thread.start()
        try:
            yield
        finally:
            with self._guard:
                self._leases.remove(lease)

    def _renew_for_ever(self) -> None:
        while True:
            time.sleep(RENEW_EVERY_SECONDS)
            with self._guard:
                ours = [Q(pk=pk, lease_epoch=epoch) for pk, epoch in self._leases]
            try:
                if ours:
                    _renew(Q(*ours, _connector=Q.OR))
            except DatabaseError as error:
                logger.warning("Leases were not renewed: %s", error)
            finally:
                connection.close()


@transaction.atomic
def _renew(ours: Q) -> None:
    # Waiting for locked rows could deadlock. One that is skipped is renewed next time.
    held = Node.objects.filter(ours, lease_until__isnull=False)
    unlocked = held.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
    Node.objects.filter(pk__in=list(unlocked)).update(lease_until=timezone.now() + LEASE)
