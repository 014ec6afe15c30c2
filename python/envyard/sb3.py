"""Our envs as a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

import functools
import itertools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor

from . import _vec_env
from ._making import EnvConfig, EnvSource
from ._option_types import CommonOptions, Unpack
from ._sb3_monitor import MonitoredFactory, MonitorFiles, monitor_path
from ._sb3_parallel import Indices, ParallelVecEnv, make_parallel_vec

__all__ = ["ParallelVecEnv", "VecEnv", "make_parallel_vec", "make_vec"]

Keywords = Mapping[str, Any] | None

# The arguments of `Monitor` that we can honour without the wrapper itself.
_PLAIN_MONITOR_KEYS = {"info_keywords", "override_existing"}


def make_vec(
    env: EnvSource | None = None,
    num_envs: int | None = None,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: Callable[..., Any] | None = None,
    env_kwargs: Keywords | Sequence[Mapping[str, Any]] = None,
    vec_env_cls: Callable[..., Any] | None = None,
    vec_env_kwargs: Keywords = None,
    monitor_kwargs: Keywords = None,
    wrapper_kwargs: Keywords = None,
    *,
    env_id: EnvSource | None = None,
    n_envs: int | None = None,
    **options: Unpack[CommonOptions],
) -> VecEnv:
    """Stands in for SB3's `make_vec_env`, or for the class in its `vec_env_cls`.

    It takes the arguments of `make_vec_env`, and the options of `envyard.make_vec`.
    """
    env, num_envs = _either(env=env, env_id=env_id), _either(num_envs=num_envs, n_envs=n_envs)
    if wrapper_kwargs and wrapper_class is None:
        raise TypeError("`wrapper_kwargs` are the arguments of `wrapper_class`, which is not given")
    pool_options = _options_in_place_of(vec_env_cls, dict(vec_env_kwargs or {}))
    if pool_options is None:
        if options:
            raise TypeError(f"with this `vec_env_cls` SB3 runs the envs, and has no use for {sorted(options)}")
        theirs: Any = (env, num_envs or 1, seed, start_index, monitor_dir, wrapper_class, env_kwargs, vec_env_cls)
        return make_vec_env(*theirs, vec_env_kwargs, monitor_kwargs, wrapper_kwargs)  # type: ignore

    config = _config(env, num_envs, env_kwargs, {**pool_options, **options})
    ranks = range(start_index, start_index + config.options["num_envs"])
    paths = [] if monitor_dir is None else [monitor_path(monitor_dir, rank) for rank in ranks]
    monitor = {
        key: value for key, value in (monitor_kwargs or {}).items() if (key, value) != ("allow_early_resets", True)
    }
    has_real_monitors = wrapper_class is not None or bool(monitor.keys() - _PLAIN_MONITOR_KEYS)
    if has_real_monitors:
        wrapper = wrapper_class and functools.partial(wrapper_class, **(wrapper_kwargs or {}))
        action_seeds = [None if seed is None else seed + rank for rank in ranks]
        config, paths, monitor = _with_real_monitors(config, action_seeds, paths, monitor, wrapper), [], {}
    elif (paths or monitor) and not config.options["episode_statistics"]:
        raise ValueError("`monitor_dir` and `monitor_kwargs` need `episode_statistics`, which is switched off")

    envs = VecEnv(_vec_env.VecEnv(config, config.build()), paths, **monitor)
    # A list of factories is what a `vec_env_cls` gets, and that leaves the seeding to its caller.
    if seed is not None or not isinstance(env, list | tuple):
        envs.seed(seed)
    if seed is not None and not has_real_monitors:
        envs._seed_action_spaces(seed + start_index)
    return envs


def _either(**values: Any) -> Any:
    """The value of an argument that has our name and SB3's."""
    given = [value for value in values.values() if value is not None]
    if len(given) > 1:
        raise TypeError(f"`{'` and `'.join(values)}` are two names of one argument; give only one")
    return given[0] if given else None


