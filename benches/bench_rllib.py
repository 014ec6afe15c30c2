"""RLlib on our envs and on its own. The file runs anew where RLlib is installed, offline."""

import runpy
import sys
import time
import warnings
from typing import Any

import envyard
import numpy as np
from bench_ray import offline_tables
from dict_env import DictEnv
from timing import ROOT, Tables, markdown, race, rate, verdict

SIZES: list[tuple[Any, int]] = [("CartPole-v1", num_envs) for num_envs in (1, 3, 1000)]
SIZES += [("FrozenLake-v1", 1000), (DictEnv, 3), (DictEnv, 1000)]
# The trains and the depth of their trees: first the example's, then flatland-rl's defaults.
WORLDS = [(2, 1), (7, 2)]
ITERATIONS = 2


def sampling_row(env: Any, num_envs: int) -> list[object]:
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
    from ray.tune import register_env

    def config() -> Any:
        return PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=num_envs)

    register_env("dict", DictEnv)
    ours = envyard.rllib.configure(config(), env)
    theirs = config().environment(env if isinstance(env, str) else "dict")
    theirs.env_runners(env_to_module_connector=ours._env_to_module_connector, env_runner_cls=SingleAgentEnvRunner)
    runners, starts, closes, steps = [], [], [], max(3 * num_envs, 60)
    for each in (ours, theirs):
        started = time.perf_counter()
        runners.append(each.env_runner_cls(config=each))
        starts.append(time.perf_counter() - started)

    def sampler(runner: Any) -> Any:
        return lambda calls: [runner.sample(num_timesteps=steps) for _ in range(calls)]

    rates = list(race(dict(zip("ab", map(sampler, runners))), rounds=5).values())
    for runner in runners:
        started = time.perf_counter()
        runner.stop()
        closes.append(time.perf_counter() - started)
    times = [" / ".join(f"{1000 * each:,.0f}" for each in both) for both in (starts, closes)]
    speeds = [*(rate(steps * calls) for calls in rates), verdict(rates[0] / rates[1], None)[0]]
    return [env if isinstance(env, str) else "Dict, in Python", f"{num_envs:,}", *speeds, *times]


def sampling() -> str:
    sampling_row("CartPole-v1", 2)  # The first runner pays for torch's imports.
    header = ["Env", "Envs", "envyard", "RLlib's own", "Ratio", "Start-up, ms", "Close, ms"]
    return markdown(header, [sampling_row(*size) for size in SIZES])


def flatland_rl(trains: int, depth: int) -> type[Any]:
    """flatland-rl as RLlib wants it, with the observations that we give."""
    from flatland.env_generation.env_generator import env_generator
    from flatland.envs.predictions import ShortestPathPredictorForRailEnv as Predictor
    from flatland.ml.observations.flatten_tree_observation_for_rail_env import FlattenedNormalizedTreeObsForRailEnv
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    ours = envyard.make_parallel("Flatland-v0", n_agents=trains, tree_depth=depth)

    class Reference(MultiAgentEnv):  # type: ignore[misc]
        def __init__(self, _config: object) -> None:
            trees = FlattenedNormalizedTreeObsForRailEnv(max_depth=depth, predictor=Predictor(30))
            self.env = env_generator(n_agents=trains, obs_builder_object=trees)[0]
            self.agents = self.possible_agents = list(range(trains))
            self.observation_spaces, self.action_spaces = ours.observation_spaces, ours.action_spaces
            super().__init__()

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            self.live = self.possible_agents
            return {train: np.float32(tree) for train, tree in self.env.reset()[0].items()}, {}

        def step(self, actions: dict[int, int]) -> Any:
            trees, rewards, dones, _ = self.env.step({train: int(action) for train, action in actions.items()})
            reported, self.live = self.live, [train for train in self.live if not dones[train]]
            observations = {train: np.float32(trees[train]) for train in reported}
            terminated = {train: dones[train] for train in [*reported, "__all__"]}
            return observations, {train: rewards[train] for train in reported}, terminated, {"__all__": False}, {}

    return Reference


def training_row(trains: int, depth: int) -> list[object]:
    example = runpy.run_path(str(ROOT / "examples/rllib_flatland.py"))["config"]
    ours = envyard.rllib.configure(example.copy(), "Flatland-v0", n_agents=trains, tree_depth=depth)
    theirs = example.copy().environment(flatland_rl(trains, depth))
    theirs.multi_agent(policies=set(ours.policies), policy_mapping_fn=ours.policy_mapping_fn)
    times = []
    for config in (ours, theirs):
        started, algorithm = time.perf_counter(), config.build_algo()
        for _ in range(ITERATIONS):
            algorithm.train()
        times.append(time.perf_counter() - started)
        algorithm.stop()
    steps = ITERATIONS * example.train_batch_size_per_learner
    return [trains, depth, f"{steps:,}", *(f"{each:.1f} s" for each in times), verdict(times[1] / times[0], None)[0]]


def training() -> str:
    import ray

    # flatland-rl and what it imports. Packages that RLlib's environment has come first.
    sys.path += map(str, (ROOT / ".venvs/flatland/lib").glob("*/site-packages"))
    ray.init(log_to_driver=False, include_dashboard=False)
    example = runpy.run_path(str(ROOT / "examples/rllib_flatland.py"))["config"]
    envyard.rllib.configure(example, "CartPole-v1").build_algo().stop()  # The first build pays for torch's imports.
    header = ["Trains", "Tree depth", "Steps", "With envyard", "With flatland-rl", "Ratio"]
    return markdown(header, [training_row(*world) for world in WORLDS])


TABLES = {"rllib-sampling": sampling, "rllib-training": training}


def tables() -> Tables:
    return offline_tables(__file__, TABLES)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(TABLES[sys.argv[1]]())
