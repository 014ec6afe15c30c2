"""One of our worlds with the interface of flatland-rl's `RailEnv`."""

from __future__ import annotations

import functools
import inspect
import pickle
import random
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _flatland_values as values
from .._parallel import make_parallel
from .._parallel_env import ByAgent, ParallelEnv
from . import _library
from ._agents import (
    ACTION_REQUIRED,
    BROKEN,
    MALFUNCTION,
    SPEED,
    STATE,
    STATES,
    WANTED_PLACE,
    Agent,
    Row,
    configuration_of,
    fraction,
)
from ._library import ReadOnlyList, TrainState, refuse
from ._rails import DistanceMap, Rail, ResourceMap

_ACTION_NAMES = ("DO_NOTHING", "MOVE_LEFT", "MOVE_FORWARD", "MOVE_RIGHT", "STOP_MOVING")
# The texts that the reference takes for actions.
_ACTIONS = {text: at for at, name in enumerate(_ACTION_NAMES) for text in (str(at), name, f"RailEnvActions.{name}")}

# What the dynamics never read, so that code may write it as it does in the reference.
_WRITABLE = frozenset(
    "obs_builder obs_dict rewards_dict dev_obs_dict dev_pred_dict agent_positions cur_episode record_steps "
    "random_seed seed_history num_resets".split()
)
# What is built at its first read, and holds for one episode.
_OF_AN_EPISODE = ("agents", "rail", "resource_map", "malfunction_process_data", "_distances")


