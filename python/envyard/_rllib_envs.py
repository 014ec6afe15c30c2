"""Our envs in the three shapes that RLlib samples from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList
from ray.rllib.env import multi_agent_env, vector_env

from . import _flatland_values, _native
from ._aec import in_turns
from ._making import EnvConfig
from ._parallel import make_parallel
from ._parallel_env import GameByAgent
from ._pool_owner import attribute_of
from ._vec_env import LazyVectorEnv, make_vec

ByAgent = dict[Any, Any]
Self = TypeVar("Self", bound="_FirstSeed")

# What stands for Flatland's infinities. Its own normalisation takes distances from 1,000 on as infinite.
MISSING, FAR = -1.0, 1000.0


class _FirstSeed:
    """An env that keeps a seed for its next reset."""

    _first_seed: Any = None
    _overrules = False

    def follow(self: Self, seed: int | Sequence[int], *, overrule: bool = False) -> Self:
        """The next reset takes this seed if it is given none, and with `overrule` in any case."""
        self._first_seed, self._overrules = seed, overrule
        return self

    def _seed_for_reset(self, given: Any) -> Any:
        first, self._first_seed = self._first_seed, None
        if first is None:
            return given
        if isinstance(given, list | tuple) and len(given) == len(first):
            return [ours if theirs is None else theirs for ours, theirs in zip(first, given)]
        return first if given is None or self._overrules else given


def in_the_runner(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A runner reserves one core, on which a worker would only add a round trip. Some options need one anyway."""
    needs_worker = any(settings.get(name) for name in ("python", "timeout", "restarts"))
    return {"workers": int(needs_worker), **settings}


def expect_frozen(settings: Mapping[str, Any], statistics: Sequence[Mapping[str, Any]]) -> None:
    """Refuses a filter that learns, given the `filter_statistics` of envs with these settings."""
    learning = {each["name"] for each in statistics}
    for each in (it if isinstance(it, Mapping) else {"name": it} for it in settings.get("filters") or []):
        if any(_native.same_word(each["name"], name) for name in learning) and not each.get("frozen"):
            raise ValueError(
                f"`{each['name']}` would learn apart in each of RLlib's runners, and checkpoints would not hold it; "
                "give it `statistics` and `frozen=True`, or normalise with RLlib's `MeanStdFilter`"
            )


