"""Native LunarLander and BipedalWalker beside EnvPool, under a random and a heuristic policy."""

import itertools
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import envpool
import envyard
import numpy as np
from gymnasium.envs.box2d import bipedal_walker, lunar_lander
from timing import Tables, markdown, race, random_actions, rate, stepper, verdict

LANDER_TARGETS = {1: 5, 16: 16, 256: 22}
WALKER_TARGETS = {1: 4, 16: 10, 256: 13}
TARGETS = {
    "LunarLander-v3": LANDER_TARGETS,
    "LunarLanderContinuous-v3": LANDER_TARGETS,
    "BipedalWalker-v3": WALKER_TARGETS,
    "BipedalWalkerHardcore-v3": WALKER_TARGETS,
}
# What a step costs changes over an episode, so both sides play the same number of steps from a reset.
STEPS = {1: 6000, 16: 1000, 256: 400}
TURNS = 10

Policy = Callable[[np.ndarray, np.ndarray], Any]
"""Gives the actions for the observations, and for which episodes have just ended."""


def random_policy(env: str, num_envs: int) -> Policy:
    actions = itertools.cycle(random_actions(envyard.make_vec(env, num_envs, workers=1)))
    return lambda *_: next(actions)


def heuristic_policy(env: str, num_envs: int) -> Policy:
    """Gymnasium's own, which lands most landers and takes a walker some way along the course."""
    if env.startswith("LunarLander"):
        lander = SimpleNamespace(unwrapped=SimpleNamespace(continuous="Continuous" in env))
        dtype = np.float32 if lander.unwrapped.continuous else np.int64
        land: Any = lunar_lander.heuristic
        return lambda seen, _: np.array([land(lander, own) for own in seen.tolist()], dtype)

    gaits: list[Any] = [bipedal_walker.BipedalWalkerHeuristics() for _ in range(num_envs)]

    def walk(seen: np.ndarray, over: np.ndarray) -> np.ndarray:
        for index in np.flatnonzero(over):
            gaits[index] = bipedal_walker.BipedalWalkerHeuristics()
        return np.array([gait.step_heuristic(own) for gait, own in zip(gaits, seen.tolist())], np.float32)

    return walk


def play(envs: Any, policy: Policy, steps: int, clock: Callable[[], float]) -> Iterator[float]:
    """Plays one turn after another, and yields the seconds that each spent in `step`."""
    observations, _ = envs.reset()
    over, step = np.zeros(len(observations), bool), envs.step
    for _ in range(TURNS):
        seconds = 0.0
        for _ in range(steps // TURNS):
            actions = policy(observations, over)
            started = clock()
            observations, _, terminated, truncated, _ = step(actions)
            seconds += clock() - started
            over = terminated | truncated
        yield seconds


def rates(
    env: str, num_envs: int, policy: Callable[[str, int], Policy], clock: Callable[[], float] = time.perf_counter
) -> tuple[float, float]:
    """Our env-steps a second, and EnvPool's."""
    ours = envyard.make_vec(env, num_envs, backend="native", workers=1)
    ours.reset(seed=0)
    pools = [ours, envpool.make_gymnasium(env, num_envs=num_envs, num_threads=1)]
    turns = zip(*(play(envs, policy(env, num_envs), STEPS[num_envs], clock) for envs in pools))
    our_seconds, their_seconds = map(sum, zip(*turns))
    return STEPS[num_envs] * num_envs / our_seconds, STEPS[num_envs] * num_envs / their_seconds


def row(env: str, num_envs: int, target: float) -> list[object]:
    (ours, theirs), skilled = rates(env, num_envs, random_policy), rates(env, num_envs, heuristic_policy)
    with_heuristic = [rate(skilled[0]), verdict(skilled[0] / skilled[1], None)[0]]
    return [env, num_envs, rate(ours), rate(theirs), *verdict(ours / theirs, target), *with_heuristic]


def threads_row(env: str) -> list[object]:
    pools = {f"{threads}": envyard.make_vec(env, 256, workers=threads) for threads in (1, 2)}
    runners = {name: stepper(envs, random_actions(envs)) for name, envs in pools.items()}
    for run in runners.values():
        # Until the episodes no longer keep time with each other.
        run(2000)
    one, two = race(runners).values()
    return [env, rate(one * 256), rate(two * 256), *verdict(two / one, 1.8)]


def tables() -> Tables:
    header = ["Env", "Envs", "Ours", "EnvPool", "Ratio", "Target", "Ours, heuristic", "Ratio, heuristic"]
    yield "box2d", markdown(header, [row(env, *size) for env, targets in TARGETS.items() for size in targets.items()])
    yield "box2d-threads", markdown(["Env", "1 thread", "2 threads", "Ratio", "Target"], map(threads_row, TARGETS))
