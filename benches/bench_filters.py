"""Each built-in filter beside Gymnasium's vector wrapper, both from Python."""

import contextlib
import functools
from typing import Any

import envyard
import gymnasium as gym
from gymnasium.wrappers import FrameStackObservation, vector
from timing import Tables, markdown, race, random_actions, rate, stepper, verdict

PONG = "ALE/Pong-v5"
# A filter, its arguments (which are the wrapper's), the wrapper, and an env with its number.
WORK: list[tuple[str, dict[str, Any], Any, str, int]] = [
    ("dtype", {"dtype": "float64"}, vector.DtypeObservation, "CartPole-v1", 1000),
    ("dtype", {"dtype": "float32"}, vector.DtypeObservation, PONG, 6),
    ("flatten", {}, vector.FlattenObservation, "Blackjack-v1", 100),
    ("grayscale", {}, vector.GrayscaleObservation, PONG, 6),
    ("resize", {"shape": (84, 84)}, vector.ResizeObservation, PONG, 6),
    ("rescale_observation", {"min_obs": -1, "max_obs": 1}, vector.RescaleObservation, "Acrobot-v1", 100),
    ("clip_action", {}, vector.ClipAction, "Pendulum-v1", 100),
    ("rescale_action", {"min_action": -1, "max_action": 1}, vector.RescaleAction, "Pendulum-v1", 100),
    ("clip_reward", {"min_reward": -1, "max_reward": 1}, vector.ClipReward, "Pendulum-v1", 100),
    *(("normalize_observation", {}, vector.NormalizeObservation, "CartPole-v1", n) for n in (3, 1000, 100_000)),
    ("normalize_observation", {}, vector.NormalizeObservation, PONG, 6),
    ("normalize_observation", {}, vector.NormalizeObservation, "Hopper-v5", 6),
    *(("normalize_reward", {}, vector.NormalizeReward, "CartPole-v1", n) for n in (3, 1000, 100_000)),
]


def row(name: str, arguments: dict[str, Any], env: str, num_envs: int, peer: Any) -> list[object]:
    filters = [{"name": name, **arguments}]
    with contextlib.closing(peer), envyard.make_vec(env, num_envs, filters=filters) as ours:
        actions = random_actions(ours)
        rates = race({"ours": stepper(ours, actions), "peer": stepper(peer, actions)}, 0.06)
    speeds = [rate(calls * num_envs) for calls in rates.values()]
    return [f"`{name}`", env, f"{num_envs:,}", *speeds, *verdict(rates["ours"] / rates["peer"], 1)]


def tables() -> Tables:
    # The wrapper goes around our own envs, so that only the filters differ.
    rows = [
        row(name, arguments, env, num_envs, wrapper(envyard.make_vec(env, num_envs), **arguments))
        for name, arguments, wrapper, env, num_envs in WORK
    ]
    for env, num_envs in [("CartPole-v1", 100), (PONG, 6)]:
        stacked = functools.partial(lambda env: FrameStackObservation(envyard.make(env), 4), env)
        rows.append(row("frame_stack", {}, env, num_envs, gym.vector.SyncVectorEnv([stacked] * num_envs)))
    yield "filters", markdown(["Filter", "Env", "Envs", "With the filter", "With the wrapper", "Ratio", "Target"], rows)
