"""Builds an observation of our own from Flatland's arrays, for all trains at once."""

import envyard
import numpy as np
from numpy.typing import NDArray

TURNS = [1, 2, 3]  # the actions left, forward and right
RADIUS = 2


def observe(env: envyard.ParallelEnv) -> NDArray[np.float32]:
    """For each train: which turns are shortest, its spare time, and the rails and trains around it."""
    trains = env.trains
    remaining = env.action_distances[:, TURNS]
    shortest = remaining.min(axis=1)
    is_best = env.valid_actions[:, TURNS] & (remaining == shortest[:, None])

    time_left = env.timetable["latest_arrival"] - env.elapsed_steps
    spare_time = np.clip((time_left - shortest / trains["max_speed"]) / env.max_steps, -1, 1)

    # 0 is grass, 0.5 a free rail and 1 a train.
    ground = np.where(env.grid != 0, 0.5, 0.0)
    rows, cols = trains["position"][trains["direction"] >= 0].T
    ground[rows, cols] = 1
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(ground, RADIUS), (2 * RADIUS + 1,) * 2)
    around = windows[trains["place"][:, 0], trains["place"][:, 1]].reshape(len(shortest), -1)

    return np.column_stack([is_best, spare_time, around]).astype(np.float32)


env = envyard.make_parallel("Flatland-v0", n_agents=3, observation="none")
env.reset(seed=7)
while env.agents:
    observations = observe(env)
    env.step({handle: TURNS[observations[handle, :3].argmax()] for handle in env.agents})
print(f"observations of shape {observations.shape}, score {env.score:.3f}")
