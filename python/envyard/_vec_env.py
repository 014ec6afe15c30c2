"""Many envs as a Gymnasium `VectorEnv`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from . import _native
from ._making import EnvConfig, EnvSource
from ._pool_owner import PoolOwner

Infos = dict[str, Any]
Flags = NDArray[np.bool_]


def make_vec(env: EnvSource | None = None, num_envs: int | None = None, **options: Any) -> VecEnv:
    """Builds `num_envs` envs from an id, a factory, or a list with one factory for each.

    The options are `backend`, `workers`, `python`, `autoreset_mode`, `max_episode_steps`, `render_mode`,
    `timeout`, `restarts`, `episode_statistics`, `batch_size`, `preprocess`, `filters`, `records`, `env_kwargs`,
    and `config`: a TOML file of these. Any other goes to the env's constructor.
    """
    config = EnvConfig.of_many(env, num_envs, options)
    return VecEnv(config, config.build())


class LazyVectorEnv(VectorEnv[Any, Any, Any]):
    """A vector env whose batched spaces follow from its single ones."""

    # Made on first use: the bounds of a batch of images take several times the memory of the batch.
    @functools.cached_property
    def observation_space(self) -> gymnasium.Space[Any]:  # type: ignore[override]
        """The space of a batch of observations."""
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> gymnasium.Space[Any]:  # type: ignore[override]
        """The space of a batch of actions."""
        return batch_space(self.single_action_space, self.num_envs)


class VecEnv(PoolOwner, LazyVectorEnv):
    """Envs that step together. `make_vec` builds one. Whatever it returns is the caller's to keep and change."""

    _COPIED = (*PoolOwner._COPIED, "single_observation_space", "single_action_space")

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        PoolOwner.__init__(self, config, pool)
        facts = pool.describe()
        self.num_envs = facts["num_envs"]
        self.autoreset_mode = AutoresetMode(facts["autoreset_mode"])
        self.metadata = {**facts["metadata"], "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = config.spaces(pool)
        self.render_mode, self.spec = config.render_mode(pool), config.spec(pool)
        self._bind("step", VecEnv, pool.step)

    @property
    def np_random_seed(self) -> tuple[int | None, ...]:  # type: ignore[override]
        """The seed that each env was last given."""
        seeds = map(self._pool.last_seed, range(self.num_envs))
        return tuple(None if seed is None else int.from_bytes(seed, "little") for seed in seeds)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Infos]:
        """Starts new episodes: in all envs, or in those of `options["reset_mask"]`. Env `i` gets `seed + i`."""
        return self._pool.reset(seed=seed, options=options)

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """Steps every env, and returns observations, rewards, terminated, truncated and infos."""
        return self._pool.step(actions)

    def step_into(
        self, actions: Any, observations: Any, rewards: NDArray[np.float64], terminated: Flags, truncated: Flags
    ) -> Infos:
        """Steps every env, writes into arrays shaped like those that `step` returns, and returns the infos."""
        return self._pool.step_into(actions, observations, rewards, terminated, truncated)

    def send(self, actions: Any, env_ids: Sequence[int] | NDArray[np.integer[Any]] | None = None) -> None:
        """Starts a step of these envs, by default of all, with one action for each. Needs `batch_size`."""
        ids = np.arange(self.num_envs) if env_ids is None else np.asarray(env_ids)
        if ids.ndim != 1 or (ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0)):
            raise ValueError(f"env_ids must be a list of env indices, not {env_ids!r}")
        self._pool.send(actions, ids.tolist())

    def recv(self) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """What `step` returns, for the `batch_size` envs that finish first. `infos["env_id"]` says which."""
        return self._pool.recv()

    def restore(self, data: bytes) -> tuple[Any, Infos]:
        """Returns to a snapshot, and gives its observations and infos. For Python envs this runs their pickles."""
        return self._pool.restore(bytes(memoryview(data)))

    def render(self) -> tuple[Any, ...]:
        """Each env's picture or text."""
        return self._pool.render_first(self.num_envs)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of each env, or reads an attribute that is no method."""
        if name == "render":
            return self.render()
        if self.backend == "native" and name == "np_random_seed":
            return self.np_random_seed
        if self.backend == "native" and name in ("spec", "render_mode"):
            return (getattr(self, name),) * self.num_envs
        return tuple(self._pool.call(env, name, args, kwargs) for env in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each env. As in Gymnasium, a method is called."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env. A list or tuple gives each its own value."""
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} values, one for each env, got {len(each)}")
        for env, value in enumerate(each):
            self._pool.set_attr(env, name, value)

    def close_extras(self, **kwargs: Any) -> None:
        """Closes every env, and ends the threads and workers."""
        self._pool.close()

    def __enter__(self) -> VecEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
