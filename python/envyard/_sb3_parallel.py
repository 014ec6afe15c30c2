"""Every agent of many worlds as one env of a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

import copy
import functools
import operator
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from . import _parallel
from ._making import EnvSource
from ._option_types import Options, Unpack
from ._pool_owner import attribute_of

Indices = int | Iterable[int] | None


def make_parallel_vec(
    env: EnvSource | None = None, num_envs: int | None = None, seed: int | None = None, **options: Unpack[Options]
) -> ParallelVecEnv:
    """Builds `num_envs` worlds for one shared policy. The options are those of `envyard.make_parallel_vec`."""
    if "autoreset_mode" in options:
        raise TypeError("Stable-Baselines3 always resets on the ending step, so `autoreset_mode` is no option here")
    has_statistics = bool(options.pop("episode_statistics", True))
    envs = ParallelVecEnv(
        _parallel.make_parallel_vec(env, num_envs, autoreset_mode="SameStep", **options), has_statistics
    )
    if seed is not None:
        envs.seed(seed)
    return envs


def _map(change: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, dict):
        return {key: _map(change, part) for key, part in nested.items()}
    return tuple(_map(change, part) for part in nested) if isinstance(nested, tuple) else change(nested)


class ParallelVecEnv(vec_env.VecEnv):  # type: ignore[misc, unused-ignore]
    """Worlds whose agent `a` of world `w` is env `w * agents + a`. `make_parallel_vec` builds one.

    An agent that is not in its episode has episodes of one step, with a zero observation, no reward, no
    `info["episode"]`, and `info["present"]` false.
    """

    def __init__(self, worlds: _parallel.ParallelVecEnv, has_statistics: bool = True) -> None:
        self.worlds, self.possible_agents, self.backend = worlds, worlds.possible_agents, worlds.backend
        self._pool, self._native, self._agents = worlds._pool, worlds._config.native, len(worlds.possible_agents)
        spaces = (worlds.single_observation_space, worlds.single_action_space)
        if any(_parallel.is_by_agent(space, self.possible_agents) for space in spaces):
            worlds.close()
            advice = "wrap the env in SuperSuit's `pad_observations_v0` and `pad_action_space_v0`"
            raise ValueError(f"a shared policy needs agents with equal spaces of a fixed size; {advice}")
        count = worlds.num_envs * self._agents
        super().__init__(count, *self._native.World(self._pool).spaces(self.possible_agents[0]))
        self.metadata = {key: value for key, value in worlds.metadata.items() if key != "autoreset_mode"}
        self._has_statistics, self._actions = has_statistics, None
        self._live = np.zeros(count, bool)
        # What agents got on the step in which they joined, which counts towards their first.
        self._owed, self._returns, self._lengths = np.zeros(count), np.zeros(count), np.zeros(count, int)
        self._started = time.time()

    def _by_row(self, batch: Any) -> Any:
        return _map(lambda array: array.reshape(self.num_envs, *array.shape[2:]), batch)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """World `i` gets `seed + i` at the next reset."""
        first = super().seed(seed)[0]
        self._seeds = [first + row // self._agents for row in range(self.num_envs)]
        return self._seeds

    def reset(self) -> Any:
        """Resets every world, with the seed and the options that its first agent has been given."""
        options = [options or None for options in self._options[:: self._agents]]
        observations, infos = self._pool.reset(seed=self._seeds[:: self._agents], options=options)
        self.reset_infos, self._live = self._native.World.agent_infos(self._pool, False), infos["live"].ravel()
        self._owed[:] = self._returns[:] = self._lengths[:] = 0
        self._reset_seeds()
        self._reset_options()
        return self._by_row(observations)

    def step_async(self, actions: Any) -> None:
        """Keeps the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> Any:
        """Steps, and returns observations, rewards, dones and a list of infos."""
        actions = _map(lambda it: np.reshape(it, (-1, self._agents, *np.shape(it)[1:])), self._actions)
        observations, rewards, terminated, truncated, batched = self._pool.step(actions)
        observations, rewards, terminated, truncated = self._by_row((observations, rewards, terminated, truncated))
        infos, over = self._native.World.agent_infos(self._pool, True), np.repeat(batched["over"], self._agents)
        was_live, self._live = self._live, batched["live"].ravel()
        has_ended = terminated | truncated | over
        # One that ends as it joins has an episode of its own, so that its reward is not lost.
        is_real = was_live | (batched["present"].ravel() & has_ended)
        rewards, self._owed = np.where(is_real, rewards + self._owed, 0.0), np.where(is_real, 0.0, rewards)
        self._returns += rewards
        self._lengths += is_real
        for info, present, is_cut in zip(infos, is_real.tolist(), (truncated & ~terminated).tolist()):
            info["present"], info["TimeLimit.truncated"] = present, is_cut
        dones = has_ended | ~was_live
        for row in np.flatnonzero(dones).tolist():
            world, agent = divmod(row, self._agents)
            last, index = (batched["final_obs"][world], agent) if over[row] else (observations, row)
            self._end_episode(row, infos[row], _map(copy.copy, _map(operator.itemgetter(index), last)))
        if over.any():
            for row, info in enumerate(self._native.World.agent_infos(self._pool, False)):
                self.reset_infos[row] = info if over[row] else self.reset_infos[row]
        if not self._live.all():
            _map(lambda array: array.__setitem__(~self._live, 0), observations)
        return observations, rewards.astype(np.float32), dones, infos

    def _end_episode(self, row: int, info: dict[str, Any], last: Any) -> None:
        info["terminal_observation"] = last if info["present"] else _map(np.zeros_like, last)
        if info["present"] and self._has_statistics:
            seconds = round(time.time() - self._started, 6)
            info["episode"] = {"r": float(self._returns[row]), "l": int(self._lengths[row]), "t": seconds}
        self._returns[row] = self._lengths[row] = 0

    def close(self) -> None:
        """Closes every world."""
        self.worlds.close()

    def get_images(self) -> Sequence[Any]:
        """Each world's picture."""
        return self.worlds.render()

    def _rows(self, indices: Indices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _for_worlds(self, indices: Indices, ask: Callable[[int], Any]) -> list[Any]:
        """Asks each world once, however many of its agents are named."""
        once = functools.cache(ask)
        return [once(row // self._agents) for row in self._rows(indices)]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute of each of these agents' worlds."""
        if attr_name == "render_mode":
            return [self.worlds.render_mode for _ in self._rows(indices)]
        if attr_name == "action_masks":
            return [
                lambda row=row: self.worlds.action_masks()[divmod(row, self._agents)] for row in self._rows(indices)
            ]
        return self._for_worlds(indices, lambda world: attribute_of(self._pool, world, attr_name))

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Sets an attribute of each of these agents' worlds."""
        self._for_worlds(indices, lambda world: self._pool.set_attr(world, attr_name, value))

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Calls a method of each of these agents' worlds. `action_masks` gives each agent's own."""
        if method_name == "action_masks":
            # MaskablePPO needs some legal action also for an agent that is absent.
            masks = self._by_row(self.worlds.action_masks()) | ~self._live[:, None]
            return list(masks[self._rows(indices)])
        return self._for_worlds(indices, lambda world: self._pool.call(world, method_name, args, kwargs))

    def env_is_wrapped(self, wrapper_class: type[Any], indices: Indices = None) -> list[bool]:
        """Our episode statistics count as a `Monitor`."""
        return [wrapper_class is Monitor and self._has_statistics for _ in self._rows(indices)]
