"""Objects that stand for one env, and pass on to it the attributes that they lack."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _gymnasium, _native
from ._attributes import Attributes
from ._making import EnvConfig
from ._native_attributes import NativeAttributes
from ._pool_owner import TIME_LIMIT_ATTRIBUTES, PoolOwner

_T = TypeVar("_T")


class StandIn:
    """Reads and writes of attributes that this object lacks go to the env."""

    # Those that this object has too, as a description of the env.
    _SHARED: tuple[str, ...] = ("render_mode",)

    def _env_attributes(self) -> Attributes:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_attributes" not in vars(self):
            raise AttributeError(name)
        attributes = self._env_attributes()
        try:
            if name in TIME_LIMIT_ATTRIBUTES:
                return attributes.pool.get_attr(attributes.env, name)
            return attributes.get(name)
        except RuntimeError as error:
            # Tools probe for private names with `hasattr`, also after `close`.
            if not name.startswith("_"):
                raise
            raise AttributeError(f"{name}: {error}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self._env_attributes()
        is_ours = name in vars(self) or hasattr(type(self), name) or name.startswith("__")
        if name in TIME_LIMIT_ATTRIBUTES:
            attributes.may_be_changed = True
            attributes.pool.set_attr(attributes.env, name, value)
        elif name in self._SHARED:
            if name not in vars(self) or vars(self)[name] != value:
                self._set_in_env(name, value)
            if name in vars(self):
                vars(self)[name] = value
        elif is_ours or not attributes.set(name, value):
            object.__setattr__(self, name, value)

    def _set_in_env(self, name: str, value: Any) -> None:
        if not self._env_attributes().set(name, value):
            raise AttributeError(f"`{name}` of this native env cannot be set")

    @property
    def unwrapped(self) -> Any:
        """The env itself if it is a Python env in this process, or else an object that stands for it."""
        found = self._env_attributes().unwrapped()
        return self if found is None else found


class GymnasiumStandIn(StandIn, _gymnasium.EnvBase):
    """One whose generator is the env's own. An env that has none leaves wrappers a spare one."""

    _SHARED = (*StandIn._SHARED, "np_random", "_np_random")
    _spare_generator: np.random.Generator | None = None

    @property  # type: ignore[misc]
    def np_random(self) -> np.random.Generator:
        """The generator from which the env draws."""
        attributes = self._env_attributes()
        try:
            found: np.random.Generator = attributes.get("np_random")
            return found
        except AttributeError:
            self._spare_generator = self._spare_generator or np.random.default_rng(attributes.last_seed())
            return self._spare_generator

    _np_random = np_random

    @property
    def np_random_seed(self) -> int:
        """The seed of that generator, or -1 if it is not known."""
        attributes = self._env_attributes()
        try:
            seed = attributes.get("np_random_seed")
        except AttributeError:
            seed = attributes.last_seed()
        return -1 if seed is None else int(seed)


class SubEnv(GymnasiumStandIn):
    """One env of a vector env, for its attributes and methods. Only the vector env can step it."""

    _attributes: Attributes

    def __init__(self, attributes: Attributes, **description: Any) -> None:
        vars(self).update(description, _attributes=attributes)

    def _env_attributes(self) -> Attributes:
        return self._attributes

    def _set_in_env(self, name: str, value: Any) -> None:
        if name.endswith("np_random") and isinstance(self._attributes, NativeAttributes):
            self._attributes.copy_generator(value)
        else:
            super()._set_in_env(name, value)

    def render(self) -> Any:
        """The env's picture or text."""
        return self._attributes.pool.render(self._attributes.env)

    def step(self, *args: Any, **kwargs: Any) -> Any:
        """Raises, as `reset` and `close` do."""
        raise RuntimeError("this would put one env out of step; use the vector env, whose `reset` takes a `reset_mask`")

    reset = close = step


class SingleEnvOwner(StandIn, PoolOwner):
    """Holds a pool of one env."""

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        PoolOwner.__init__(self, config, pool)
        this = weakref.ref(self)

        def follow() -> None:
            if (owner := this()) is not None:
                owner._use_native_step(False)

        self._env_attributes().on_follow = follow

    def _env_attributes(self) -> Attributes:
        return self._attributes_of(0)

    def _followed_step(self, step: Callable[[Any], _T], action: Any) -> _T:
        attributes = self._env_attributes()
        if not attributes.is_followed():
            self._use_native_step(True)
        return attributes.followed(step, action)

    def _followed_reset(self, reset: Callable[..., _T], seed: int | None, options: Any) -> _T:
        own = vars(self)
        own["_was_reset"] = True
        # While the native `step` is in use, the caller holds nothing that must follow the env.
        if seed is None and own.get("step", self) is own.get("_native_step"):
            return reset(seed=None, options=options)
        attributes = self._env_attributes()
        if seed is not None:
            attributes.release_generator()
            own.pop("_spare_generator", None)
        return attributes.followed(reset, seed=seed, options=options)

    def _followed_restore(self, restore: Callable[[bytes], _T], data: bytes) -> _T:
        attributes = self._env_attributes()
        result = attributes.followed(restore, bytes(memoryview(data)))
        self._was_reset = True
        attributes.note_restore()
        return result

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        return self._env_attributes().followed(self._pool.snapshot)

    def render(self) -> Any:
        """The picture or text of the render mode."""
        return self._pool.render(0)

    def close(self) -> None:
        """Closes the env, and ends its worker."""
        self._pool.close()

    def __del__(self) -> None:
        if not self._was_reset:
            for attributes in vars(self).get("_attributes", {}).values():
                attributes.note_drop_before_use()
