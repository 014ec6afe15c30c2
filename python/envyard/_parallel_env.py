"""One world as a `pettingzoo.ParallelEnv`. PettingZoo is imported only when this module is."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gymnasium import Space

from . import _native
from ._flatland_values import for_attribute
from ._making import EnvConfig
from ._single import SingleEnvOwner

if TYPE_CHECKING or importlib.util.find_spec("pettingzoo") is None:
    Base = object
else:
    from pettingzoo import ParallelEnv as Base

ByAgent = dict[Any, Any]


class WorldOwner(SingleEnvOwner):
    """What PettingZoo's two interfaces have in common."""

    _HAS_MANY_AGENTS = True
    _NOT_COPIED = (*SingleEnvOwner._NOT_COPIED, "_world")

    _world: _native.World
    _spaces: dict[Any, tuple[Space[Any], Space[Any]]]

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        SingleEnvOwner.__init__(self, config, pool)
        facts = pool.describe()
        # Made on first use, since there may be thousands of agents. A Python env's come over with their classes.
        vars(self).update(_spaces={}, _world=config.native.World(pool))
        if self.backend == "python" and config.in_own_interpreter and not config.options.get("filters"):
            with contextlib.suppress(Exception):
                observations, actions = (config.attribute(pool, f"{side}_space") for side in ("observation", "action"))
                self._spaces = {agent: (observations[agent], actions[agent]) for agent in facts["agents"]}
        own = {"possible_agents": facts["agents"], "render_mode": config.render_mode(pool)}
        vars(self).update(own, metadata={"render_modes": [], **facts["metadata"]})

    def observation_space(self, agent: Any) -> Space[Any]:
        """One agent's observation space: the same object every time."""
        return self._spaces_of(agent)[0]

    def action_space(self, agent: Any) -> Space[Any]:
        """One agent's action space: the same object every time."""
        return self._spaces_of(agent)[1]

    @property
    def observation_spaces(self) -> ByAgent:
        """Every possible agent's observation space."""
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    @property
    def action_spaces(self) -> ByAgent:
        """Every possible agent's action space."""
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    def _spaces_of(self, agent: Any) -> tuple[Space[Any], Space[Any]]:
        if agent not in self._spaces:
            self._spaces[agent] = self._world.spaces(agent)
        return self._spaces[agent]

    def state(self) -> Any:
        """The env's view of the whole world, if it has one."""
        try:
            return self.call("state")
        except AttributeError:
            raise NotImplementedError(f"{self} has no global state") from None

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a method of the env, or reads an attribute that is no method."""
        self._may_be_changed = True
        return self._pool.call(0, name, *for_attribute(self._config.id, name, (args, kwargs)))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "possible_agents" and list(value) != self.possible_agents:
            raise AttributeError("`possible_agents` is fixed when the env is made")
        super().__setattr__(name, value)


class ParallelEnv(WorldOwner, Base):
    """One world. `make_parallel` builds it. The episode is over when `agents` is empty."""

    _SHARED = (*WorldOwner._SHARED, "agents")

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        WorldOwner.__init__(self, config, pool)
        self._bind_step(ParallelEnv, self._world.step)

    @property
    def agents(self) -> list[Any]:
        """The agents that act in the next step."""
        return self._world.agents()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Starts an episode, and returns the first agents' observations and infos."""
        return self._followed_reset(lambda seed, options: self._world.reset(seed, options), seed, options)

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Takes the live agents' actions. An agent is reported on the step that ends it, and never after."""
        return self._followed_step(self._world.step, actions)

    def restore(self, data: bytes) -> tuple[ByAgent, ByAgent]:
        """Returns to a snapshot, and gives its observations and infos. For a Python env this runs its pickle."""
        return self._followed_restore(self._world.restore, data)


class GameByAgent(ParallelEnv):
    """A turn-based game in the same shape, whose `agents` is its mover. Ignore the observations of those who wait."""

    _TAKES_TURNS = True
