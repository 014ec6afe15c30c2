"""Our envs as a Tianshou vector env."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray
from tianshou.env import BaseVectorEnv

from . import _vec_env
from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack
from ._pool_owner import attribute_of

__all__ = ["VectorEnv", "make_vec"]

Ids = int | Sequence[int] | NDArray[np.integer[Any]] | None


def make_vec(env: EnvSource | None = None, num_envs: int | None = None, **options: Unpack[Options]) -> VectorEnv:
    """Stands in for Tianshou's `DummyVectorEnv` or `SubprocVectorEnv`, with the options of `envyard.make_vec`."""
    if "autoreset_mode" in options:
        raise TypeError("Tianshou's collectors reset the envs themselves, so `autoreset_mode` is no option here")
    config = EnvConfig.of_many(env, num_envs, options).with_options(autoreset_mode="Disabled")
    return VectorEnv(_vec_env.VecEnv(config, config.build()))


class VectorEnv(BaseVectorEnv):  # type: ignore[misc]
    """Envs of which any can be stepped or reset, by their indices. `make_vec` builds one."""

    envs: _vec_env.VecEnv
    """The Gymnasium vector env behind this, which has the snapshots and the filters' statistics."""
    backend: str
    """`"native"` or `"python"`."""

    def __init__(self, envs: _vec_env.VecEnv) -> None:
        if isinstance(envs.single_observation_space, spaces.Tuple):
            envs.close()
            raise TypeError('Tianshou takes no Tuple observations; add filters=["flatten"]')
        self.envs, self.backend = envs, envs.backend
        # The base class would start a worker of its own for each env.
        self.env_num = self.wait_num = envs.num_envs
        self.is_async = self.is_closed = False
        self.timeout = None
        self.waiting_id: list[int] = []
        self.ready_id = list(range(self.env_num))

    @functools.cached_property
    def _action_spaces(self) -> list[spaces.Space[Any]]:
        """A collector samples its random actions from these, so each has its own generator."""
        return [copy.deepcopy(self.envs._space_of(env, "action_space")) for env in range(self.env_num)]

    def _rows(self, ids: Ids) -> NDArray[np.intp]:
        self._assert_is_not_closed()
        every = np.arange(self.env_num)
        return every if ids is None else every[np.atleast_1d(ids)]

    def _mask(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        mask = np.zeros(self.env_num, bool)
        mask[rows] = True
        if np.count_nonzero(mask) != len(rows):
            raise ValueError(f"an env is named more than once in {rows.tolist()}")
        return mask

    def _observations_of(self, rows: NDArray[np.intp], batch: Any) -> Any:
        if isinstance(batch, np.ndarray):
            return batch[rows]
        each = np.fromiter(iterate(self.envs.observation_space, batch), object, self.env_num)
        return each[rows]

    def _infos_of(self, rows: NDArray[np.intp]) -> NDArray[np.object_]:
        return np.fromiter(self.envs._pool.each_info(), object, self.env_num)[rows]

    def reset(self, env_id: Ids = None, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        """Resets these envs, and returns their observations and infos. As in Tianshou, all get the same `seed`."""
        rows = self._rows(env_id)
        seeds = None if seed is None else [seed] * self.env_num
        observations, _ = self.envs.reset(seed=seeds, options={**(options or {}), "reset_mask": self._mask(rows)})
        return self._observations_of(rows, observations), self._infos_of(rows)

    def step(self, action: Any, id: Ids = None) -> tuple[Any, ...]:
        """Steps these envs, and returns their observations, rewards, terminated, truncated and infos."""
        rows, space = self._rows(id), self.envs.single_action_space
        if action is None or len(action) != len(rows):
            raise ValueError(f"expected an action for each of the {len(rows)} envs, got {action!r}")
        # The pool takes a whole batch, and ignores the actions of the envs that are not in the mask.
        places = np.zeros(self.env_num, np.intp)
        places[rows] = np.arange(len(rows))
        if isinstance(space, spaces.Dict | spaces.Tuple):
            empty: Any = create_empty_array(space, self.env_num)
            actions: Any = concatenate(space, [action[place] for place in places.tolist()], empty)
        else:
            actions = action[places] if hasattr(action, "shape") else [action[place] for place in places]
        observations, rewards, terminated, truncated, _ = self.envs.step(actions, self._mask(rows))
        infos = self._infos_of(rows)
        for env, info in zip(rows.tolist(), infos):
            info["env_id"] = env
        return self._observations_of(rows, observations), rewards[rows], terminated[rows], truncated[rows], infos

    def seed(self, seed: int | Sequence[int | None] | None = None) -> list[list[int | None]]:
        """Seeds each env's action space, and resets the env with that seed. Env `i` gets `seed + i`."""
        self._assert_is_not_closed()
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + env for env in range(self.env_num)]
        if len(seed) != self.env_num:
            raise ValueError(f"expected a seed for each of the {self.env_num} envs, got {len(seed)}")
        for env, (space, own) in enumerate(zip(self._action_spaces, seed)):
            space.seed(own)
            if self.backend == "python":  # It may sample its own, as for an opponent.
                self.envs._pool.call(env, "action_space.seed", (own,), {})
        self.envs.reset(seed=seed)
        return [[own] for own in seed]

    def get_env_attr(self, key: str, id: Ids = None) -> list[Any]:
        """An attribute of each of these envs. Values come as copies, and methods are not called."""
        rows = self._rows(id).tolist()
        if key == "action_space":
            return [self._action_spaces[env] for env in rows]
        if key == "observation_space":
            return [self.envs._space_of(env, key) for env in rows]
        if key in ("metadata", "render_mode", "spec"):
            return [getattr(self.envs, key)] * len(rows)
        return [attribute_of(self.envs._pool, env, key) for env in rows]

    def set_env_attr(self, key: str, value: Any, id: Ids = None) -> None:
        """Sets an attribute of each of these envs."""
        for env in self._rows(id).tolist():
            if not self.envs._attributes_of(env).set(key, value):
                raise AttributeError(f'a native env has no `{key}`; use backend="python"')

    def render(self) -> list[Any]:
        """Each env's frame or text."""
        self._assert_is_not_closed()
        return list(self.envs.render())

    def close(self) -> None:
        """Closes every env, and ends the threads and workers."""
        self.envs.close()
        self.is_closed = True
