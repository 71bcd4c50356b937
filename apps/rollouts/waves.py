"""How large each wave is, and when failures are too many to be chance."""

import math

FIRST_WAVE_PERCENT = 5
CHANCE = 0.01
PRIOR_FAILURES, PRIOR_RUNS = 1, 50


def size_of(wave: int, nodes: int) -> int:
    """Of a wave after the canary. Each is twice the last."""
    return max(2, math.ceil(nodes * FIRST_WAVE_PERCENT / 100)) << (wave - 1)


def background_rate(failures: int, runs: int) -> float:
    return (failures + PRIOR_FAILURES) / (runs + PRIOR_RUNS)


def chance_of(failures: int, runs: int, rate: float) -> float:
    """Of at least so many, if the build has nothing to do with them."""
    exactly, fewer = (1 - rate) ** runs, 0.0
    for count in range(failures):
        fewer += exactly
        exactly *= (runs - count) / (count + 1) * rate / (1 - rate)
    return max(1 - fewer, 0)


def blames_the_build(failures: int, runs: int, rate: float) -> bool:
    """One failure never does, however spotless the fleet's record."""
    return failures > 1 and chance_of(failures, runs, rate) < CHANCE
