"""Worlds whose observations come from an `obs_builder`. A batch runs them as it runs any PettingZoo env."""

from __future__ import annotations

import copy
import dataclasses
import functools
import io
import numbers
import pickle
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space

from .. import _flatland_values as values
from .. import _options, _specs
from .._errors import SnapshotError
from .._making import EnvConfig
from .._parallel_env import Base, ByAgent, ParallelEnv
from ._rail_env import RailEnv, without_native_observation
from ._trees import FEATURES, NativeTreeObs, node_count, rows_of

# The options that the world inside takes. All others need a pool around it.
_OF_THE_WORLD = ("env_kwargs", "each_env_kwargs", "max_episode_steps", "render_mode", "backend")
_MAGIC = b"envyard obs_builder 1\0"
_FORWARD = 2
_OF_A_WHOLE_EPISODE = ("score",)


def lone_world(config: EnvConfig) -> BuilderEnv | None:
    """The env of `make_parallel`, unless it is a native one or needs a pool around it."""
    arguments = _arguments_of(config, 0)
    builder = next(iter(values.builders_in(arguments)), None)
    given = {name: it for name, it in config.options.items() if name in _options.NAMES and name not in _OF_THE_WORLD}
    # RLlib's adapter, which needs arrays, always says how many workers.
    wants_arrays = given.get("workers") == 0 or "step_memory" in arguments
    if builder is None or given.get("workers") or given.keys() - {"autoreset_mode", "workers"}:
        return None
    if native := values.native_observation(builder):
        if wants_arrays or native["observation"] != "tree" or config.options.get("backend") == "native":
            return None
        arguments = {name: NativeTreeObs(builder.max_depth) if it is builder else it for name, it in arguments.items()}
    _expect_python(config)
    world = BuilderEnv(arguments)
    return ArrayEnv(arguments, 0, world.single_space(), is_in_batch=False) if wants_arrays else world


def _expect_python(config: EnvConfig) -> None:
    if config.options.get("backend") == "native":
        raise ValueError('an `obs_builder` of your own runs in Python; leave out backend="native"')


def pool_of_worlds(config: EnvConfig) -> EnvConfig:
    """The same pool, with a factory for each world."""
    _expect_python(config)
    each = [_arguments_of(config, index) for index in range(config.options.get("num_envs", 1))]
    space = BuilderEnv(each[0]).single_space()
    factories = [
        functools.partial(ArrayEnv, arguments, config.first_env + index, space, not config.is_lone)
        for index, arguments in enumerate(each)
    ]
    options = {name: it for name, it in config.options.items() if name in _options.NAMES and name not in _OF_THE_WORLD}
    return EnvConfig(factories, options, config.first_env)


def _arguments_of(config: EnvConfig, index: int) -> dict[str, Any]:
    options = config.options if config.is_lone else config.of_shard(range(index, index + 1)).options
    limit = {} if options.get("max_episode_steps") is None else {"max_episode_steps": options["max_episode_steps"]}
    return limit | _specs.first_envs_arguments(options)


