"""Shows a PettingZoo parallel env as one env whose spaces are Dicts by agent. `parallel.rs` is the other end."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import itertools
import struct
from typing import Any, Callable, Iterator

import numpy as np

from . import spaces
from .codec import InfosByAgent
from .failure import Failure, malformed

PRESENT, TERMINATED, TRUNCATED, WAITING = 1, 2, 4, 8


class Reported(dict):  # type: ignore[type-arg]
    """The observations of the agents that are reported, and every possible agent's reward and flags."""

    results = b""


class World:
    """Reports an agent from the call in which it appears to the step that ends it, and again if it comes back."""

    _sends_state = False

    def __init__(self, env: Any) -> None:
        from gymnasium.spaces import Dict

        self.env = env
        self._slots = {agent: slot for slot, agent in enumerate(env.possible_agents)}
        self.observation_space = Dict([(agent, env.observation_space(agent)) for agent in self._slots])
        self.action_space = Dict([(agent, env.action_space(agent)) for agent in self._slots])
        # Each live agent's latest observation, since many envs give none on the step that ends it.
        self._live: dict[Any, Any] = {}
        # The agents that have ended, and of those the ones that the env goes on reporting.
        self._ended: set[Any] = set()
        self._lingering: set[Any] = set()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Snapshots of format 1 do not tell the two apart.
        vars(self).update({"_lingering": set(state["_ended"]), **state})

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env if hasattr(self.env, name) else self._holder(name), name)

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        """Sets an attribute of the innermost env, if that has it."""
        setattr(self._holder(name), name, value)

    def send_state(self) -> Any:
        """The global state, which from now on goes with every info too."""
        try:
            state = np.array(self.env.state())
        except (AttributeError, NotImplementedError) as error:
            raise Failure("MissingAttribute", f"the env has no global state: {error}") from None
        self._sends_state = True
        return state

    def _holder(self, name: str) -> Any:
        """PettingZoo's conversion from AEC hides the attributes of the env inside."""
        inner = getattr(self.env, "unwrapped", self.env)
        return inner if hasattr(inner, name) else self.env

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Reported, dict[Any, Any]]:
        """Starts an episode."""
        observations, infos = _dicts(self.env.reset(seed=seed, options=options), "observations", "infos")
        self._live, self._ended, self._lingering = {}, set(), set()
        if not self.env.agents:
            raise Failure("MalformedResult", "`agents` is empty after the reset")
        joined = {agent: observations[agent] for agent in self.env.agents if agent in observations}
        return self._report(joined, {}, {}, {}), self._infos(infos, joined, observations)

    def step(self, actions: dict[Any, Any]) -> tuple[Reported, float, bool, bool, dict[Any, Any]]:
        """Steps the live agents. The world terminates when none is left."""
        result = self.env.step({agent: actions[agent] for agent in self._live})
        *results, infos = _dicts(result, "observations", "rewards", "terminations", "truncations", "infos")
        reported = self._report(*results)
        return reported, 0.0, not self._live, False, self._infos(infos, reported, results[0])

    def _report(self, observations: Any, rewards: Any, terminated: Any, truncated: Any) -> Reported:
        earned, flags = [0.0] * len(self._slots), bytearray(len(self._slots))
        reported, playing = Reported(), dict.fromkeys(self.env.agents)
        joining = (agent for agent in observations if agent in playing or agent in terminated)
        self._lingering = {agent for agent in self._lingering if agent in observations}
        for agent in {**self._live, **playing, **dict.fromkeys(joining)}:
            if agent in self._ended:
                plays_on = agent in playing and not (terminated.get(agent) or truncated.get(agent))
                if agent not in observations or (agent in self._lingering and not plays_on):
                    continue
                # One that has been away may end as it comes back, but many envs list all agents on their last step.
                if not plays_on and not rewards.get(agent):
                    continue
                self._ended.remove(agent)
            if agent not in self._slots:
                raise Failure("MalformedResult", f"the agent {agent!r} is not among `possible_agents`")
            slot = self._slots[agent]
            ending = TERMINATED * bool(terminated.get(agent)) | TRUNCATED * bool(truncated.get(agent))
            # One that leaves without a reason has been cut short.
            ending = ending or TRUNCATED * (agent not in playing)
            if agent not in observations and not (ending and agent in self._live):
                raise Failure("MalformedResult", f"there is no observation for the agent {agent!r}")
            reported[agent] = self._live[agent] = observations.get(agent, self._live.get(agent))
            earned[slot], flags[slot] = checked_reward(rewards.get(agent, 0.0), agent), PRESENT | ending
            if ending:
                del self._live[agent]
                self._ended.add(agent)
                self._lingering.add(agent)
        reported.results = struct.pack(f"={len(earned)}d", *earned) + flags
        return reported

    def _infos(self, infos: dict[Any, Any], reported: dict[Any, Any], observations: dict[Any, Any]) -> InfosByAgent:
        """Those of the reported agents, unless they are empty, and any entries that are no agent's."""
        slots = self._slots
        kept = InfosByAgent(
            {key: info for key, info in infos.items() if (key in reported and info) or key not in slots}
        )
        if not observations.keys() <= slots.keys():
            kept["world_observations"] = {key: value for key, value in observations.items() if key not in slots}
        if self._sends_state:
            kept["global_state"] = np.asarray(self.env.state())
        return kept


