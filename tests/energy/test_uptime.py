from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.energy.intervals import Interval
from apps.energy.uptime import Stay, Uptime

HORIZON = 60
moments = st.integers(0, HORIZON)


def at(hour):
    return None if hour is None else datetime(2031, 1, 1, tzinfo=UTC) + timedelta(hours=hour)


@st.composite
def histories(draw):
    """Nodes that follow each other in three slots: some never ready, some draining on."""
    stays = []
    for slot in range(3):
        hour = 0
        for _ in range(draw(st.integers(0, 4))):
            ordered = hour = hour + draw(st.integers(0, 8))
            ready = stopped = None
            if draw(st.integers(0, 4)):
                ready = hour = hour + draw(st.integers(0, 4))
                stopped = draw(st.none() | st.integers(ready, ready + 12))
            times = map(at, (ordered, ready, stopped))
            tested = at(draw(st.none() | moments))
            stays.append(Stay(slot, len(stays), 8, *times, draw(st.booleans()), tested))
    start, end = sorted([draw(moments), draw(moments)])
    return Uptime(uuid4(), 3, Interval(at(start), at(end)), stays), stays


def verdict(stays, slot, now, site_swaps_claims):
    """The manual's rules, for one slot at one moment."""

    def is_past(moment):
        return moment is not None and moment <= now

    def has_a_successor(stay):
        return any(
            each.slot == stay.slot and each.node > stay.node and is_past(each.ordered_at)
            for each in stays
        )

    def is_doubted(stay):
        swapped_at = next(s.ordered_at for s in stays if s.slot == stay.slot and s.node > stay.node)
        return now < swapped_at + timedelta(hours=1) or not is_past(stay.tested_at)

    used = [each for each in stays if is_past(each.ready_at)]
    last = next((each for each in reversed(used) if each.slot == slot), None)
    if last and not is_past(last.stopped_at):
        return "delivered"
    swapped = [each for each in used if each.is_claimed and has_a_successor(each)]
    is_rationed = not site_swaps_claims or any(map(is_doubted, swapped))
    is_withheld = last and last.is_claimed and not has_a_successor(last) and is_rationed
    return "uncredited" if is_withheld else "credited"


def figures(uptime, start, end, site_swaps_claims):
    period = Interval(at(start), at(end))
    return astuple(uptime.gpu_hours(period, usual_gpus=8, site_swaps_claims=site_swaps_claims))


@given(histories(), st.booleans())
def test_each_booked_hour_is_delivered_credited_or_withheld_as_the_rules_say(history, swaps):
    uptime, stays = history
    booked = [at(hour) for hour in range(HORIZON) if at(hour) in uptime.term]
    verdicts = [verdict(stays, slot, now, swaps) for slot in range(3) for now in booked]
    parts = [8 * verdicts.count(kind) for kind in ("delivered", "credited", "uncredited")]

    assert figures(uptime, 0, HORIZON, swaps) == pytest.approx([8 * len(verdicts), *parts])


@given(histories(), st.booleans(), st.lists(st.floats(0, HORIZON), min_size=3, max_size=3))
def test_periods_add_up(history, swaps, cuts):
    (uptime, _), (start, cut, end) = history, sorted(cuts)
    halves = figures(uptime, start, cut, swaps), figures(uptime, cut, end, swaps)

    assert list(map(sum, zip(*halves, strict=True))) == pytest.approx(
        figures(uptime, start, end, swaps), abs=1e-6
    )