class BuilderEnv(Base):
    """One world, as a `pettingzoo.ParallelEnv`, and its own copy of a builder, which sees it as `rail_env`."""

    rail_env: RailEnv

    def __init__(self, arguments: dict[str, Any], index: int = 0) -> None:
        builders = values.builders_in(arguments)
        if len(builders) != 1:
            raise TypeError("give every world of the pool one `obs_builder`, or none")
        given = {name: it for name, it in arguments.items() if it is not builders[0]}
        space, memory = given.pop("observation_space", None), given.pop("step_memory", None)
        config = EnvConfig.of_one(values.ID, without_native_observation(given, builders[0]))
        config = dataclasses.replace(config, first_env=index).in_caller_by_default()
        rail_env = RailEnv.__new__(RailEnv)
        # The env to which the builder may be attached is not copied with it.
        builder = copy.deepcopy(builders[0], {id(getattr(builders[0], "env", None)): None})
        rail_env._attach(ParallelEnv(config, config.build()), builder)
        if memory is not None and (not isinstance(memory, numbers.Integral) or int(memory) < 1):
            raise ValueError(f"step_memory must be at least 1, not {memory!r}")
        vars(self).update(rail_env=rail_env, _arguments=arguments, _space=space, _memory=memory)
        vars(self).update(metadata=rail_env._world.metadata, _recent={})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "rail_env" not in vars(self):
            raise AttributeError(name)
        return self.rail_env.obs_builder if name == "obs_builder" else getattr(self.rail_env._world, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("_max_episode_steps", "rewards"):
            setattr(self.rail_env, name, value)
        else:
            setattr(self.rail_env._world, name, value)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Starts an episode, and returns the trains' observations and infos."""
        self.rail_env._pass_on_changes()
        reported, infos = self.rail_env._world.reset(seed, options)
        self.rail_env._begin(reported)
        self.rail_env._get_observations()
        self._recent.clear()
        self._remember(reported)
        return self._observations(reported), infos

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Steps the trains. One is reported on the step that ends it, and never after."""
        reported, rewards, terminated, truncated, infos = self.rail_env._advance(actions)
        self._remember(reported)
        return self._observations(reported), rewards, terminated, truncated, infos

    def _remember(self, reported: ByAgent) -> None:
        """Keeps each train's latest observations, newest first."""
        for handle in reported:
            newest = self._converted(self.rail_env.obs_dict[handle])
            self._recent[handle] = [newest, *self._recent.get(handle, [newest] * (self._memory or 1))[:-1]]

    def _converted(self, observation: Any) -> Any:
        return _with_arrays_copied(observation)

    def _observations(self, reported: ByAgent) -> ByAgent:
        if self._memory is None:
            return {handle: _with_arrays_copied(self._recent[handle][0]) for handle in reported}
        return {handle: _stacked(self._recent[handle]) for handle in reported}

    def single_space(self) -> Space[Any]:
        """The space of what the builder gives one train. Another world finds it out, so that this one stays."""
        if self._space is None:
            probe = BuilderEnv(self._arguments | {"step_memory": None})
            observations, builder = probe.reset(seed=0)[0], probe.obs_builder
            if hasattr(builder, "get_observation_space"):
                vars(self)["_space"] = builder.get_observation_space(0)
            else:
                while probe.agents and all(each is None for each in observations.values()):
                    observations = probe.step(dict.fromkeys(probe.agents, _FORWARD))[0]
                sample = next((each for each in observations.values() if each is not None), None)
                vars(self)["_space"] = _space_of(sample, builder)
            probe.close()
        return self._space  # type: ignore[no-any-return]

    def observation_space(self, agent: Any) -> Space[Any]:
        """One train's observation space."""
        return self.single_space()

    def action_space(self, agent: Any) -> Space[Any]:
        """One train's action space."""
        return self.rail_env._world.action_space(agent)

    @property
    def observation_spaces(self) -> ByAgent:
        """Every possible train's observation space."""
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    def render(self) -> Any:
        """The picture of the render mode."""
        return self.rail_env._world.render()

    def close(self) -> None:
        """Closes the world."""
        self.rail_env._world.close()

    def snapshot(self) -> bytes:
        """The whole state, that of the builder included."""
        world, state = self.rail_env._world, io.BytesIO()
        pickler = cloudpickle.Pickler(state)
        pickler.persistent_id = lambda each: "world" if each is world else None
        try:
            pickler.dump((world.snapshot(), self.rail_env, self._recent))
        except (TypeError, pickle.PicklingError) as error:
            raise SnapshotError(f"the `obs_builder` cannot be pickled: {error}") from error
        return _MAGIC + state.getvalue()

    def restore(self, data: bytes) -> tuple[ByAgent, ByAgent]:
        """Returns to a snapshot, and gives its observations and infos. This runs the pickle of the builder."""
        world, state = self.rail_env._world, io.BytesIO(data)
        if state.read(len(_MAGIC)) != _MAGIC:
            raise SnapshotError("these bytes are not the snapshot of an env with an `obs_builder`")

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, _: Any) -> ParallelEnv:
                return world

        try:
            native, rail_env, recent = Unpickler(state).load()
        except Exception as error:
            raise SnapshotError(f"the snapshot cannot be unpickled: {error!r}") from error
        theirs, ours = (type(each.obs_builder).__qualname__ for each in (rail_env, self.rail_env))
        if theirs != ours:
            raise SnapshotError(f"the snapshot has the builder {theirs}, and this env has {ours}")
        reported, infos = world.restore(native)
        vars(self).update(rail_env=rail_env, _recent=recent)
        return self._observations(reported), infos


