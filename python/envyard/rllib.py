"""Our envs for RLlib. `configure` is all that most users need."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import gymnasium
import numpy as np
import ray
from gymnasium.vector import VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.env import multi_agent_env, vector_env
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.evaluation.rollout_worker import RolloutWorker

from ._making import EnvConfig, EnvSource
from ._parallel import make_parallel
from ._pool_owner import attribute_of
from ._vec_env import make_vec

__all__ = ["SHARED_POLICY", "GymnasiumVectorEnv", "MultiAgentEnv", "VectorEnv", "configure"]

SHARED_POLICY = "shared"
"""The id of the one policy that all agents get unless the config has its own."""

Config = TypeVar("Config", bound=AlgorithmConfig)
ByAgent = dict[Any, Any]


def configure(config: Config, /, env: EnvSource | None = None, **options: Any) -> Config:
    """Sets `config` up to train on `env`, and returns it. The options are those of `envyard.make`.

    Every env of every runner gets a stream of seeds of its own, derived from `config.seed` if that is set.
    Choose the API stack and any `env_runner_cls` before this call.
    """
    wanted = EnvConfig.of_one(env, options)
    # One env tells us whether it has agents, and shows a slip here and not inside a remote runner.
    probe = EnvConfig(wanted.env, _in_the_runner(wanted.options)).build()
    agents = probe.describe()["agents"]
    has_agents = bool(agents)
    learners = {each["name"] for each in probe.filter_statistics()}
    spaces = [pair[0] for pair in map(wanted.native.World(probe).spaces, agents)] if has_agents else [probe.spaces()[0]]
    probe.close()
    _warn_of_learning(wanted.options.get("filters") or [], learners)
    # A `config` file has been read by now, since a remote runner may not have it.
    settings = {"env": wanted.portable_env(), **wanted.options}
    del settings["autoreset_mode"]

    if not config.enable_env_runner_and_connector_v2:
        config.environment(MultiAgentEnv if has_agents else VectorEnv, env_config=settings)
        config.env_runners(env_runner_cls=_seeding_worker(config.env_runner_cls or RolloutWorker))
        return config
    if has_agents:
        config.environment(MultiAgentEnv, env_config=settings)
        if not config.is_multi_agent:
            config.multi_agent(policies={SHARED_POLICY}, policy_mapping_fn=_shared_policy)
    else:
        config.environment(GymnasiumVectorEnv, env_config=settings)
        config.env_runners(gym_env_vectorize_mode="vector_entry_point")
    if config._env_to_module_connector is None and not all(map(_suits_default_models, spaces)):
        config.env_runners(env_to_module_connector=functools.partial(_flatten, multi_agent=has_agents))
    runner = config.env_runner_cls or (MultiAgentEnvRunner if has_agents else SingleAgentEnvRunner)
    config.env_runners(env_runner_cls=_seeding_runner(runner))
    return config


def _warn_of_learning(filters: Sequence[Any], learners: set[str]) -> None:
    for each in (it if isinstance(it, Mapping) else {"name": it} for it in filters):
        if each["name"] in learners and not each.get("frozen"):
            warnings.warn(
                f"each runner's `{each['name']}` learns on its own, and checkpoints do not hold what it has learnt; "
                "give it `statistics` and `frozen`, or normalise with one of RLlib's connectors",
                stacklevel=3,
            )


def _shared_policy(*_: Any, **__: Any) -> str:
    return SHARED_POLICY


def _suits_default_models(space: gymnasium.Space[Any]) -> bool:
    """They take vectors and images."""
    return isinstance(space, gymnasium.spaces.Box) and len(space.shape) in (1, 3)


def _flatten(env: Any, spaces: Any, device: Any, *, multi_agent: bool) -> FlattenObservations:
    return FlattenObservations(multi_agent=multi_agent)


def _seeds(config: AlgorithmConfig, runner: int | None, rebuilds: int, count: int) -> list[int]:
    """A seed for each env of one runner. RLlib's own overlap between runners, and repeat after a rebuild."""
    # A runner that Ray has started anew has forgotten its count of rebuilds.
    context = ray.get_runtime_context() if ray.is_initialized() else None
    is_reborn = context is not None and context.get_actor_id() and context.was_current_actor_reconstructed
    key = (int(config.in_evaluation), runner or 0, rebuilds)
    sequence = np.random.SeedSequence(None if is_reborn else config.seed, spawn_key=key)
    # 32 bits, since many envs hand their seed to `np.random.seed`.
    return [int(seed) for seed in sequence.generate_state(count)]


def _seeding_runner(base: type[Any]) -> type[Any]:
    """A runner class that seeds its envs. A callback could too, but the user's own would replace it."""

    class SeedingRunner(base):  # type: ignore[misc]
        builds = 0

        def make_env(self) -> None:
            super().make_env()
            seeds = _seeds(self.config, self.worker_index, self.builds, self.num_envs)
            self.builds += 1
            if self.config.is_multi_agent:
                for env, seed in zip(self.env.envs, seeds):
                    env.unwrapped.follow(seed)
            else:
                self.env.env.follow(seeds)

    return base if base.__name__ == SeedingRunner.__name__ else SeedingRunner


