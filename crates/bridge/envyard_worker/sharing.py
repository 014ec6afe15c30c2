"""What the caller's pickles of shared objects unpickle to. `envyard/_sharing.py` writes those pickles."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from . import caller, system


class Descriptor:
    """A file descriptor of the caller's, as `multiprocessing` expects one."""

    def __init__(self, key: int) -> None:
        self.key = key

    def detach(self) -> int:
        """A copy that belongs to whoever asks."""
        return caller.descriptor(self.key)


class CallersLock:
    """The lock of a `Value` or `Array` of the fork context, which the caller takes on our behalf."""

    def __init__(self, key: int) -> None:
        self.key = key

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        """Takes the lock, and returns whether it has."""
        return bool(caller.ask("acquire", self.key, timeout if block else 0))

    def release(self) -> None:
        """Gives the lock back."""
        caller.ask("release", self.key)

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: Any) -> None:
        self.release()

    def __reduce__(self) -> Any:
        raise TypeError('this lock is the caller\'s; make the object with multiprocessing.get_context("spawn")')


class Unreachable:
    """Stands in a module for a lock or queue that cannot be shared, and that an env may never use."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def _refuse(self, *_: Any) -> None:
        raise TypeError(self._reason)

    def __getattr__(self, name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    __enter__ = __exit__ = _refuse


def mapped(file: Descriptor | int, offset: int, size: int, is_shared: bool) -> Any:
    """Part of a file as memory: shared, or copied page by page as it is written to."""
    descriptor = os.dup(file) if isinstance(file, int) else file.detach()
    try:
        return system.map_file(descriptor, offset, size, is_shared)
    finally:
        os.close(descriptor)


def array_in(memory: Any, offset: int, shape: Any, dtype: Any, strides: Any, is_writable: bool) -> Any:
    """An array over memory."""
    array = np.ndarray(shape, dtype, memory, offset, strides)
    array.flags.writeable = is_writable and array.flags.writeable
    return array