class _Pool(LazyVectorEnv):
    """A pool as RLlib is to see it, also through `unwrapped`. What it lacks is the pool's."""

    def __init__(self, settings: Mapping[str, Any], autoreset_mode: str) -> None:
        settings = in_the_runner(settings)
        self._channels_last = settings.get("preprocess") and settings.pop("channels_last", False)
        self.env = envs = make_vec(**settings, autoreset_mode=autoreset_mode)
        expect_frozen(settings, envs.filter_statistics())
        self.num_envs, self.metadata, self.render_mode = envs.num_envs, envs.metadata, envs.render_mode
        self.spec, self.single_action_space = envs.spec, envs.single_action_space
        space: Any = envs.single_observation_space
        if self._channels_last:
            space = gymnasium.spaces.Box(self._arranged(space.low), self._arranged(space.high), dtype=space.dtype)
        self.single_observation_space = space

    def _arranged(self, observations: Any) -> Any:
        return np.ascontiguousarray(np.moveaxis(observations, -3, -1)) if self._channels_last else observations

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes."""
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._arranged(observations), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Steps every env."""
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        return self._arranged(observations), rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...]:
        """Each env's picture or text."""
        return self.env.render()

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env, or the options of its autoresets."""
        if name == "autoreset_options":
            self.env.autoreset_options = values
        else:
            self.env.set_attr(name, values)

    def close_extras(self, **kwargs: Any) -> None:
        """Closes every env."""
        if "env" in vars(self):
            self.env.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


class GymnasiumVectorEnv(_FirstSeed, _Pool):
    """One of our pools for a single-agent runner. `settings` are the arguments of `envyard.make_vec`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        # RLlib's loop assumes this mode, and never looks.
        super().__init__(settings, "NextStep")

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes."""
        return super().reset(seed=self._seed_for_reset(seed), options=options)


def _make_game(env: Any = None, **options: Any) -> GameByAgent:
    config = in_turns(EnvConfig.of_one(env, options))
    return GameByAgent(config, config.build())


def _finite(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _finite(part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(_finite, observation))
    is_float = isinstance(observation, np.ndarray) and observation.dtype.kind == "f"
    return np.nan_to_num(observation, nan=np.nan, posinf=FAR, neginf=MISSING) if is_float else observation


def _is_bounded(space: gymnasium.Space[Any]) -> bool:
    return isinstance(space, gymnasium.spaces.Box) and space.is_bounded()


class MultiAgentEnv(_FirstSeed, multi_agent_env.MultiAgentEnv):  # type: ignore[misc]
    """One world, whose attributes it reads and writes. `settings` are the arguments of `envyard.make_parallel`."""

    autoreset_options: dict[str, Any] | None = None
    """The options of every reset that has neither options nor a seed, as those between RLlib's episodes."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        settings = dict(settings)
        keeps_infinities = settings.pop("keep_infinities", False)
        self._takes_turns = bool(settings.get("turn_based"))
        world = (_make_game if self._takes_turns else make_parallel)(**in_the_runner(settings))
        if settings.get("filters"):
            expect_frozen(settings, world.filter_statistics())
        self.possible_agents = list(world.possible_agents)
        self._known_agents = set(self.possible_agents)
        self.agents = list(self.possible_agents)
        self.observation_spaces, self.action_spaces = world.observation_spaces, world.action_spaces
        self.metadata, self.render_mode = dict(world.metadata), world.render_mode
        self._is_flatland = self.metadata.get("name") == _flatland_values.ID
        self._skips_to_choice = self._is_flatland and world.call("skip_to_choice")
        self._hides_infinities = (
            self._is_flatland and not keeps_infinities and not all(map(_is_bounded, self.observation_spaces.values()))
        )
        super().__init__()
        self.world = world

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "world" not in vars(self):
            raise AttributeError(name)
        return getattr(self.world, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_ours = name.startswith("_") or "world" not in vars(self) or name in vars(self) or hasattr(type(self), name)
        if is_ours or not hasattr(self.world, name):
            super().__setattr__(name, value)
        else:
            setattr(self.world, name, value)

    def set_attr(self, name: str, value: Any) -> None:
        """Sets an attribute that the world has, or `autoreset_options`."""
        if name == "autoreset_options":
            self.autoreset_options = None if value is None else dict(value)
        elif hasattr(self.world, name):
            setattr(self.world, name, value)
        else:
            raise AttributeError(f"the env has no attribute `{name}`")

    def episode_results(self) -> dict[str, float]:
        """What RLlib's results show of an episode that has just ended, beside its return."""
        return {name: self.world.call(name) for name in ("score", "share_arrived") if self._is_flatland}

    def _by_agent(self, observations: ByAgent, infos: ByAgent) -> tuple[ByAgent, ByAgent]:
        """Moves the entries that belong to no agent into the one key that RLlib has for them."""
        if self._hides_infinities:
            observations = _finite(observations)
        if self._known_agents.issuperset(observations) and self._known_agents.issuperset(infos):
            return observations, infos
        common: dict[Any, Any] = {}
        for key in [key for key in infos if key not in self._known_agents]:
            common.update(infos.pop(key) if key == "__common__" else {key: infos.pop(key)})
        if others := {key: observations.pop(key) for key in list(observations) if key not in self._known_agents}:
            common["observations"] = others
        return observations, {**infos, "__common__": common}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Starts an episode."""
        seed = self._seed_for_reset(seed)
        options = options or (self.autoreset_options if seed is None else None)
        observations, infos = self._by_agent(*self.world.reset(seed=seed, options=options))
        self.agents = list(observations)
        self._leave_out_waiting({}, {}, observations, infos)
        return observations, infos

    def _leave_out_waiting(
        self, terminated: ByAgent, truncated: ByAgent, observations: ByAgent, infos: ByAgent
    ) -> None:
        """RLlib asks for an action from whoever has an observation."""
        if self._takes_turns:
            acting = self.world.agents
        elif self._skips_to_choice:
            acting = [agent for agent in self.agents if infos[agent]["has_choice"]] or self.agents
        else:
            return
        for agent in set(self.agents).difference(acting):
            if not (terminated.get(agent) or truncated.get(agent)):
                del observations[agent], infos[agent]

    def step(self, action_dict: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Steps the live agents. One that has ended is in no later dict."""
        observations, rewards, terminated, truncated, infos = self.world.step(action_dict)
        observations, infos = self._by_agent(observations, infos)
        # RLlib wants whoever is reported to be among the agents, so they leave one step later than in PettingZoo.
        self.agents = list(observations)
        self._leave_out_waiting(terminated, truncated, observations, infos)
        is_over = not self.world.agents
        is_cut_short = is_over and any(truncated[agent] and not terminated[agent] for agent in truncated)
        if is_cut_short:
            # Were the survivors flagged one by one, RLlib would call them terminated, as soon as any agent was.
            truncated = dict.fromkeys(truncated, False)
        terminated["__all__"], truncated["__all__"] = is_over and not is_cut_short, is_cut_short
        return observations, rewards, terminated, truncated, infos

    def render(self) -> Any:
        """The picture or text of the render mode."""
        return self.world.render()

    def close(self) -> None:
        """Closes the world."""
        self.world.close()


class VectorEnv(_FirstSeed, vector_env.VectorEnv):  # type: ignore[misc]
    """One of our pools for the old API stack. `settings` are the arguments of `envyard.make_vec`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.pool = _Pool(settings, "Disabled")
        self._with_listed_infos = DictInfoToList(self.pool)
        self._needs_full_reset = True
        super().__init__(self.pool.single_observation_space, self.pool.single_action_space, self.pool.num_envs)

    def _rows(self, observations: Any) -> list[Any]:
        return list(iterate(self.pool.observation_space, observations))

    def vector_reset(
        self, *, seeds: list[int] | None = None, options: list[dict[str, Any]] | None = None
    ) -> tuple[list[Any], list[Any]]:
        """Resets every env."""
        each: Any = [own or None for own in options] if options else None
        observations, infos = self._with_listed_infos.reset(seed=self._seed_for_reset(seeds), options=each)
        self._needs_full_reset = False
        return self._rows(observations), list(infos)

    def reset_at(
        self, index: int | None = None, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Any]:
        """Resets one env."""
        if self._needs_full_reset:
            self.vector_reset()
        mask = np.arange(self.num_envs) == (index or 0)
        arguments = {"seed": [seed] * self.num_envs, "options": {**(options or {}), "reset_mask": mask}}
        observations, infos = self._with_listed_infos.reset(**arguments)  # type: ignore[arg-type]
        return self._rows(observations)[index or 0], infos[index or 0]

    def restart_at(self, index: int | None = None) -> None:
        """Does nothing more than the reset that follows: the pool's `restarts` option rebuilds failed envs."""

    def vector_step(self, actions: list[Any]) -> tuple[list[Any], list[float], list[bool], list[bool], list[Any]]:
        """Steps every env. The caller resets those that end."""
        empty: Any = create_empty_array(self.action_space, len(actions))
        batch = concatenate(self.action_space, actions, empty)
        observations, rewards, terminated, truncated, infos = self._with_listed_infos.step(batch)
        return self._rows(observations), rewards.tolist(), terminated.tolist(), truncated.tolist(), list(infos)

    def get_sub_environments(self) -> list[Any]:
        """For each env, an object through which its attributes can be read and its methods called."""
        return [_SubEnv(self, index) for index in range(self.num_envs)]

    def try_render_at(self, index: int | None = None) -> Any:
        """One env's picture."""
        return self.pool.env._pool.render(index or 0)

    def close(self) -> None:
        """Closes every env."""
        self.pool.close()


class _SubEnv(gymnasium.Env[Any, Any]):
    """One env of a `VectorEnv`, which alone can step it."""

    _envs: VectorEnv
    _index: int

    def __init__(self, envs: VectorEnv, index: int) -> None:
        spaces = {"observation_space": envs.observation_space, "action_space": envs.action_space}
        vars(self).update(_envs=envs, _index=index, **spaces)

    def __setattr__(self, name: str, value: Any) -> None:
        self._envs.pool.env._pool.set_attr(self._index, name, value)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        return self._envs.reset_at(self._index, seed=seed, options=options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return attribute_of(self._envs.pool.env._pool, self._index, name)

    def render(self) -> Any:
        return self._envs.try_render_at(self._index)

    def close(self) -> None:
        # RLlib closes the parts, and never the whole.
        self._envs.close()
