"""Our envs for RLlib. `configure` is all that most users need."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import gymnasium
import numpy as np
import ray
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.evaluation.rollout_worker import RolloutWorker

from . import _flatland_values
from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack
from ._rllib_curriculum import evaluate_on, set_attr, write_to_envs
from ._rllib_envs import GymnasiumVectorEnv, MultiAgentEnv, VectorEnv, expect_frozen, in_the_runner

__all__ = ["SHARED_POLICY", "GymnasiumVectorEnv", "MultiAgentEnv", "VectorEnv", "configure", "set_attr"]

SHARED_POLICY = "shared"
"""The id of the one policy that all agents get unless the config has its own."""

Config = TypeVar("Config", bound=AlgorithmConfig)


def configure(
    config: Config,
    /,
    env: EnvSource | None = None,
    *,
    adapt_frames: bool = True,
    keep_infinities: bool = False,
    evaluation_seeds: Iterable[int] | None = None,
    **options: Unpack[Options],
) -> Config:
    """Sets `config` up to train on `env`, and returns it. The options are those of `envyard.make`.

    Every env of every runner gets a stream of seeds of its own, derived from `config.seed` if that is set.
    The frames of an Atari recipe come as RLlib's models take them, unless `adapt_frames` is false.
    Flatland's observations come without infinities, unless `keep_infinities` is true.
    With `evaluation_seeds`, every evaluation plays one episode for each of these seeds.
    Choose the API stack and any `env_runner_cls` before this call.
    """
    wanted = EnvConfig.of_one(env, options)
    # One env tells us whether it has agents, and shows a slip here and not inside a remote runner.
    probe = wanted.with_options(**in_the_runner(wanted.options)).build()
    agents = probe.describe()["agents"]
    has_agents = bool(agents)
    if wanted.native.World.takes_turns(probe):
        wanted = wanted.with_options(turn_based=True)
    statistics = probe.filter_statistics()
    spaces = [pair[0] for pair in map(wanted.native.World(probe).spaces, agents)] if has_agents else [probe.spaces()[0]]
    # With `step_memory`, Flatland's trees have the three axes of an image.
    has_images = not (wanted.id == _flatland_values.ID and probe.describe()["backend"] == "native")
    probe.close()
    expect_frozen(wanted.options, statistics)
    # A `config` file has been read by now, since a remote runner may not have it.
    settings = {"env": wanted.portable_env(), **wanted.options}
    del settings["autoreset_mode"]
    if adapt_frames and settings.get("preprocess"):
        settings |= _for_frames(settings, spaces[0], as_floats=config.enable_env_runner_and_connector_v2)

    if keep_infinities and has_agents:
        settings["keep_infinities"] = True
    if evaluation_seeds is not None:
        _evaluate_on(config, [operator.index(seed) for seed in evaluation_seeds])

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
    if config._env_to_module_connector is None and not all(_suits_default_models(it, has_images) for it in spaces):
        config.env_runners(env_to_module_connector=functools.partial(_flatten, multi_agent=has_agents))
    runner = config.env_runner_cls or (MultiAgentEnvRunner if has_agents else SingleAgentEnvRunner)
    config.env_runners(env_runner_cls=_seeding_runner(runner))
    return config


def _evaluate_on(config: AlgorithmConfig, seeds: list[int]) -> None:
    if not seeds or min(seeds) < 0:
        raise ValueError("`evaluation_seeds` needs at least one seed, and none may be negative")
    if not config.enable_env_runner_and_connector_v2 or config.custom_evaluation_function:
        raise ValueError("`evaluation_seeds` needs RLlib's new API stack, and no `custom_evaluation_function`")
    # With several envs, a runner would stop at the episodes that end first.
    own = {"num_envs_per_env_runner": 1, "metrics_num_episodes_for_smoothing": len(seeds)}
    config.evaluation(evaluation_interval=config.evaluation_interval or 1, evaluation_config=own)
    config.evaluation(custom_evaluation_function=functools.partial(evaluate_on, seeds))


def _for_frames(settings: Mapping[str, Any], space: gymnasium.Space[Any], *, as_floats: bool) -> dict[str, Any]:
    """The settings that turn a recipe's stacks into RLlib's images. Its old stack converts bytes by itself."""
    filters = list(settings.get("filters") or [])
    if as_floats and space.dtype == np.uint8:
        filters.append({"name": "dtype", "dtype": "float32", "divisor": 255})
    return {"filters": filters, "channels_last": len(space.shape or ()) == 3}


def _shared_policy(*_: Any, **__: Any) -> str:
    return SHARED_POLICY


def _suits_default_models(space: gymnasium.Space[Any], may_be_image: bool) -> bool:
    """They take vectors and images."""
    return isinstance(space, gymnasium.spaces.Box) and len(space.shape) in ((1, 3) if may_be_image else (1,))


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


class _SeedEnvs(RLlibCallback):  # type: ignore[misc]
    """Runs after RLlib's check has reset the envs with its seed 42, and before any callback of the user's."""

    def on_environment_created(self, *, env_runner: Any, env: Any, **_: Any) -> None:
        config = env_runner.config
        seeds = _seeds(config, env_runner.worker_index, env_runner.builds, env_runner.num_envs)
        env_runner.builds += 1
        if config.is_multi_agent:
            for world, seed in zip(env.envs, seeds):
                world.unwrapped.follow(seed)
        elif config.seed is not None:
            env.follow(seeds)
        write_to_envs(env_runner, env_runner.written)


class _LogResults(RLlibCallback):  # type: ignore[misc]
    """Averages an env's own results over as many episodes as RLlib does its returns."""

    def on_episode_end(self, *, env_runner: Any, env: Any, env_index: int, metrics_logger: Any, **_: Any) -> None:
        config = env_runner.config
        window = max(1, math.ceil(config.metrics_num_episodes_for_smoothing / (config.num_env_runners or 1)))
        for name, value in env.envs[env_index].unwrapped.episode_results().items():
            metrics_logger.log_value(f"{name}_mean", value, window=window)