class RailEnv(_library.RailEnv):  # type: ignore[misc]
    """A world of `Flatland-v0` for policies and observation builders that were written for flatland-rl.

    With `width` and `height` it takes the arguments of the reference's `RailEnv`, with their defaults. Without them
    it takes those of `make_parallel("Flatland-v0")`. With a `scenario` it can be stepped at once, as after `load_new`.
    """

    _world: ParallelEnv
    _rows: list[Row]
    _rows_before: list[Row] | None

    def __init__(
        self,
        width: int | None = None,
        height: int | None = None,
        rail_generator: Any = None,
        line_generator: Any = None,
        number_of_agents: int | None = None,
        obs_builder_object: Any = None,
        *,
        random_seed: int | None = None,
        record_steps: bool = False,
        **options: Any,
    ) -> None:
        named = {"width": width, "height": height, "number_of_agents": number_of_agents}
        named |= {"rail_generator": rail_generator, "line_generator": line_generator}
        builder = options.pop("obs_builder", obs_builder_object)
        arguments = values.native_arguments({name: it for name, it in named.items() if it is not None} | options)
        if width is not None and height is not None:
            arguments = _with_the_references_defaults(arguments)
            if builder is None and "observation" not in arguments and _library.IS_INSTALLED:
                from flatland.envs.observations import GlobalObsForRailEnv

                builder = GlobalObsForRailEnv()
        self._attach(make_parallel(values.ID, **without_native_observation(arguments, builder)), builder)
        self.__dict__.update(record_steps=record_steps, random_seed=random_seed, _first_seed=random_seed)
        if options.get("rewards") is not None and values.stock_name(options["rewards"]):
            self._lend_rewards(options["rewards"])
        if arguments.get("scenario") is not None:
            self._begin(self._world.reset(random_seed)[0])
            self.__dict__.update(num_resets=0)

    def _attach(self, world: ParallelEnv, builder: Any) -> None:
        own = self.__dict__
        own.update(_world=world, _rows=[], _first_seed=None, obs_builder=builder, distance_map=DistanceMap(self))
        own.update(obs_dict={}, rewards_dict={}, dev_obs_dict={}, dev_pred_dict={}, cur_episode=[], dones=None)
        own.update(random_seed=None, seed_history=[], num_resets=0, record_steps=False, action_space=[5])

    def _call(self, name: str, *arguments: Any) -> Any:
        return self._world._pool.call(0, name, arguments, {})

    def reset(
        self, regenerate_rail: bool = True, regenerate_schedule: bool = True, *, random_seed: int | None = None
    ) -> tuple[ByAgent, dict[str, ByAgent]]:
        """Starts an episode, and returns every train's observation and the infos."""
        seed = self._first_seed if random_seed is None else random_seed
        options = {"regenerate_rail": bool(regenerate_rail), "regenerate_schedule": bool(regenerate_schedule)}
        self._pass_on_changes()
        # Loading a scenario has started the episode that the first reset of `make_parallel` starts.
        is_as_loaded = self._rows and not (
            self.num_resets or self._rows_before or self._world._env_attributes().may_be_changed
        )
        if is_as_loaded and seed is None and regenerate_rail:
            self._begin(self._native_observations)
        else:
            self._begin(self._world.reset(seed, options)[0])
        if seed is not None:
            # As the reference does, so that a policy that draws from `random` plays the same episode.
            random.seed(seed)
            self.__dict__.update(random_seed=seed, _first_seed=None)
            self.seed_history += [] if self.seed_history[-1:] == [seed] else [seed]
        return self._get_observations(), self.get_info_dict()

    def step(self, action_dict: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, dict[str, ByAgent]]:
        """Steps every train, and returns the observations, rewards, dones and infos of all."""
        given = ((handle, action_dict.get(handle)) for handle in range(len(self._rows)))
        self._advance(
            {handle: _ACTIONS.get(it, it) if type(it) is str else it for handle, it in given if it is not None}
        )
        return self.obs_dict, self.rewards_dict, self.dones, self.get_info_dict()

    def _begin(self, native_observations: ByAgent) -> None:
        """Follows the world into a new episode. Rails and trains that have stayed remain the same objects."""
        own, rows = self.__dict__, self._call("_trains").tolist()
        grid, kept = self._call("grid"), {name: own.pop(name) for name in _OF_AN_EPISODE if name in own}
        if kept.get("rail") and np.array_equal(kept["rail"].grid, grid):
            own["rail"] = kept["rail"]
        if "agents" in kept and self._journeys == self._call("_journeys"):
            own["agents"] = kept["agents"]
        handles = range(len(rows))
        own.update(_rows=rows, _rows_before=None, _breakdowns=[0] * len(rows), _changed=handles)
        own.update(height=len(grid), width=grid.shape[1], agent_positions=np.full(grid.shape, -1))
        own.update(cur_episode=[], active_agents=list(handles), num_resets=self.num_resets + 1)
        own["dones"] = {handle: rows[handle][STATE] == TrainState.DONE for handle in handles} | {"__all__": False}
        own["_infos"] = {name: {} for name in ("action_required", "malfunction", "speed", "state")}
        self._show(handles, handles, native_observations)
        if self.obs_builder is not None:
            _reset_builder(self.obs_builder, self)

    def _advance(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Steps the world and follows it. Returns what the world returns."""
        self._pass_on_changes()
        for agent, row in zip(self.__dict__.get("agents", ()), self._rows):
            if agent.current_configuration != configuration_of(row):
                agent.current_configuration = configuration_of(row)
                refuse(f"`current_configuration` of train {agent.handle}")
        result = native_observations, rewards, terminated, _, _ = self._world.step(actions)
        own, before, rows = self.__dict__, self._rows, self._call("_trains").tolist()
        # Two breakdowns of one step each leave a row as it was.
        changed = [handle for handle, row in enumerate(rows) if row != before[handle] or row[STATE] in BROKEN]
        for handle in changed:
            is_broken = rows[handle][MALFUNCTION] > 0 or rows[handle][STATE] in BROKEN
            self._breakdowns[handle] += is_broken and before[handle][MALFUNCTION] == 0
        # A train's previous state also changes in the step after its state has.
        stale = {*changed, *self._changed}
        own.update(_rows=rows, _rows_before=before, _changed=changed)
        own["rewards_dict"] = dict.fromkeys(range(len(rows)), 0.0) | rewards
        self.dones.update(terminated, __all__=all(terminated.values()))
        self._show(changed, stale, native_observations)
        if self.record_steps:
            self._record_step()
        self._get_observations()
        # As in the reference, builders see the positions of the step before, and a train that leaves a cell
        # erases one with a lower handle that has followed it in.
        for handle in changed:
            old, new = configuration_of(before[handle]), configuration_of(rows[handle])
            if old != new and new:
                self.agent_positions[new[0]] = handle
            if old != new and old:
                self.agent_positions[old[0]] = -1
        return result

    def _show(self, changed: Any, stale: Any, native_observations: ByAgent) -> None:
        """Updates the infos of the trains that have `changed`, and those agents that exist and are `stale`."""
        own, rows = self.__dict__, self._rows
        own["_elapsed_steps"], own["_max_episode_steps"] = self._call("elapsed_steps"), self._call("max_steps")
        own["_native_observations"] = native_observations
        required, malfunctions, speeds, states = self._infos.values()
        for handle in changed:
            row = rows[handle]
            required[handle], malfunctions[handle] = row[ACTION_REQUIRED] == 1, row[MALFUNCTION]
            speeds[handle], states[handle] = fraction(*row[SPEED]), STATES[row[STATE]]
        if "agents" in own:
            self._show_agents(self.agents, stale)
        if "_lent_generator" in own:
            self._lend_generator(self._lent_generator)

    def _show_agents(self, agents: list[Agent], handles: Any) -> None:
        rows, before, breakdowns = self._rows, self._rows_before, self._breakdowns
        for handle in handles:
            agents[handle]._show(rows[handle], before[handle] if before else None, breakdowns[handle])

    def _record_step(self) -> None:
        # The last entry says whether a cell is among the deadlocked handles, which in the reference it never is.
        def record(row: Row) -> list[Any]:
            cell, heading = configuration_of(row) or ((None, None), None)
            return [*cell, heading, row[MALFUNCTION], row[STATE], 0]

        self.cur_episode.append(list(map(record, self._rows)))

    def _get_observations(self) -> ByAgent:
        handles, builder = self.get_agent_handles(), self.obs_builder
        if builder is None:
            observations = dict.fromkeys(handles) | self._native_observations
        elif hasattr(builder, "get_many"):
            observations = builder.get_many(handles)
        else:
            observations = {handle: builder.get(handle) for handle in handles}
        self.__dict__["obs_dict"] = observations
        return observations  # type: ignore[no-any-return]

    def get_info_dict(self) -> dict[str, ByAgent]:
        """Every train's `action_required`, `malfunction`, `speed` and `state`."""
        return {name: each.copy() for name, each in self._infos.items()}

    def get_num_agents(self) -> int:
        """The number of trains in this episode."""
        return len(self._rows)

    def get_agent_handles(self) -> list[int]:
        """The trains' handles."""
        return list(range(len(self._rows)))

    @functools.cached_property
    def agents(self) -> list[Agent]:
        """The trains, which follow the episode."""
        self.__dict__["_journeys"] = self._call("_journeys") if self._rows else []
        agents = ReadOnlyList(Agent(handle, journey) for handle, journey in enumerate(self._journeys))
        if agents:
            self._show_agents(agents, range(len(agents)))
        return agents

    @functools.cached_property
    def rail(self) -> Rail | None:
        """The rails, or None before the first reset."""
        return Rail(self._call("grid")) if self._rows else None

    @functools.cached_property
    def resource_map(self) -> ResourceMap:
        """The level-free crossings."""
        return ResourceMap(frozenset(map(tuple, self._call("level_free").tolist() if self._rows else ())))

    @functools.cached_property
    def _distances(self) -> NDArray[np.float64]:
        distances: NDArray[np.float64] = self._call("distance_map").astype(np.float64)
        distances.flags.writeable = False
        return distances

    @property
    def motion_check(self) -> Any:
        """flatland-rl's own check of the last step, with its sets `stopped` and `deadlocked`."""
        from flatland.envs.agent_chains import MotionCheck

        check, resource = MotionCheck(), self.resource_map.get_resource
        for handle, (before, row) in enumerate(zip(self._rows_before or (), self._rows) if self._rows else ()):
            held, (line, column, heading) = resource(configuration_of(before)), row[WANTED_PLACE]
            check.add_agent(handle, held, held if heading < 0 else resource(((line, column), heading)))
        check.find_conflicts()
        return check

    def _saved(self, key: str) -> Any:
        return pickle.loads(self._call("_scenario_file"))[key]

    @functools.cached_property
    def malfunction_process_data(self) -> Any:
        """The rate and the durations of the general malfunctions."""
        return self._saved("malfunction")

    @property
    def effects_generator(self) -> Any:
        """A copy of all causes of malfunctions."""
        from flatland.core.effects_generator import EffectsGenerator

        return EffectsGenerator.from_state(self._saved("effects_generator"))

    @property
    def malfunction_generator(self) -> Any:
        """A copy of the cause of the general malfunctions."""
        from flatland.envs.malfunction_generators import NoMalfunctionGen

        general = (getattr(it, "malfunction_generator", None) for it in self.effects_generator.effects_generators)
        return next(filter(None, general), None) or NoMalfunctionGen()

    @property
    def acceleration_delta(self) -> Fraction:
        """What a moving action adds to the speed."""
        return Fraction(self._call("acceleration_delta")).limit_denominator()

    @property
    def braking_delta(self) -> Fraction:
        """What the stop action adds to the speed."""
        return Fraction(self._call("braking_delta")).limit_denominator()

    @property
    def rewards(self) -> Any:
        """flatland-rl's `DefaultRewards` with this env's factors. A change to one applies from the next step."""
        if "_lent_rewards" not in self.__dict__:
            from flatland.envs.rewards import DefaultRewards

            self._lend_rewards(DefaultRewards(**self._call("rewards")))
        return self._lent_rewards

    def _lend_rewards(self, rewards: Any) -> None:
        self.__dict__.update(_lent_rewards=rewards, _factors=values.plain_value("rewards", rewards))

    @property
    def np_random(self) -> np.random.RandomState:
        """The generator of maps and malfunctions. As in the reference, a draw from it changes those to come."""
        if "_lent_generator" not in self.__dict__:
            self._lend_generator(np.random.RandomState())
        return self._lent_generator  # type: ignore[no-any-return]

    def _lend_generator(self, generator: Any) -> None:
        words, position = self._call("_random_state")
        generator.set_state(("MT19937", words, position, *generator.get_state()[3:]))
        self.__dict__.update(_lent_generator=generator, _generator_state=(words.tobytes(), position))

    def _pass_on_changes(self) -> None:
        """Tells the world what has been done to the objects that the caller holds."""
        own = self.__dict__
        if "_lent_rewards" in own and values.plain_value("rewards", self._lent_rewards) != self._factors:
            self.rewards = self._lent_rewards  # type: ignore[misc]
        if "_lent_generator" in own:
            words, position = self._lent_generator.get_state()[1:3]
            if (words.tobytes(), position) != self._generator_state:
                self._call("_set_random_state", words, position)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_world" not in self.__dict__:
            raise AttributeError(name)
        try:
            return (
                getattr(self._world, name) if name in ("render", "close") else self._world._env_attributes().get(name)
            )
        except AttributeError:
            raise AttributeError(f"envyard.flatland.RailEnv has no attribute `{name}`") from None

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        if name in _WRITABLE or "_world" not in own:
            own[name] = value
        elif not self._world._env_attributes().set(name, value):
            own[name] = value
        elif name == "_max_episode_steps":
            own[name] = self._call(name)
        elif name == "rewards":
            own.pop("_lent_rewards", None)
            if values.stock_name(value):
                self._lend_rewards(value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: it for name, it in self.__dict__.items() if name != "_distances"}


def without_native_observation(arguments: dict[str, Any], builder: Any) -> dict[str, Any]:
    """The arguments of a world whose observations come from `builder`, if there is one."""
    if builder is None:
        return arguments
    if isinstance(builder, type) or not (hasattr(builder, "reset") and hasattr(builder, "get")):
        raise TypeError(f"`obs_builder` must be an ObservationBuilder, with `reset` and `get`, not {builder!r}")
    for name in ("observation", "tree_depth", "predictor_depth", "predict_conflicts", "step_memory", "filters"):
        if arguments.get(name) is not None:
            raise TypeError(f"`{name}` is for our own observations, and has no effect on those of `obs_builder`")
    return arguments | {"observation": "none"}


def _with_the_references_defaults(arguments: dict[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {"n_agents": 2, "speed_ratios": {}, "malfunction_interval": None}
    is_sparse = arguments.get("rail_generator", "sparse") == "sparse"
    return defaults | ({"max_rail_pairs_in_city": 2} if is_sparse else {}) | arguments


def _reset_builder(builder: Any, env: RailEnv) -> None:
    """Before flatland-rl 4.3.0, `set_env` took the env and `reset` took nothing."""
    if hasattr(builder, "set_env"):
        builder.set_env(env)
    if inspect.signature(builder.reset).parameters:
        builder.reset(env)
    else:
        builder.env = env
        builder.reset()
