"""One env as a `gymnasium.Env`."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import gymnasium

from . import _native
from ._making import EnvConfig, EnvSource
from ._pool_owner import SingleEnvOwner


def make(env: EnvSource | None = None, **options: Any) -> Env:
    """Builds one env from an id or a factory. The options are those of `make_vec`, but for `autoreset_mode`."""
    config = EnvConfig.of_one(env, options)
    return Env(config, config.build())


class Env(SingleEnvOwner, gymnasium.Env[Any, Any]):
    """One env. `make` builds it. Attributes that it lacks are those of the env behind it; values come as copies."""

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        SingleEnvOwner.__init__(self, config, pool)
        self.metadata = {"render_modes": [], **pool.describe()["metadata"]}
        self.observation_space, self.action_space = config.spaces(pool)
        self.render_mode, self.spec = config.render_mode(pool), config.spec(pool)
        self._bind("step", Env, pool.step_one)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode."""
        seed = None if seed is None else operator.index(seed)
        result = self._pool.reset_one(seed=seed, options=options)
        # Wrappers draw from this generator. The env has its own, with the same seed.
        gymnasium.Env.reset(self, seed=seed)
        return result

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes an action. After an ending, `reset` must come first."""
        return self._pool.step_one(action)

    def restore(self, data: bytes) -> tuple[Any, dict[str, Any]]:
        """Returns to a snapshot, and gives its observation and info. For a Python env this runs its pickle."""
        return self._pool.restore_one(bytes(memoryview(data)))

    def __setattr__(self, name: str, value: Any) -> None:
        is_ours = name.startswith("_") or name in vars(self) or hasattr(type(self), name) or "spec" not in vars(self)
        if name != "np_random" and (is_ours or not self._env_has(name)):
            super().__setattr__(name, value)
        else:
            self._pool.set_attr(0, name, value)

    def _env_has(self, name: str) -> bool:
        """Whether setting this is meant to change the env, as `gravity` is, and so must not pass unnoticed."""
        if hasattr(self, name):
            return True
        if self.backend == "native":
            with contextlib.suppress(gymnasium.error.Error), gymnasium.make(self._config.id or "") as reference:
                return hasattr(reference.unwrapped, name)
        return False
