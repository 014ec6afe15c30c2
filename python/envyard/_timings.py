"""Where a pool's time has gone."""

from __future__ import annotations

from typing import TypedDict

from . import _native


class Tally(TypedDict):
    """How many calls there were, their seconds together, and those of the slowest."""

    count: int
    total: float
    worst: float


class Timing(TypedDict):
    """The time of one Python env, or of one chunk of native envs."""

    envs: range
    steps: Tally
    resets: Tally


class Timings(TypedDict):
    """The time of each part, and the seconds that the caller has spent in `step`, `reset` and `recv`."""

    parts: list[Timing]
    waiting: float


def timings_of(pool: _native.Pool) -> Timings:
    """A pool's timings so far."""

    def tally(count: int, total: float, worst: float) -> Tally:
        return Tally(count=count, total=total, worst=worst)

    waiting, parts = pool.timings()
    return Timings(
        parts=[Timing(envs=range(*envs), steps=tally(*steps), resets=tally(*resets)) for *envs, steps, resets in parts],
        waiting=waiting,
    )
