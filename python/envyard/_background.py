"""A call to a pool that runs on a thread of its own, while the caller does other work."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

# On the thread of a `BackgroundCall`, its `call` is that.
background = threading.local()


class Cancelled(Exception):
    """Ends the wait of a call that has been cancelled."""


class BackgroundCall(threading.Thread):
    """Starts at once. With `in_background` false it runs on the caller's thread, and has ended by then."""

    def __init__(self, work: Callable[[], Any], in_background: bool) -> None:
        super().__init__(name="envyard-call")
        self.is_cancelled, self.seconds = False, 0.0
        self._work: Callable[[], Any] | None = work
        self._value: Any = None
        self._error: Exception | None = None
        self._has_ended = threading.Event()
        if in_background:
            self.start()
        else:
            self.run()

    def run(self) -> None:
        if threading.current_thread() is self:
            background.call = self
        began, work, self._work = time.perf_counter(), self._work, None
        try:
            self._value = work and work()
        except Exception as error:
            self._error = error
        finally:
            self.seconds = time.perf_counter() - began
            self._has_ended.set()

    def wait(self, timeout: float | None) -> bool:
        """Whether the call has ended within so many seconds."""
        return self._has_ended.wait(timeout)

    def end_within(self, timeout: float | None) -> None:
        """Waits for the call, and cuts it short after so many seconds or on Ctrl-C."""
        try:
            self.wait(timeout)
        finally:
            self.is_cancelled = True
            self.wait(None)

    def result(self) -> Any:
        """What the call has returned or raised."""
        error, self._error = self._error, None
        if error is not None:
            raise error
        return self._value

    def raise_if_cancelled(self) -> None:
        """Rust calls this while it waits, as it looks for Ctrl-C, which only the main thread gets."""
        if self.is_cancelled:
            raise Cancelled