class ArrayEnv(BuilderEnv):
    """One world of a pool, whose observations are arrays of one space."""

    def __init__(self, arguments: dict[str, Any], index: int, space: Space[Any], is_in_batch: bool) -> None:
        super().__init__(arguments, index)
        shown = space if self._memory is None else batch_space(space, self._memory)
        vars(self).update(_space=space, _shown_space=shown, _is_in_batch=is_in_batch)

    def observation_space(self, agent: Any) -> Space[Any]:
        return self._shown_space  # type: ignore[no-any-return]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        # A lone seed would have the world's index added to it a second time.
        return super().reset(seed if seed is None else [seed], options)  # type: ignore[arg-type]

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, terminated, truncated, infos = super().step(actions)
        # A batch of native worlds has one score for each world, and not for each train.
        for info in list(infos.values()) if self._is_in_batch else ():
            infos.update({name: info.pop(name) for name in _OF_A_WHOLE_EPISODE if name in info})
        return observations, rewards, terminated, truncated, infos

    def _converted(self, observation: Any) -> Any:
        return _as_arrays(self._space, observation)


def _with_arrays_copied(observation: Any) -> Any:
    """A builder may write to its arrays again."""
    if type(observation) is dict:
        return {key: _with_arrays_copied(part) for key, part in observation.items()}
    if type(observation) in (tuple, list):
        return type(observation)(map(_with_arrays_copied, observation))
    return observation.copy() if isinstance(observation, np.ndarray) else observation


def _space_of(sample: Any, builder: Any) -> Space[Any]:
    if hasattr(sample, "childs") and hasattr(builder, "max_depth"):
        return spaces.Box(-np.inf, np.inf, (node_count(builder.max_depth), FEATURES), np.float32)
    if isinstance(sample, Mapping):
        return spaces.Dict({key: _space_of(part, builder) for key, part in sample.items()})
    if isinstance(sample, tuple | list) and any(isinstance(it, np.ndarray | tuple | Mapping) for it in sample):
        return spaces.Tuple([_space_of(part, builder) for part in sample])
    try:
        # One of Python's numbers may be whole now and a fraction later.
        array = np.asarray(sample, None if hasattr(sample, "dtype") or sample is None else np.float64)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{type(builder).__name__} gives a {type(sample).__name__}, which is no array; give `observation_space`, "
            "or use make_parallel without options of the pool, or envyard.flatland.RailEnv"
        )
    if array.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, array.shape, array.dtype.type)
    low, high = (0, 1) if array.dtype.kind == "b" else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    return spaces.Box(low, high, array.shape, array.dtype.type)


def _as_arrays(space: Space[Any], observation: Any) -> Any:
    """New arrays of the space's shapes and dtypes. Zeros stand for None."""
    if isinstance(space, spaces.Dict):
        parts = dict.fromkeys(space.spaces) if observation is None else observation
        return {key: _as_arrays(space[key], part) for key, part in parts.items()}
    if isinstance(space, spaces.Tuple):
        parts = [None] * len(space) if observation is None else observation
        return tuple(_as_arrays(own, part) for own, part in zip(space, parts, strict=True))
    if observation is None:
        return np.zeros(space.shape or (), space.dtype)
    if hasattr(observation, "childs") and space.shape:
        return np.array(rows_of(observation, space.shape[0]), space.dtype)
    array = np.array(observation)
    # Fractions make an array of objects.
    array = array.astype(np.float64) if array.dtype.hasobject else array
    if array.shape != space.shape:
        raise ValueError(f"`obs_builder` gave an array of shape {array.shape} for the space {space}")
    return array.astype(space.dtype, casting="same_kind", copy=False)


def _stacked(observations: list[Any]) -> Any:
    first = observations[0]
    if isinstance(first, dict):
        return {key: _stacked([each[key] for each in observations]) for key in first}
    return (
        tuple(_stacked(list(parts)) for parts in zip(*observations)) if type(first) is tuple else np.stack(observations)
    )
