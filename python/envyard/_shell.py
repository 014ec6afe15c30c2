"""What every env class that holds a pool has in common."""

from __future__ import annotations

from typing import Any

import cloudpickle

from . import _native
from ._making import Order


class Shell:
    """Holds a pool, and can be pickled and copied through a snapshot."""

    backend: str
    """`"native"` or `"python"`."""

    # Attributes that a copy takes over: spaces have generators of their own.
    _COPIED: tuple[str, ...] = ("observation_space", "action_space", "_np_random", "_np_random_seed")

    def __init__(self, order: Order, pool: _native.Pool) -> None:
        self._order, self._pool = order, pool
        self.backend = pool.describe()["backend"]

    def _bind(self, name: str, owner: type, native: Any) -> None:
        """Lets callers reach a native method with no Python frame between, unless a subclass has its own."""
        if getattr(type(self), name) is getattr(owner, name):
            vars(self)[name] = native

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        return self._pool.snapshot()

    def __reduce__(self) -> tuple[Any, ...]:
        copied = {name: value for name, value in vars(self).items() if name in self._COPIED}
        snapshot = self.snapshot() if self._pool.is_running() else None
        return _rebuild, (type(self), cloudpickle.dumps((self._order, copied)), snapshot)


def _rebuild(cls: type[Shell], pickled: bytes, snapshot: bytes | None) -> Shell:
    order, copied = cloudpickle.loads(pickled)
    shell = cls(order, order.build())
    vars(shell).update(copied)
    if snapshot is not None:
        shell._pool.restore(snapshot)
    return shell
