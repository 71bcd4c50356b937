"""How often every BMC is asked a routine question. A large hall's rounds take longer, not more."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from django.conf import settings

SHORTEST = timedelta(seconds=60)
TICK = timedelta(seconds=2)


@dataclass(frozen=True)
class Round:
    nodes: int
    period: timedelta = SHORTEST

    @classmethod
    def paced(cls, nodes: int) -> Self:
        return cls(nodes, max(SHORTEST, timedelta(seconds=nodes / settings.BMC_POLLS_PER_SECOND)))

    @property
    def most_in_a_tick(self) -> int:
        """Twice its share, which leaves room to catch up and for nodes that are asked sooner."""
        nodes = max(self.nodes, settings.BMC_POLLS_PER_SECOND * SHORTEST.total_seconds())
        return math.ceil(2 * nodes * (TICK / self.period))
