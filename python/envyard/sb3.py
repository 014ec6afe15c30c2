"""Our envs as a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from . import _vec_env
from ._making import EnvConfig, EnvSource

Indices = int | Iterable[int] | None


def make_vec(
    env: EnvSource | None = None, num_envs: int | None = None, *, seed: int | None = None, **options: Any
) -> VecEnv:
    """Stands in for SB3's `make_vec_env`. The options are `envyard.make_vec`'s; `seed` is for the first reset."""
    if "autoreset_mode" in options:
        raise TypeError("Stable-Baselines3 always resets on the ending step, so `autoreset_mode` is no option here")
    config = EnvConfig.of_many(env, num_envs, {**options, "autoreset_mode": "SameStep"})
    config.options.setdefault("episode_statistics", True)
    envs = VecEnv(_vec_env.VecEnv(config, config.build()))
    if seed is not None:
        envs.seed(seed)
    return envs


class VecEnv(vec_env.VecEnv):  # type: ignore[misc, unused-ignore]
    """Envs that step together. `make_vec` builds one."""

    def __init__(self, envs: _vec_env.VecEnv) -> None:
        self._envs, self._pool, self.backend = envs, envs._pool, envs.backend
        self._actions: Any = None
        self.filter_statistics, self.set_filter_statistics = envs.filter_statistics, envs.set_filter_statistics
        self.freeze_filters = envs.freeze_filters
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {key: value for key, value in envs.metadata.items() if key != "autoreset_mode"}

    def reset(self) -> Any:
        """Resets every env, with the seeds and options that `seed` and `set_options` have left."""
        first = self._options[0]
        if all(options is first or not (options or first) for options in self._options):
            observations, _ = self._pool.reset(seed=self._seeds, options=first or None)
        else:
            if not self._pool.is_running():  # A masked reset cannot come first.
                self._pool.reset(seed=self._seeds, options=None)
            for env, options in enumerate(self._options):
                mask = np.arange(self.num_envs) == env
                observations, _ = self._pool.reset(seed=self._seeds, options={**options, "reset_mask": mask})
        self.reset_infos = self._pool.each_info()
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Any) -> None:
        """Keeps the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> Any:
        """Steps, and returns observations, rewards, dones and a list of infos."""
        return self._pool.step_for_sb3(self._actions, self.reset_infos)

    def close(self) -> None:
        """Closes every env, and ends the threads and workers."""
        self._envs.close()

    def get_images(self) -> Sequence[Any]:
        """Each env's picture."""
        if self.render_mode != "rgb_array":
            warnings.warn(f'pictures need render_mode="rgb_array", not {self.render_mode!r}', stacklevel=2)
            return [None] * self.num_envs
        return self._envs.render()

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute of each of these envs. Values come as copies, and methods are not called."""
        return [self._get(env, attr_name) for env in self._rows(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Sets an attribute of each of these envs."""
        for env in self._rows(indices):
            self._pool.set_attr(env, attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Indices = None, **method_kwargs: Any
    ) -> list[Any]:
        """Calls a method of each of these envs."""
        return [self._call(env, method_name, *method_args, **method_kwargs) for env in self._rows(indices)]

    def env_is_wrapped(self, wrapper_class: type[Any], indices: Indices = None) -> list[bool]:
        """Whether each of these envs has such a wrapper. Our episode statistics count as a `Monitor`."""
        if wrapper_class is Monitor and self._envs._config.options["episode_statistics"]:
            return [True for _ in self._rows(indices)]
        name = f"{wrapper_class.__module__}.{wrapper_class.__qualname__}"
        return [self.backend == "python" and name in self._get(env, "envyard:classes") for env in self._rows(indices)]

    def _rows(self, indices: Indices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _get(self, env: int, name: str) -> Any:
        if name == "render_mode" or (self.backend == "native" and name in ("spec", "metadata")):
            return getattr(self._envs, name)
        if name in ("observation_space", "action_space"):
            return getattr(self, name)
        try:
            return self._pool.get_attr(env, name)
        except TypeError:  # It is a method.
            return functools.partial(self._call, env, name)

    def _call(self, env: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._pool.render(env) if name == "render" else self._pool.call(env, name, args, kwargs)
