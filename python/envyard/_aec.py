"""Games whose agents take turns."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from . import _native
from ._gymnasium import AutoresetMode, adapt_vector_env
from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack, VectorOptions
from ._parallel import ParallelVecEnv, is_by_agent
from ._vec_env import Infos

if TYPE_CHECKING:
    from ._aec_env import AECEnv


def make_aec(env: EnvSource | None = None, **options: Unpack[Options]) -> AECEnv:
    """Builds one turn-based game as a `pettingzoo.AECEnv`. The options are those of `make`."""
    from ._aec_env import AECEnv

    config = in_turns(EnvConfig.of_one(env, options).in_caller_by_default())
    return AECEnv(config, config.build())


def make_aec_vec(
    env: EnvSource | None = None, num_envs: int | None = None, **options: Unpack[VectorOptions]
) -> AECVecEnv:
    """Builds `num_envs` turn-based games that step together, one move each. The options are those of `make_vec`."""
    config = in_turns(EnvConfig.of_many(env, num_envs, options))
    return AECVecEnv(config, config.build())


def in_turns(config: EnvConfig) -> EnvConfig:
    """The same for an AEC env. A native id that the script has registered anew with PettingZoo runs in Python."""
    stock, registry = config.registration, getattr(sys.modules.get("pettingzoo"), "aec_registry", {})
    spec = registry.get(stock.id) if stock else None
    if stock and spec and (spec.entry_point, spec.kwargs, spec.max_cycles) != (stock.entry_point, {}, None):
        if config.options.get("backend", "auto") == "auto":
            config = config.with_options(backend="python")
    return config.with_options(turn_based=True)


@adapt_vector_env
class AECVecEnv(ParallelVecEnv):
    """A `ParallelVecEnv` of turn-based games, which step together by one move each. `make_aec_vec` builds one.

    Observations and actions are those of each game's mover, whose index is `infos["agent"]`. Rewards and flags are
    `[env, agent]`, and `infos["final_observations"]` has the last observation of each agent that a move has ended.
    """

    _TAKES_TURNS = True
    _latest: tuple[Any, Any] = ((), ())

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        super().__init__(config, pool)
        self._world_space = self.single_observation_space
        self._are_stacked = not is_by_agent(self._world_space, self.possible_agents)
        self._have_own_actions = is_by_agent(self.single_action_space, self.possible_agents)
        if self._are_stacked:
            self.single_observation_space = config.native.World(pool).spaces(self.possible_agents[0])[0]

    def _for_movers(self, observations: Any, infos: Infos) -> tuple[Any, Infos]:
        if self._have_own_actions:
            self._latest = infos["agent"].tolist(), infos["live"].any(axis=1).tolist()
        return _native.World.of_movers(observations, infos["agent"]) if self._are_stacked else observations, infos

    def _after_move(self, results: tuple[Any, ...]) -> tuple[Any, ...]:
        observations, rewards, terminated, truncated, infos = results
        finals = (
            _native.World.of_ended(observations, terminated, truncated)
            if self._are_stacked
            else copy.deepcopy(observations)
        )
        if self._autoreset_mode is AutoresetMode.SAME_STEP and "_final_obs" in infos:
            for env in np.flatnonzero(infos["_final_obs"]).tolist():
                finals = _with_row(self._world_space, finals, env, infos["final_obs"][env])
        if "final_observations" in infos:
            infos["own_final_observations"] = infos["final_observations"]
        infos["final_observations"] = finals
        return self._for_movers(observations, infos)[0], rewards, terminated, truncated, infos

    def _by_agent(self, actions: Any) -> Any:
        """Where action spaces differ, the pool takes a batch for each agent, and ignores all but the movers' rows."""
        if not self._have_own_actions or isinstance(actions, Mapping) or not self._latest[0]:
            return actions
        if len(actions) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} actions, one for each game, got {len(actions)}")
        by_agent = {}
        for index, agent in enumerate(self.possible_agents):
            space = self.single_action_space[agent]  # type: ignore[index]
            idle = next(iterate(batch_space(space, 1), create_empty_array(space, 1)))
            rows = [it if is_on and mover == index else idle for it, mover, is_on in zip(actions, *self._latest)]
            empty: Any = create_empty_array(space, len(rows))
            by_agent[agent] = rows if space.shape is not None else concatenate(space, rows, empty)
        return by_agent

    def reset(self, **arguments: Any) -> tuple[Any, Infos]:
        """Starts new games, with the `seed` and `options` of any vector env."""
        return self._for_movers(*super().reset(**arguments))

    def step(self, actions: Any, mask: Any = None) -> Any:
        """Makes one move in every game, and returns observations, rewards, terminated, truncated and infos."""
        return self._after_move(self._pool.step(self._by_agent(actions), mask))

    def step_async(self, actions: Any) -> None:
        """Starts a `step`, whose result `step_wait` gives."""
        super().step_async(self._by_agent(actions))

    def step_wait(self, timeout: float | None = None) -> Any:
        """What `step` returns."""
        return self._after_move(super().step_wait(timeout))

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, Infos]:
        """What `reset` returns."""
        return self._for_movers(*super().reset_wait(timeout))

    def recv(self) -> Any:
        """What `step` returns, for the `batch_size` games that finish first."""
        results = self._after_move(super().recv())
        # They are of some games only.
        self._latest = ((), ())
        return results

    def restore(self, data: bytes) -> tuple[Any, Infos]:
        """Returns to a snapshot, and gives its observations and infos."""
        return self._for_movers(*super().restore(data))

    def restore_env(self, env: int, data: bytes) -> tuple[Any, Infos]:
        """Puts what `snapshot_env` gave into any game, and returns the observations and infos of all."""
        return self._for_movers(*super().restore_env(env, data))

    def copy_env(self, source: int, targets: int | Iterable[int]) -> None:
        """Makes each of `targets` a copy of the game `source`."""
        rows = self._indices(targets)
        super().copy_env(source, rows)
        for each in filter(None, self._latest):
            for row in rows:
                each[row] = each[source]


def _with_row(space: Space[Any], batch: Any, env: int, value: Any) -> Any:
    """The batch with one env's value replaced. Arrays are written in place."""
    if isinstance(space, spaces.Dict):
        return {key: _with_row(part, batch[key], env, value[key]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_with_row(part, batch[at], env, value[at]) for at, part in enumerate(space))
    if isinstance(batch, tuple):
        return (*batch[:env], value, *batch[env + 1 :])
    batch[env] = value
    return batch
