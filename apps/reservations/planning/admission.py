"""Says yes, or says which limit binds and what would be accepted instead."""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from apps.reservations.planning.hall import Limit, Shape, Stay
from apps.reservations.planning.placement import Wish, lengthen, place
from apps.reservations.planning.plan import Plan, load_of
from apps.reservations.planning.spans import DOOMSDAY, Load, Span

MINUTE = timedelta(minutes=1)
STARTS_TRIED_IN_TURN = 200


@dataclass(frozen=True)
class Request:
    booking: Hashable
    count: int
    shape: Shape
    booked: Span
    """What the tenant has, without the turnaround."""


@dataclass(frozen=True)
class Quota:
    nodes: int
    in_use: Load

    def room(self, booked: Span) -> int:
        return self.nodes - self.in_use.peak(booked)


@dataclass(frozen=True)
class Desk:
    plan: Plan
    now: datetime
    turnaround: timedelta
    quota: Quota | None = None

    def held_for(self, booked: Span) -> Span:
        """From the start of deployment to the end of the wipe."""
        half = self.turnaround / 2
        return Span(max(self.now, booked.opens - half), booked.closes + half)

    def admit(self, request: Request, *, may_evict: bool = True) -> Plan | None:
        if self.quota and self.quota.room(request.booked) < request.count:
            return None
        wish = Wish(request.booking, request.count, request.shape, self.held_for(request.booked))
        return place(self.plan, wish, may_evict=may_evict)

    def extend(self, stays: list[Stay], ends_at: datetime, to: datetime) -> Plan | None:
        count = sum(stay.size + stay.on_held_nodes for stay in stays)
        if self.quota and self.quota.room(Span(ends_at, to)) < count:
            return None
        held_until = stays[0].span.closes
        return lengthen(self.plan, stays, Span(held_until, held_until + (to - ends_at)))

    def free_during(self, booked: Span) -> tuple[int, int]:
        """In the hall, and in one pod, by count."""
        held = self.held_for(booked)
        plan, rooms, taken = self.plan, self.plan.rooms(held), [0]
        for pod in sorted(rooms, key=lambda pod: -rooms[pod]):
            taken.append(max(rooms[pod], 0))
            if plan.hall.supplies and taken[-1]:
                plan = plan.with_stays(Stay("all", pod, held, (), wanting=taken[-1]))
                rooms = plan.rooms(held)
        allowed = max(self.quota.room(booked), 0) if self.quota else sum(taken)
        return min(sum(taken), allowed), min(max(taken), allowed)

    def most_nodes(self, refused: Request) -> int:
        """That many are accepted, and one more is not."""
        fit = sum(len(pod.racks) for pod in self.plan.hall.pods.values())
        counts = range(1, min(refused.count, fit + 1))
        return bisect_left(counts, True, key=lambda n: not self.admit(replace(refused, count=n)))

    def limit_on(self, attempt: Callable[["Desk"], object]) -> Limit:
        """The first limit under which, with those before it, a refused attempt fails."""
        supplies = self.plan.hall.supplies
        for limit, binding in (
            (Limit.NODES, ()),
            (Limit.POWER, tuple(each for each in supplies if each.limit == Limit.POWER)),
            (Limit.COOLING, supplies),
        ):
            plan = replace(self.plan, hall=replace(self.plan.hall, supplies=binding))
            if not attempt(replace(self, plan=plan, quota=None)):
                return limit
        return Limit.QUOTA

    def earliest_start(self, refused: Request, latest: datetime) -> datetime | None:
        """The first whole minute after something ends at which the same length is accepted."""
        length = refused.booked.closes - refused.booked.opens
        hall = self.plan.hall
        stays = self.plan.during(Span(self.held_for(refused.booked).opens, DOOMSDAY))
        loads = {pod: load_of(stays[pod]) for pod in hall.pods}
        # An offer has to stand for a while, though the nodes now being wiped are not yet done.
        soonest = max(self.now + 1.5 * self.turnaround + MINUTE, refused.booked.opens + MINUTE)
        ends = {each.span.closes + self.turnaround / 2 for pod in stays.values() for each in pod}
        starts = sorted({_whole_minute(max(end, soonest)) for end in {*ends, soonest}})

        def has_the_nodes(start: datetime) -> bool:
            booked = Span(start, start + length)
            if self.quota and self.quota.room(booked) < refused.count:
                return False
            held = self.held_for(booked)
            rooms = (
                max(len(pod.racks) - hall.spares_per_pod - loads[number].peak(held), 0)
                for number, pod in hall.pods.items()
            )
            return (
                sum(rooms) if refused.shape == Shape.ANY else max(rooms, default=0)
            ) >= refused.count

        def is_accepted(start: datetime) -> bool:
            later = replace(refused, booked=Span(start, start + length))
            return has_the_nodes(start) and bool(self.admit(later, may_evict=False))

        if not is_accepted(starts[-1]):  # By then the hall is empty.
            return None
        for tried, start in enumerate(filter(has_the_nodes, starts)):
            if tried == STARTS_TRIED_IN_TURN:
                start = starts[bisect_left(starts, True, starts.index(start), key=is_accepted)]
            if is_accepted(start):
                return start if start <= latest else None
        return None


def _whole_minute(moment: datetime) -> datetime:
    floor = moment.replace(second=0, microsecond=0)
    return floor if floor == moment else floor + MINUTE
