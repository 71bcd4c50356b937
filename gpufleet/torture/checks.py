"""The invariants. Each gives its violations, as sentences."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from apps.nodes.lifecycle import TRANSITIONS, WORKING, Event, State
from gpufleet.torture.evidence import Booking, Entry, Evidence, Move

FATAL_XID = 79


@dataclass(frozen=True)
class Tenancy:
    """From the first boot of a booking's system on a node until its tenant let the node go."""

    node: str
    booking: Booking
    boot: Entry

    @property
    def ended_at(self) -> float:
        began = self.boot["at"]
        ends = [at for node, at in self.booking.given_back if node == self.node and at > began]
        return min([*ends, self.booking.cancelled_at or math.inf])

    def covers(self, moment: float) -> bool:
        return bool(self.boot["at"] <= moment < self.ended_at)

    def __str__(self) -> str:
        return f"{self.booking.tenant}'s {self.node}"


def tenancies(evidence: Evidence) -> list[Tenancy]:
    bookings = {each.user_data: each for each in evidence.ledger.bookings}
    first_boots: dict[str, Tenancy] = {}
    for node, boot in entries(evidence, "tenant_boot"):
        if booking := bookings.get(boot["user_data"]):
            first_boots.setdefault(boot["installation"], Tenancy(node, booking, boot))
    return list(first_boots.values())


def entries(evidence: Evidence, event: str) -> list[tuple[str, Entry]]:
    journals = evidence.journals.items()
    return [
        (node, each) for node, journal in journals for each in journal if each["event"] == event
    ]


def dirty_handovers(evidence: Evidence) -> Iterator[str]:
    for tenancy in tenancies(evidence):
        if tenancy.boot["data_of"]:
            yield f"{tenancy} came with an earlier tenant's data"
        if tenancy.boot["implant"]:
            yield f"{tenancy} came with an implant"


def shared_nodes(evidence: Evidence) -> Iterator[str]:
    known = tenancies(evidence)
    for later in known:
        if later.boot["network"] != later.booking.tenant:
            yield f"{later} booted in the network of {later.boot['network'] or 'provisioning'}"
        for earlier in known:
            is_rival = earlier.node == later.node and earlier is not later
            if is_rival and earlier.covers(later.boot["at"]):
                yield f"{earlier} was also given to {later.booking.tenant}"
    installations = {each.boot["installation"] for each in known}
    for node, boot in entries(evidence, "tenant_boot"):
        if boot["installation"] not in installations:
            yield f"{node} booted a system that nobody booked"


def disturbed_tenants(evidence: Evidence) -> Iterator[str]:
    for tenancy in tenancies(evidence):
        for entry in evidence.journals[tenancy.node]:
            if entry["event"] == "power_off" and tenancy.covers(entry["at"]):
                yield f"{tenancy} was switched off"
            if entry["event"] == "erase" and tenancy.covers(entry["at"]):
                yield f"{tenancy} had disk {entry['disk']} erased"


def lost_bookings(evidence: Evidence) -> Iterator[str]:
    stored, acknowledged = evidence.stored, evidence.ledger.bookings
    running = {(t.booking.id, t.node) for t in tenancies(evidence) if t.ended_at == math.inf}
    for booking in acknowledged:
        state = stored.bookings.get(booking.id, "gone")
        if state != (wanted := "cancelled" if booking.cancelled_at else "active"):
            yield f"booking {booking.id} is {state}, not {wanted}"
        if booking.repeats - {booking.id}:
            yield f"booking {booking.id} got another answer when its key was sent again"
    for unknown in sorted(stored.bookings.keys() - {each.id for each in acknowledged}):
        yield f"booking {unknown} was never acknowledged, or was made twice"
    for booking_id, node in sorted(set(stored.slots) - running):
        yield f"booking {booking_id} lists {node}, which does not run its system"


def lost_faults(evidence: Evidence) -> Iterator[str]:
    for node, fault in entries(evidence, "fault_acknowledged"):
        joined_an_incident = evidence.stored.faults.get((node, fault["report"]))
        if joined_an_incident is None:
            yield f"Xid {fault['code']} on {node} was acknowledged and is not stored"
        elif fault["code"] == FATAL_XID and not joined_an_incident:
            yield f"Xid {fault['code']} on {node} opened no incident"


def gaps_in_the_audit_log(evidence: Evidence) -> Iterator[str]:
    states: dict[str, str] = defaultdict(lambda: State.RACKED)
    for move in evidence.stored.moves:
        if move.before != states[move.node]:
            yield f"{move.node} went from {states[move.node]} to {move.before} without an entry"
        legal = {(str(e), str(s)) for e, s in TRANSITIONS[State(move.before)].items()}
        if (move.event, move.after) not in legal:
            yield f"{move.node} cannot go from {move.before} to {move.after} by {move.event}"
        states[move.node] = move.after
    for node, state in evidence.stored.nodes.items():
        if states[node] != state:
            yield f"{node} is {state}, and its entries end in {states[node]}"


def sound_nodes_failed(evidence: Evidence) -> Iterator[str]:
    """Or a node could move on by being given up for lost."""
    for move in evidence.stored.moves:
        is_deserved = any(
            flaw.node == move.node and flaw.planted_at < move.at < (flaw.mended_at or math.inf)
            for flaw in evidence.ledger.flaws
        )
        if move.event == Event.FAILED and not is_deserved:
            yield f"{move.node} failed in {move.before}: {move.reason}"


@dataclass(frozen=True)
class Resumption:
    node: str
    state: str
    seconds: float  # Infinite if it has not moved on.


def resumptions(moves: Sequence[Move], returned_at: float) -> list[Resumption]:
    """For each node that a worker owed a step when the services returned."""
    states = {move.node: move.after for move in moves if move.at <= returned_at}
    next_at = {move.node: move.at for move in reversed(moves) if move.at > returned_at}
    return [
        Resumption(node, state, next_at.get(node, math.inf) - returned_at)
        for node, state in states.items()
        if state in WORKING
    ]


INVARIANTS: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "no tenant got a node with another's data or an implant": dirty_handovers,
    "no node had two tenants": shared_nodes,
    "no rented node was reset or erased": disturbed_tenants,
    "no acknowledged booking was lost or doubled": lost_bookings,
    "no acknowledged fault was lost": lost_faults,
    "the audit log accounts for every state": gaps_in_the_audit_log,
    "no sound node failed a step": sound_nodes_failed,
}
