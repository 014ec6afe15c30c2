"""One env as a `gymnasium.Env`."""

from __future__ import annotations

import operator
from typing import Any

import gymnasium

from . import _native, _specs
from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack
from ._single import GymnasiumStandIn, SingleEnvOwner


def make(env: EnvSource | None = None, **options: Unpack[Options]) -> Env:
    """Builds one env from an id or a factory. `Options` lists the options, and any other keyword goes to the env.

    A Python env runs in this process, unless `workers`, `python`, `timeout` or `restarts` puts it in a worker.
    """
    config = EnvConfig.of_one(env, options).in_caller_by_default()
    return Env(config, config.build())


# skrl knows an env's interface by the direct bases of its class.
class Env(SingleEnvOwner, GymnasiumStandIn, gymnasium.Env[Any, Any]):
    """One env. `make` builds it. Attributes that it lacks are those of the env behind it."""

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        SingleEnvOwner.__init__(self, config, pool)
        self.metadata = {"render_modes": [], **pool.describe()["metadata"]}
        observations, actions = config.spaces(pool)
        vars(self).update(observation_space=observations, action_space=actions, render_mode=config.render_mode(pool))
        self.spec = _specs.spec_of(config, pool)
        self._bind_step(Env, pool.step_one)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode."""
        return self._followed_reset(self._pool.reset_one, None if seed is None else operator.index(seed), options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes an action. After an ending, `reset` must come first."""
        return self._followed_step(self._pool.step_one, action)

    def restore(self, data: bytes) -> tuple[Any, dict[str, Any]]:
        """Returns to a snapshot, and gives its observation and info. For a Python env this runs its pickle."""
        return self._followed_restore(self._pool.restore_one, data)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "_max_episode_steps" and self.spec is not None:
            self.spec = _specs.with_limit(self.spec, value)
