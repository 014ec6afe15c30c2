"""Trains the linear policies that bench_mujoco.py times, by augmented random search, and writes their weights."""

import json
from pathlib import Path
from typing import Any

import envyard
import numpy as np

WEIGHTS = Path(__file__).with_name("walker_policies.json")
DIRECTIONS, BEST, NOISE, LEARNING_RATE = 32, 12, 0.03, 0.025


def episodes(envs: Any, weights: Any, mean: Any, deviation: Any) -> tuple[Any, Any]:
    """Plays one episode in each env, with weights of its own. Returns the returns and all observations."""
    observations, seen = envs.reset()[0], []
    returns, alive = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while alive.any():
        seen.append(observations[alive])
        actions = np.einsum("eao,eo->ea", weights, (observations - mean) / deviation).clip(-1, 1)
        observations, rewards, terminated, truncated, _ = envs.step(actions.astype(np.float32))
        returns += rewards * alive
        alive &= ~(terminated | truncated)
    return returns, np.concatenate(seen)


def train(env: str, rounds: int) -> dict[str, Any]:
    # A full reward for staying healthy would teach them to stand still.
    envs: Any = envyard.make_vec(env, 2 * DIRECTIONS, healthy_reward=0.1, max_episode_steps=400, workers=1)
    size = envs.reset(seed=0)[0].shape[1]
    weights, rng = np.zeros((envs.single_action_space.shape[0], size)), np.random.default_rng(0)
    mean, deviation, moments = np.zeros(size), np.ones(size), np.zeros((3, size))
    for _ in range(rounds):
        directions = rng.normal(size=(DIRECTIONS, *weights.shape))
        returns, seen = episodes(envs, weights + NOISE * np.concatenate([directions, -directions]), mean, deviation)
        pairs = returns.reshape(2, DIRECTIONS)
        best = pairs.max(axis=0).argsort()[-BEST:]
        gains = (pairs[0] - pairs[1])[best] / pairs[:, best].std()
        weights += LEARNING_RATE / BEST * np.tensordot(gains, directions[best], 1)
        moments += [(seen**power).sum(axis=0) for power in range(3)]
        mean = moments[1] / moments[0]
        deviation = np.sqrt(moments[2] / moments[0] - mean**2)
    return {"mean": mean.round(4).tolist(), "weights": (weights / deviation).T.round(4).tolist()}


if __name__ == "__main__":
    WEIGHTS.write_text(
        json.dumps({"Hopper-v5": train("Hopper-v5", 150), "Walker2d-v5": train("Walker2d-v5", 300)}) + "\n"
    )