def _seeding_worker(base: type[Any]) -> type[Any]:
    """The same for the old API stack, whose creators are told neither the number of envs nor the seed."""

    class SeedingWorker(base):  # type: ignore[misc]
        def __init__(self, *, config: AlgorithmConfig, worker_index: int = 0, **arguments: Any) -> None:
            builds = 0

            def create(context: Mapping[str, Any]) -> Any:
                nonlocal builds
                count = config.num_envs_per_env_runner
                seeds, builds = _seeds(config, worker_index, builds, count), builds + 1
                if config.env is VectorEnv:
                    return VectorEnv({**context, "num_envs": count}).follow(seeds)
                return MultiAgentEnv(context).follow(seeds[0])

            super().__init__(config=config, worker_index=worker_index, **{**arguments, "env_creator": create})

    return base if base.__name__ == SeedingWorker.__name__ else SeedingWorker


Self = TypeVar("Self", bound="_Stream")


class _Stream:
    """An env that, once it follows a stream of its own, ignores the seeds that RLlib sends again and again."""

    _is_following = False
    _first_seed: Any = None

    def follow(self: Self, seed: int | Sequence[int]) -> Self:
        """Takes this seed at the next reset, and no other ever after."""
        self._is_following, self._first_seed = True, seed
        return self

    def _seed_for_reset(self, offered: Any) -> Any:
        seed, self._first_seed = self._first_seed if self._is_following else offered, None
        return seed


def _in_the_runner(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A runner reserves one core, on which a worker would only add a round trip. Some options need one anyway."""
    needs_worker = any(settings.get(name) for name in ("python", "timeout", "restarts"))
    return {"workers": int(needs_worker), **settings}


def _pool(settings: Mapping[str, Any], autoreset_mode: str) -> Any:
    return make_vec(**_in_the_runner(settings), autoreset_mode=autoreset_mode)


class GymnasiumVectorEnv(_Stream, VectorWrapper):
    """One of our pools for a single-agent runner. `settings` are the arguments of `envyard.make_vec`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        # RLlib's loop assumes this mode, and never looks.
        super().__init__(_pool(settings, "NextStep"))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes."""
        return self.env.reset(seed=self._seed_for_reset(seed), options=options)


class MultiAgentEnv(_Stream, multi_agent_env.MultiAgentEnv):  # type: ignore[misc]
    """One world. `settings` are the arguments of `envyard.make_parallel`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.world = make_parallel(**_in_the_runner(settings))
        self.possible_agents = list(self.world.possible_agents)
        self.agents = list(self.possible_agents)
        self.observation_spaces, self.action_spaces = self.world.observation_spaces, self.world.action_spaces
        self.metadata, self.render_mode = dict(self.world.metadata), self.world.render_mode
        super().__init__()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Starts an episode."""
        observations, infos = self.world.reset(seed=self._seed_for_reset(seed), options=options or None)
        self.agents = list(observations)
        return observations, infos

    def step(self, action_dict: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Steps the live agents. One that has ended is in no later dict."""
        observations, rewards, terminated, truncated, infos = self.world.step(action_dict)
        # RLlib wants whoever is reported to be among the agents, so they leave one step later than in PettingZoo.
        self.agents = list(observations)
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


class VectorEnv(_Stream, vector_env.VectorEnv):  # type: ignore[misc]
    """One of our pools for the old API stack. `settings` are the arguments of `envyard.make_vec`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.pool = _pool(settings, "Disabled")
        self._with_listed_infos = DictInfoToList(self.pool)
        self._needs_full_reset = True
        super().__init__(self.pool.single_observation_space, self.pool.single_action_space, self.pool.num_envs)

    def _rows(self, observations: Any) -> list[Any]:
        return list(iterate(self.pool.observation_space, observations))

    def vector_reset(
        self, *, seeds: list[int] | None = None, options: list[dict[str, Any]] | None = None
    ) -> tuple[list[Any], list[Any]]:
        """Resets every env."""
        seeds = self._seed_for_reset(seeds)
        observations, infos = self._with_listed_infos.reset(seed=seeds)
        self._needs_full_reset = False
        if options is None or not any(options):
            return self._rows(observations), list(infos)
        each = zip(seeds or [None] * self.num_envs, options)
        results = [self.reset_at(index, seed=seed, options=own) for index, (seed, own) in enumerate(each)]
        return [observation for observation, _ in results], [info for _, info in results]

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
        return self.pool._pool.render(index or 0)

    def close(self) -> None:
        """Closes every env."""
        self.pool.close()


class _SubEnv(gymnasium.Env[Any, Any]):
    """One env of a `VectorEnv`, which alone can step it."""

    def __init__(self, envs: VectorEnv, index: int) -> None:
        self._envs, self._index = envs, index
        self.observation_space, self.action_space = envs.observation_space, envs.action_space

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return attribute_of(self._envs.pool._pool, self._index, name)

    def render(self) -> Any:
        return self._envs.try_render_at(self._index)

    def close(self) -> None:
        # RLlib closes the parts, and never the whole.
        self._envs.close()
