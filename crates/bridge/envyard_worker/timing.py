"""Times each env's steps and resets, under the option `timings`."""

from __future__ import annotations

import time
from typing import Any, Callable


class Timer:
    """The count, the total seconds and the worst of one kind of call."""

    def __init__(self) -> None:
        self.count, self.total, self.worst = 0, 0.0, 0.0

    def run(self, call: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        """Makes a call, and counts it."""
        started = time.perf_counter()
        try:
            return call(*arguments, **named)
        finally:
            seconds = time.perf_counter() - started
            self.count, self.total, self.worst = self.count + 1, self.total + seconds, max(self.worst, seconds)


class TimedEnv:
    """Stands for whichever env is in one place of a server."""

    def __init__(self, server: Any, index: int) -> None:
        self._server, self._index, self._steps, self._resets = server, index, Timer(), Timer()

    def step(self, action: Any) -> Any:
        """Steps the env."""
        return self._steps.run(self._server.envs[self._index].step, action)

    def reset(self, **arguments: Any) -> Any:
        """Resets the env."""
        return self._resets.run(self._server.envs[self._index].reset, **arguments)

    def report(self) -> tuple[Any, ...]:
        """What the pool's `timings.rs` reads: the number of envs, their steps and their resets."""
        return (1, *((it.count, it.total, it.worst) for it in (self._steps, self._resets)))