def _seeding_runner(base: type[Any]) -> type[Any]:
    """A runner class that seeds its envs. A callback in the config would be replaced by the user's own."""

    class SeedingRunner(base):  # type: ignore[misc]
        builds = 0

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self.written: dict[str, Any] = {}
            super().__init__(*args, **kwargs)
            if self.config.is_multi_agent:
                self._callbacks.append(_LogResults())

        def make_env(self) -> None:
            # RLlib would send this seed again at every evaluation round and after every rebuild.
            self._seed = None
            self._callbacks.insert(0, seeding := _SeedEnvs())
            try:
                super().make_env()
            finally:
                self._callbacks.remove(seeding)

    return base if base.__name__ == SeedingRunner.__name__ else SeedingRunner


def _with_results(on_episode_end: Any, *, base_env: Any, episode: Any, env_index: int, **more: Any) -> None:
    if not isinstance(episode, Exception):
        episode.custom_metrics.update(base_env.get_sub_environments()[env_index].episode_results())
    on_episode_end(base_env=base_env, episode=episode, env_index=env_index, **more)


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
                    envs = VectorEnv({**context, "num_envs": count})
                    return envs if config.seed is None else envs.follow(seeds)
                # With a seed in the config, RLlib at once resets each new env with one of its own.
                return MultiAgentEnv(context).follow(seeds[0], overrule=config.seed is not None)

            super().__init__(config=config, worker_index=worker_index, **{**arguments, "env_creator": create})
            if config.env is MultiAgentEnv:
                self.callbacks.on_episode_end = functools.partial(_with_results, self.callbacks.on_episode_end)

    return base if base.__name__ == SeedingWorker.__name__ else SeedingWorker
