"""First-ready batches beside our own synchronous step, on envs with uneven steps."""

import time
from typing import Any

import envyard
import gymnasium as gym
import numpy as np
from timing import Tables, markdown, race, rate, stepper, verdict

ENVS = 16


class Uneven(gym.Env[Any, Any]):
    """One step in fifty takes fifty times as long."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: int) -> Any:
        # The thread's own clock, so that the work is the same however the cores are shared.
        until = time.thread_time() + (5e-3 if self.np_random.random() < 1 / 50 else 100e-6)
        while time.thread_time() < until:
            pass
        return 0, 0.0, False, False, {}


def row(batch_size: int) -> list[object]:
    with envyard.make_vec(Uneven, ENVS) as together, envyard.make_vec(Uneven, ENVS, batch_size=batch_size) as apart:
        actions = np.zeros(ENVS, np.int64)
        apart.reset()
        apart.send(actions)

        def take_first_ready(calls: int) -> None:
            for _ in range(calls):
                apart.send(actions[:batch_size], apart.recv()[4]["env_id"])

        rates = race({"apart": take_first_ready, "together": stepper(together, [actions])}, 0.7, 7)
    ours, synchronous = rates["apart"] * batch_size, rates["together"] * ENVS
    return [batch_size, rate(ours), rate(synchronous), *verdict(ours / synchronous, 1.3)]


def tables() -> Tables:
    yield "first-ready", markdown(["Batch size", "First-ready", "Synchronous", "Ratio", "Target"], map(row, (4, 8)))
