"""Worlds with many agents."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, cast

from gymnasium import Space, spaces
from numpy.typing import NDArray

from . import _flatland_values, _native
from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack, VectorOptions
from ._vec_env import VecEnv

if TYPE_CHECKING:
    from ._parallel_env import ParallelEnv


def make_parallel(env: EnvSource | None = None, **options: Unpack[Options]) -> ParallelEnv:
    """Builds one world as a `pettingzoo.ParallelEnv`. The options are those of `make`."""
    from ._parallel_env import ParallelEnv

    config = EnvConfig.of_one(env, options)
    if config.id == _flatland_values.ID and _flatland_values.builders_in(config.options):
        from .flatland._builder_env import lone_world

        if (world := lone_world(config)) is not None:
            return cast(ParallelEnv, world)
    config = config.in_caller_by_default()
    return ParallelEnv(config, config.build())


def make_parallel_vec(
    env: EnvSource | None = None, num_envs: int | None = None, **options: Unpack[VectorOptions]
) -> ParallelVecEnv:
    """Builds `num_envs` worlds that step together, as arrays `[env, agent, ...]`, with the options of `make_vec`."""
    config = EnvConfig.of_many(env, num_envs, options)
    return ParallelVecEnv(config, config.build())


def is_by_agent(world: Space[Any], agents: list[Any]) -> bool:
    """Whether a world's space is a Dict by agent id, as it is when the agents' own cannot be stacked."""
    return isinstance(world, spaces.Dict) and set(world.keys()) == set(agents)


class ParallelVecEnv(VecEnv):
    """Worlds that step together, with all the methods of a `VecEnv`. `make_parallel_vec` builds one.

    The single spaces are those of a whole world. Rewards and flags are `[env, agent]`, and the infos have three
    masks: `present` for the agents that are reported, `live` for those that act next, and `over` for the worlds
    whose episode has ended.
    """

    _HAS_MANY_AGENTS = True

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        super().__init__(config, pool)
        self.possible_agents: list[Any] = pool.describe()["agents"]
        """The agents' ids, in the order of their axis."""
        self.spec = None

    @functools.cached_property
    def state_space(self) -> Space[Any]:
        """The space of one world's global state."""
        space: Space[Any] = self._pool.get_attr(0, "state_space")
        return space

    def state(self) -> NDArray[Any]:
        """Each world's global state after the latest reset or step, as `[env, ...]`.

        From the first call on, worlds send it with every step, as `infos["global_state"]`.
        """
        try:
            states: NDArray[Any] = self._config.native.World.state(self._pool)
            return states
        except AttributeError as error:
            raise NotImplementedError(str(error)) from None
