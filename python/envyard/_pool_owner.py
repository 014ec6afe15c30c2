"""What every env class that holds a pool has in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle

from . import _native
from ._making import EnvConfig


class PoolOwner:
    """Holds a pool, and can be pickled and copied through a snapshot."""

    backend: str
    """`"native"` or `"python"`."""

    # Attributes that a copy takes over: spaces have generators of their own.
    _COPIED: tuple[str, ...] = ("observation_space", "action_space", "_np_random", "_np_random_seed")
    _HAS_MANY_AGENTS = False

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        self._config, self._pool = config, pool
        facts = pool.describe()
        self.backend = facts["backend"]
        if bool(facts["agents"]) != self._HAS_MANY_AGENTS:
            pool.close()
            many, one = "many agents: use make_parallel or make_parallel_vec", "a single agent: use make or make_vec"
            raise ValueError(f"{config.id or 'the env'} has {many if facts['agents'] else one}")

    def _bind(self, name: str, owner: type, native: Any) -> None:
        """Lets callers reach a native method with no Python frame between, unless a subclass has its own."""
        if getattr(type(self), name) is getattr(owner, name):
            vars(self)[name] = native

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        return self._pool.snapshot()

    def filter_statistics(self) -> list[dict[str, Any]]:
        """What each normalising filter has learnt: its `name`, `count`, `mean` and `var`."""
        return self._pool.filter_statistics()

    def set_filter_statistics(self, statistics: Sequence[Mapping[str, Any]]) -> None:
        """Takes what `filter_statistics` gave, for any number of envs."""
        self._pool.set_filter_statistics([dict(each) for each in statistics])

    def freeze_filters(self, frozen: bool = True) -> None:
        """Stops the filters' learning, as for an evaluation, or lets it go on."""
        self._pool.freeze_filters(frozen)

    def __reduce__(self) -> tuple[Any, ...]:
        copied = {name: value for name, value in vars(self).items() if name in self._COPIED}
        snapshot = self.snapshot() if self._pool.is_running() else None
        # A later release may have the id natively, and this pool's state is its backend's.
        config = self._config.with_options(backend=self.backend)
        return _unpickle, (type(self), cloudpickle.dumps((config, copied)), snapshot)


class SingleEnvOwner(PoolOwner):
    """Holds one env. Attributes that it lacks are those of the env behind it; values come as copies."""

    def render(self) -> Any:
        """The picture or text of the render mode."""
        return self._pool.render(0)

    def close(self) -> None:
        """Closes the env, and ends its worker."""
        self._pool.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return attribute_of(self._pool, 0, name)


def attribute_of(pool: _native.Pool, env: int, name: str) -> Any:
    """A copy of one env's attribute, or a function that calls its method."""
    try:
        return pool.get_attr(env, name)
    except TypeError:  # It is a method.
        return lambda *args, **kwargs: pool.call(env, name, args, kwargs)


def _unpickle(cls: type[PoolOwner], pickled: bytes, snapshot: bytes | None) -> PoolOwner:
    config, copied = cloudpickle.loads(pickled)
    return rebuild(cls, config, copied, snapshot)


def rebuild(cls: type[PoolOwner], config: EnvConfig, copied: dict[str, Any], snapshot: bytes | None) -> PoolOwner:
    """New envs in the state of those that were pickled."""
    owner = cls(config, config.build())
    vars(owner).update(copied)
    if snapshot is not None:
        owner._pool.restore(snapshot)
    return owner
