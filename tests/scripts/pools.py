"""Lets a script run on Gymnasium's vector envs or on ours, as the variable POOL says."""

import os

import gymnasium as gym
import numpy as np


def make(factories):
    kind = os.environ["POOL"]
    if not kind.isdigit():
        return getattr(gym.vector, kind)(factories)
    import envyard

    return envyard.make_vec(factories, workers=int(kind))


def show(envs, steps=1):
    """Prints what a short run observes, and closes the envs."""
    print(envs.reset(seed=0)[0].tolist())
    for _ in range(steps):
        print([part.tolist() for part in envs.step(np.zeros(envs.num_envs, int))[:4]])
    envs.close()


class Probe(gym.Env):
    """Observes the numbers that `look` gives."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, look=None, size=1):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.look, self.steps = look or self.look, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.float64(self.look(self)).reshape(-1), {}

    def step(self, action):
        self.steps += 1
        return np.float64(self.look(self)).reshape(-1), 0.0, False, False, {}
