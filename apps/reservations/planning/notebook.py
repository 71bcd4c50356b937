from collections import defaultdict
from collections.abc import Hashable, Iterable

from apps.reservations.planning.hall import Stay
from apps.reservations.planning.plan import Plan
from apps.reservations.planning.spans import Span


class Notebook:
    """A diary in memory, for trying out a stream of orders."""

    def __init__(self) -> None:
        self.stays: dict[Hashable, Stay] = {}
        self._by_day: dict[int, dict[Hashable, Stay]] = defaultdict(dict)

    def during(self, span: Span) -> Iterable[Stay]:
        if (span.closes - span.opens).days > len(self._by_day):
            return list(self.stays.values())
        return {
            key: s for day in _days(span) for key, s in self._by_day.get(day, {}).items()
        }.values()

    def of_pod(self, pod: int) -> Iterable[Stay]:
        return [stay for stay in self.stays.values() if stay.pod == pod]

    def carry_out(self, plan: Plan) -> None:
        for key, stay in plan.changes.items():
            if old := self.stays.pop(key, None):
                for day in _days(old.span):
                    del self._by_day[day][key]
            if stay:
                self.stays[key] = stay
                for day in _days(stay.span):
                    self._by_day[day][key] = stay


def _days(span: Span) -> range:
    return range(span.opens.toordinal(), span.closes.toordinal() + 1)