def _options_in_place_of(vec_env_cls: object, kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """The options with which a pool runs its envs as this class would, if there are any."""
    if vec_env_cls is vec_env.SubprocVecEnv:
        # Our workers start fresh.
        return kwargs if kwargs.pop("start_method", None) in (None, "spawn", "forkserver") else None
    if vec_env_cls is vec_env.DummyVecEnv:
        return {"workers": 0, **kwargs}
    return kwargs if vec_env_cls is None or vec_env_cls is make_vec else None


def _config(env: EnvSource | None, num_envs: int | None, env_kwargs: Any, options: dict[str, Any]) -> EnvConfig:
    if "autoreset_mode" in options:
        raise TypeError("Stable-Baselines3 always resets on the ending step, so `autoreset_mode` is no option here")
    ours = {"autoreset_mode": "SameStep"}
    if isinstance(env, str) and isinstance(env_kwargs, Mapping):
        # SB3 hands these to `gymnasium.make`, which takes some for itself. Our envs run without its checker anyway.
        env_kwargs = {name: value for name, value in env_kwargs.items() if name != "disable_env_checker"}
        for name in {"max_episode_steps", "render_mode"} & env_kwargs.keys() - options.keys():
            ours[name] = env_kwargs.pop(name)
    if env_kwargs is not None:
        options["env_kwargs"] = env_kwargs
    # SB3 never compares the spaces of its envs.
    options.setdefault("vector_kwargs", {"observation_mode": "different"})
    config = EnvConfig.of_many(env, num_envs, options).with_options(**ours)
    config.options.setdefault("episode_statistics", True)
    return config


def _with_real_monitors(
    config: EnvConfig,
    action_seeds: Sequence[int | None],
    paths: Sequence[str],
    monitor_kwargs: Mapping[str, Any],
    wrapper: Callable[[Any], Any] | None,
) -> EnvConfig:
    options, count = dict(config.options), len(action_seeds)
    if options.get("preprocess") or options.get("backend") == "native":
        raise ValueError(
            "`wrapper_class` and these `monitor_kwargs` wrap Python envs, so they cannot go with `preprocess` or "
            'backend="native"; use `filters`, or a wrapper around the whole vector env'
        )
    sources: Any = config.env if isinstance(config.env, list | tuple) else [config.env] * count
    if len(sources) != count:
        raise ValueError(f"there are {len(sources)} factories for {count} envs")
    limit = options.pop("max_episode_steps", None)
    each = itertools.zip_longest(sources, action_seeds, paths)
    factories = [MonitoredFactory(env, limit, seed, path, monitor_kwargs, wrapper) for env, seed, path in each]
    return EnvConfig.of_many(factories, count, {**options, "episode_statistics": False})


class VecEnv(vec_env.VecEnv):  # type: ignore[misc, unused-ignore]
    """Envs that step together. `make_vec` builds one."""

    def __init__(
        self,
        envs: _vec_env.VecEnv,
        monitor_paths: Sequence[str] = (),
        info_keywords: Sequence[str] = (),
        override_existing: bool = True,
    ) -> None:
        self._envs, self._pool, self.backend = envs, envs._pool, envs.backend
        self._actions: Any = None
        self.filter_statistics, self.set_filter_statistics = envs.filter_statistics, envs.set_filter_statistics
        self.freeze_filters = envs.freeze_filters
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {key: value for key, value in envs.metadata.items() if key != "autoreset_mode"}
        # Such a `Monitor` may see a whole game where we see its lives. It cannot see a time limit of ours, though.
        has_our_limit = (envs._config.options.get("max_episode_steps") or 0) > 0
        self._has_monitor = None if has_our_limit else bytes(self._has_wrapper(Monitor, None))
        self._info_keywords, self._files = tuple(info_keywords), None
        if monitor_paths:
            self._files = MonitorFiles(monitor_paths, getattr(envs.spec, "id", None), info_keywords, override_existing)

    def _seed_action_spaces(self, seed: int) -> None:
        """A Python env may sample its own, as for an opponent."""
        self.action_space.seed(seed)
        for env in range(self.num_envs if self.backend == "python" else 0):
            self._pool.call(env, "action_space.seed", (seed + env,), {})

    def reset(self) -> Any:
        """Resets every env, with the seeds and options that `seed` and `set_options` have left."""
        observations, _ = self._pool.reset(seed=self._seeds, options=[options or None for options in self._options])
        self.reset_infos = self._pool.each_info()
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Any) -> None:
        """Keeps the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> Any:
        """Steps, and returns observations, rewards, dones and a list of infos."""
        results = self._pool.step_for_sb3(self._actions, self.reset_infos, self._has_monitor)
        if self._files is not None or self._info_keywords:
            self._log_episodes(*results[2:])
        return results

    def _log_episodes(self, dones: Any, infos: Sequence[dict[str, Any]]) -> None:
        for env in np.flatnonzero(dones).tolist():
            info = infos[env]
            if "episode" in info:
                info["episode"].update({key: info[key] for key in self._info_keywords})
                if self._files is not None:
                    self._files.write(env, info)

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        return self._envs.snapshot()

    def restore(self, data: bytes) -> Any:
        """Returns to a snapshot, and gives its observations. For Python envs this runs their pickles."""
        observations, _ = self._envs.restore(data)
        self._reset_seeds()
        self._reset_options()
        return observations

    def apply(self, function: Callable[[Any], Any], indices: Indices = None) -> list[Any]:
        """Calls `function(env)` where each of these Python envs lives, and returns the results."""
        return self._envs.apply(function, indices)

    def close(self) -> None:
        """Closes every env, and ends the threads and workers."""
        if self._files is not None:
            self._files.close()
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
        return self._has_wrapper(wrapper_class, indices)

    def _has_wrapper(self, wrapper_class: type[Any], indices: Indices) -> list[bool]:
        name = f"{wrapper_class.__module__}.{wrapper_class.__qualname__}"
        return [self.backend == "python" and name in self._get(env, "envyard:classes") for env in self._rows(indices)]

    def _rows(self, indices: Indices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _get(self, env: int, name: str) -> Any:
        if name == "render_mode" or (self.backend == "native" and name in ("spec", "metadata")):
            return getattr(self._envs, name)
        if name in ("observation_space", "action_space"):
            return self._envs._space_of(env, name)
        try:
            return self._pool.get_attr(env, name)
        except TypeError:  # It is a method.
            return functools.partial(self._call, env, name)

    def _call(self, env: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._pool.render(env) if name == "render" else self._pool.call(env, name, args, kwargs)
