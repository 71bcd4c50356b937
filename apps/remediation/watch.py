"""Watches what no agent can report: the BMC's own verdict, and silence.

Silence never takes a node. A rented one is left alone, and an idle one gets no tenant meanwhile.
"""

import logging
import threading

from django.db import transaction

from apps.core import audit, notices
from apps.core.compiled import compiled
from apps.core.refusals import Refusal
from apps.core.ticks import Tick, hint_at_change, nudge
from apps.nodes import actions as nodes
from apps.nodes.lifecycle import State
from apps.nodes.models import Hold, Node
from apps.provisioning.models import Handover
from apps.remediation import actions, incidents, looks, watch_list
from apps.remediation.looks import Seen
from apps.remediation.models import Breaker, Incident, Watch
from apps.remediation.policy import Response, Sign, Source

logger = logging.getLogger(__name__)

ACTOR = "watch"
AGENT, BMC = "agent", "bmc"
MISSES_BEFORE_UNHEARD = 3

lanes = threading.Semaphore(8)
"""However many BMCs hang, they can tie up only these threads."""

_withheld_incidents = compiled(
    lambda node: Incident.objects.filter(node=node, state=Incident.State.WITHHELD)
)


def watch_while_due() -> None:
    if not lanes.acquire(blocking=False):
        return
    try:
        this_round = watch_list.enlist()
        for _ in range(this_round.most_in_a_tick):
            if not (node := watch_list.claim(this_round)):
                break
            try:
                look_at(node)
            except Refusal as refusal:
                logger.info("%s is left until the next look: %s", node, refusal)
    finally:
        lanes.release()


def look_at(node: Node) -> None:
    is_withheld = bool(_withheld_incidents(node.pk))
    bmc = looks.through_bmc(node)
    agent = looks.through_agent(node) if is_withheld or AGENT in node.unheard else None
    watch_list.count_answer(node, is_miss=bmc == Seen.NOTHING)
    if bmc != Seen.WELL or agent or node.unheard or nodes.is_held_by(node, Hold.WATCH):
        _judge(node, bmc, agent)


@transaction.atomic
def _judge(seen: Node, bmc: Seen, agent: Seen | None) -> None:
    latch, node = Breaker.load(for_update=True), nodes.lock(seen)
    if node.operation_id != seen.operation_id:
        return
    if agent in (Seen.WELL, Seen.BROKEN):
        set_heard(node, AGENT, is_heard=True)
    is_long_silent = Watch.objects.filter(node=node, misses__gte=MISSES_BEFORE_UNHEARD).exists()
    set_heard(node, BMC, is_heard=not is_long_silent)

    incident = node.incidents.open().first()
    if incident:
        incidents.advance(incident, node)
    if incident is None or incident.closed_at:
        if bmc == Seen.BROKEN:
            summary = "The BMC reports the server's health as critical"
            sign = Sign(
                Source.BMC,
                f"bmc/{node.operation_id}/{node.epoch}/{latch.counts_after}",
                Response.DRAIN,
                summary,
            )
            actions.report_fault(node, sign, actor=ACTOR)
        return
    if bmc == Seen.BROKEN:
        _confirm(incident, node)
    if incident.state == Incident.State.WITHHELD and agent and not latch.tripped_at:
        _judge_withheld(incident, node, {bmc, agent})


def _confirm(incident: Incident, node: Node) -> None:
    handover = incident.handover
    if handover and handover.fault != Handover.Fault.CONFIRMED:
        handover.fault = Handover.Fault.CONFIRMED
        handover.save(update_fields=["fault"])
        audit.record(ACTOR, "node.fault_confirmed", node)
        nudge(Tick.RECONCILE)


def _judge_withheld(incident: Incident, node: Node, seen: set[Seen]) -> None:
    if Seen.BROKEN in seen:
        is_fatal = incident.faults.filter(response=Response.QUARANTINE).exists()
        how = Response.QUARANTINE if is_fatal else Response.DRAIN
        actions.take_out_of_service(node, incident, how, actor=ACTOR)
    elif Seen.WELL in seen:
        audit.record(ACTOR, "node.recovered", node)
        incidents.set_stage(incident, node, Incident.State.RESOLVED)
        nodes.retest(node, actor=ACTOR, reason=incident.cause)


@transaction.atomic
def set_heard(node: Node, witness: str, *, is_heard: bool) -> None:
    node = nodes.lock(node)
    unheard = sorted(set(node.unheard) - {witness} if is_heard else {*node.unheard, witness})
    if unheard != node.unheard:
        node.unheard = unheard
        node.save(update_fields=["unheard"])
        audit.record(ACTOR, "node.heard" if is_heard else "node.unheard", node, witness=witness)
        hint_at_change()
    is_held = nodes.is_held_by(node, Hold.WATCH)
    if unheard and not is_held and node.state == State.AVAILABLE:
        reason = f"Its {' and '.join(unheard).replace(BMC, 'BMC')} cannot be heard."
        nodes.hold(node, actor=ACTOR, owner=Hold.WATCH, reason=reason)
        # A switch that fails silences a whole rack, which is worth one page.
        once = f"{node.rack_id} {node.holds.get(owner=Hold.WATCH).placed_at:%F %H}"
        notices.page("node.silent", f"{node} is silent", reason, once=once, node=node.name)
    elif is_held and not unheard:
        nodes.unhold(node, actor=ACTOR, owner=Hold.WATCH)
