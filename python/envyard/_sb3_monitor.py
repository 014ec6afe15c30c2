"""Stable-Baselines3's `Monitor` for our envs: its files, and the real wrapper where an option needs it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor, ResultsWriter
from stable_baselines3.common.vec_env.patch_gym import _patch_env

from ._gymnasium import NO_TIME_LIMIT


def monitor_path(folder: str | os.PathLike[str], rank: int) -> str:
    """The file that `make_vec_env` gives the env of this rank."""
    return os.path.join(os.path.abspath(folder), f"{rank}.{Monitor.EXT}")


class MonitorFiles:
    """Writes the episodes that a pool reports into one monitor file for each env, so that native envs stay native."""

    def __init__(self, paths: Sequence[str], env_id: str | None, keys: Sequence[str], replace: bool) -> None:
        self._start, self._keys = time.time(), tuple(keys)
        header: dict[str, float | str] = {"t_start": self._start, "env_id": str(env_id)}
        # Only a writer that replaces its file writes the header.
        self._writers = [ResultsWriter(path, header, self._keys, replace or not os.path.exists(path)) for path in paths]

    def write(self, env: int, info: Mapping[str, Any]) -> None:
        """Adds the row of the episode in this info."""
        episode = info["episode"]
        row = {"r": round(episode["r"], 6), "l": episode["l"], "t": round(time.time() - self._start, 6)}
        self._writers[env].write_row({**row, **{key: info[key] for key in self._keys}})

    def close(self) -> None:
        """Closes the files."""
        for writer in self._writers:
            writer.close()


@dataclasses.dataclass(frozen=True)
class MonitoredFactory:
    """Builds one env in a `Monitor`, with the user's wrapper around that."""

    env: str | EnvSpec | Callable[..., Any]
    max_episode_steps: int | None
    action_seed: int | None
    path: str | None
    monitor_kwargs: Mapping[str, Any]
    wrapper: Callable[[Any], Any] | None
    since: float = dataclasses.field(default_factory=time.time)

    def __call__(self, **kwargs: Any) -> Any:
        env = self._limited_env(kwargs)
        if self.action_seed is not None:
            env.action_space.seed(self.action_seed)
        if self.path is not None or self.monitor_kwargs or not is_wrapped(env, Monitor):
            env = self._monitored(env)
        return env if self.wrapper is None else self.wrapper(env)

    def _limited_env(self, kwargs: dict[str, Any]) -> Any:
        """The time limit goes inside the `Monitor`, which would not see the endings otherwise."""
        limit = self.max_episode_steps
        if callable(self.env):
            env = _patch_env(self.env(**kwargs))
            return env if limit is None or limit < 0 else gymnasium.wrappers.TimeLimit(env, limit)
        limit = NO_TIME_LIMIT if limit == -1 else limit
        # Wrappers that were written for `make_vec_env` count on its render mode, where the env takes one.
        if "render_mode" not in kwargs:
            with contextlib.suppress(TypeError):
                return gymnasium.make(self.env, limit, render_mode="rgb_array", **kwargs)
        return gymnasium.make(self.env, limit, **kwargs)

    def _monitored(self, env: Any) -> Monitor[Any, Any]:
        started = self._start_of_file()
        if started is None or started < self.since:
            return Monitor(env, self.path, **self.monitor_kwargs)
        # The env is being rebuilt after a failure, and goes on with its file.
        monitor: Monitor[Any, Any] = Monitor(env, self.path, **{**self.monitor_kwargs, "override_existing": False})
        monitor.t_start = started
        return monitor

    def _start_of_file(self) -> float | None:
        with contextlib.suppress(OSError, ValueError, KeyError), open(self.path or "") as file:
            return float(json.loads(file.readline().removeprefix("#"))["t_start"])
        return None
