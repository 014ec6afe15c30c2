"""What every env class that holds a pool has in common."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle

from . import _gymnasium, _native
from ._attributes import Attributes, CallerAttributes, WorkerAttributes
from ._errors import SnapshotError
from ._making import EnvConfig, local_server_of
from ._native_attributes import NativeAttributes

# The runtime's time limit has these, on every backend.
TIME_LIMIT_ATTRIBUTES = ("_max_episode_steps", "_elapsed_steps")


class PoolOwner:
    """Holds a pool, and can be pickled and copied through a snapshot."""

    backend: str
    """`"native"` or `"python"`."""

    _config: EnvConfig
    _pool: _native.Pool
    _attributes: dict[int, Attributes]
    _was_reset = _may_be_changed = False

    # A copy makes these anew, and takes over all other attributes.
    _NOT_COPIED: tuple[str, ...] = ("_config", "_pool", "_attributes", "_native_step")
    _HAS_MANY_AGENTS = _TAKES_TURNS = False

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        facts = pool.describe()
        vars(self).update(_config=config, _pool=pool, _attributes={}, backend=facts["backend"])
        takes_turns = config.native.World.takes_turns(pool)
        if (bool(facts["agents"]), takes_turns) != (self._HAS_MANY_AGENTS, self._TAKES_TURNS):
            pool.close()
            if takes_turns:
                raise ValueError(f"{config.id or 'the env'} is an AEC env: use make_aec or make_aec_vec")
            many, one = "many agents: use make_parallel or make_parallel_vec", "a single agent: use make or make_vec"
            raise ValueError(f"{config.id or 'the env'} has {many if facts['agents'] else one}")

    def _bind_step(self, owner: type, native: Any) -> None:
        """Lets callers reach the native `step` with no Python frame between, unless a subclass has its own."""
        if getattr(type(self), "step", None) is vars(owner)["step"]:
            vars(self).update(step=native, _native_step=native)

    def _use_native_step(self, wanted: bool) -> None:
        """Switches between that and the class's method. A `step` that the user has assigned stays."""
        own = vars(self)
        if "_native_step" in own and own.get("step", own["_native_step"]) is own["_native_step"]:
            own.pop("step", None)
            own.update({"step": own["_native_step"]} if wanted else {})

    def _attributes_of(self, env: int) -> Attributes:
        if env not in self._attributes:
            server = local_server_of(self._pool) if self._config.is_lone else None
            if self.backend == "native":
                self._attributes[env] = NativeAttributes(self._pool, env, self._config.registration)
            else:
                self._attributes[env] = (
                    CallerAttributes(self._pool, server) if server else WorkerAttributes(self._pool, env)
                )
        return self._attributes[env]

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        return self._pool.snapshot()

    def filter_statistics(self) -> list[dict[str, Any]]:
        """What each normalising filter has learnt: its `name`, `count`, `mean` and `var`."""
        return self._pool.filter_statistics()

    def set_filter_statistics(self, statistics: Sequence[Mapping[str, Any]]) -> None:
        """Takes what `filter_statistics` gave, for any number of envs."""
        self._may_be_changed = True
        self._pool.set_filter_statistics([dict(each) for each in statistics])

    def freeze_filters(self, frozen: bool = True) -> None:
        """Stops the filters' learning, as for an evaluation, or lets it go on."""
        self._may_be_changed = True
        self._pool.freeze_filters(frozen)

    def _has_state(self) -> bool:
        """Whether the pool may differ from a new one."""
        is_touched = self._may_be_changed or any(each.may_be_changed for each in self._attributes.values())
        return self._pool.is_running() or self._was_reset or is_touched

    def __reduce__(self) -> tuple[Any, ...]:
        own = vars(self)
        copied = {name: it for name, it in own.items() if name not in self._NOT_COPIED}
        if copied.get("step") is own.get("_native_step"):
            copied.pop("step", None)
        # Copies of a new pool are new too: each draws its own entropy, and envs that have no snapshots can be copied.
        try:
            snapshot = self.snapshot() if self._has_state() else None
        except SnapshotError as error:
            raise SnapshotError(f"these envs cannot be copied, since they have been used or changed: {error}") from None
        # A later release may have the id natively, and this pool's state is its backend's.
        config = self._config.with_options(backend=self.backend)
        return _unpickle, (type(self), cloudpickle.dumps((config, copied)), snapshot)


def attribute_of(pool: _native.Pool, env: int, name: str) -> Any:
    """A copy of one env's attribute, or a function that calls its method."""
    try:
        return pool.get_attr(env, name)
    except TypeError:  # It is a method.
        return lambda *args, **kwargs: pool.call(env, name, args, kwargs)


def _unpickle(cls: type[PoolOwner], pickled: bytes, snapshot: bytes | None) -> PoolOwner:
    config, copied = _gymnasium.Unpickler(io.BytesIO(pickled)).load()
    return rebuild(cls, config, copied, snapshot)


def rebuild(cls: type[PoolOwner], config: EnvConfig, copied: dict[str, Any], snapshot: bytes | None) -> PoolOwner:
    """New envs in the state of those that were pickled."""
    owner = cls(config, config.build())
    vars(owner).update(copied)
    if snapshot is not None:
        owner._pool.restore(snapshot)
        owner._may_be_changed = True
        for attributes in owner._attributes.values():
            attributes.note_restore()
    return owner
