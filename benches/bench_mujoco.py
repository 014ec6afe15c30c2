"""The native MuJoCo tasks beside EnvPool's, on the same number of threads."""

import json
import os
from typing import Any

import envpool
import envyard
import numpy as np
from timing import Runner, Tables, markdown, race, random_actions, rate, stepper, verdict
from train_walkers import WEIGHTS

TARGETS = {
    **{"InvertedPendulum-v5": 20, "InvertedDoublePendulum-v5": 20, "Reacher-v5": 15, "Swimmer-v5": 15, "Hopper-v5": 12},
    **{"HalfCheetah-v5": 10, "Walker2d-v5": 10, "Ant-v5": 6, "Humanoid-v5": 5, "HumanoidStandup-v5": 3},
    "Pusher-v5": 5,
}
LONE_TARGET = 2.5
CORES = len(os.sched_getaffinity(0))
SETTLING_STEPS = 60
"""All episodes start together, and their first steps are not like the rest: most bodies are still in the air."""


def follower(envs: Any, policy: dict[str, Any]) -> Runner:
    """Resets a vector env, and steps it under a linear policy."""
    mean, weights, observations = np.array(policy["mean"]), np.array(policy["weights"]), envs.reset()[0]

    def run(calls: int) -> None:
        nonlocal observations
        for _ in range(calls):
            observations = envs.step(((observations - mean) @ weights).clip(-1, 1).astype(np.float32))[0]

    return run


def row(env: str, num_envs: int, threads: int, policy: dict[str, Any] | None = None) -> list[object]:
    with envyard.make_vec(env, num_envs, backend="native", workers=threads) as ours:
        pools = {"ours": ours, "peer": envpool.make_gymnasium(env, num_envs=num_envs, num_threads=threads)}
        actions = random_actions(ours)
        runners = {name: follower(envs, policy) if policy else stepper(envs, actions) for name, envs in pools.items()}
        for run in runners.values():
            run(SETTLING_STEPS)
        rates = race(runners, seconds=0.12)
    ratio = verdict(rates["ours"] / rates["peer"], TARGETS[env] if num_envs > 1 else LONE_TARGET)
    speeds = [rate(calls * num_envs) for calls in rates.values()]
    return [env, "Trained" if policy else "Random", num_envs, threads, *speeds, *ratio]


def tables() -> Tables:
    rows = [row(env, 64, threads) for env in TARGETS for threads in sorted({1, CORES})]
    rows += [row(env, 64, CORES, policy) for env, policy in json.loads(WEIGHTS.read_text()).items()]
    rows += [row(env, 1, 1) for env in TARGETS]
    yield "mujoco", markdown(["Env", "Policy", "Envs", "Threads", "envyard", "EnvPool", "Ratio", "Target"], rows)