def _dicts(result: Any, *names: str) -> Any:
    if (
        not isinstance(result, (tuple, list))
        or len(result) != len(names)
        or not all(isinstance(it, dict) for it in result)
    ):
        raise malformed(f"dicts of {', '.join(names)}", result)
    return result


def checked_reward(value: Any, agent: Any) -> float:
    """One agent's reward as a float."""
    if not isinstance(value, float):
        value = float(spaces.converted(value, np.dtype(float), (), f"reward of agent {agent!r}"))
    if value != value:
        raise Failure("MalformedResult", f"expected a number as the reward of agent {agent!r}, got NaN")
    return float(value)


def has_agents(env: Any) -> bool:
    """Whether this is a PettingZoo env of either kind."""
    return callable(getattr(env, "observation_space", None)) and hasattr(env, "possible_agents")


def by_agent(columns: Iterator[spaces.Column], is_stacked: bool, agents: int) -> Iterator[spaces.Column]:
    """The first agent's columns, then the second's, and so on. Agents that take turns may all have the same."""
    world = list(columns)
    return (column[:, agent] for agent in range(agents) for column in world) if is_stacked else itertools.cycle(world)


def observation_writer(world: Any, columns: Iterator[spaces.Column]) -> spaces.Writer:
    """Stores the reported agents' observations, and returns their results and what must go by message."""
    writers = [
        (agent, spaces.observation_writer(space, columns, f"observation of agent {agent!r}"))
        for agent, space in world.spaces.items()
    ]

    def write(env: int, reported: Reported) -> bytes:
        return reported.results + b"".join([store(env, reported[it]) for it, store in writers if it in reported])

    return write


def find(name: str, turn_based: bool) -> Callable[..., Any] | None:
    """What builds a PettingZoo env, given an id in its registry or a module that has a `parallel_env` or an `env`."""
    module, _, name = name.rpartition(":")
    if importlib.util.find_spec("pettingzoo") is None:
        return None
    if name.startswith("mpe"):
        importlib.import_module("mpe2")
    pettingzoo = importlib.import_module("pettingzoo")
    kinds = {"aec": "env", "parallel": "parallel_env"} if turn_based else {"parallel": "parallel_env", "aec": "env"}
    for kind in kinds:
        try:
            return functools.partial(pettingzoo.make, kind, pettingzoo.spec(kind, name))
        except Exception:  # It is not registered, or this PettingZoo has no registry.
            pass
    is_function = bool(module) and name in kinds.values()
    path = module if is_function else ".".join(filter(None, [module, name]))
    try:
        found = importlib.import_module(path) if path[:1].isalpha() else None
        return next(
            filter(callable, (getattr(found, it, None) for it in ([name] if is_function else kinds.values()))), None
        )
    except ModuleNotFoundError as error:
        if not f"{path}.".startswith(f"{error.name}."):
            raise
        return None
