"""Envs whose pickles are not their state, and envs that fail late."""

import ctypes
import os
import random
import threading
import time

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text


class Walk(gym.Env):
    """A random walk that holds a lock. With `drifts`, every episode starts where the last one ended."""

    observation_space, action_space = Box(-np.inf, np.inf, (1,), np.float64), Discrete(3)

    def __init__(self, length=20, drifts=False):
        self.lock, self.length, self.drifts, self.pace, self.position = threading.Lock(), length, drifts, 1.0, 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.position = self.position * self.drifts + (options or {}).get("start", 0.0) + self.noise()
        return np.array([self.position]), {}

    def noise(self):
        return self.np_random.normal()

    def step(self, action):
        self.steps += 1
        self.position += self.pace * (action - 1) + self.noise()
        return np.array([self.position]), self.position, self.steps >= self.length, False, {"time": time.time()}

    def push(self, distance):
        self.position += distance


class GlobalWalk(Walk):
    def __init__(self):
        super().__init__()
        self.pace = np.random.uniform() + np.random.default_rng().uniform()

    def noise(self):
        return np.random.normal() + random.random()


class Clock(Walk):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + (time.time() if self.steps == 3 else 0), *rest


class Talker(Walk):
    observation_space = Dict({"said": Text(20, min_length=0), "position": Walk.observation_space})
    action_space = Dict({"say": Text(5), "move": Discrete(3)})

    def reset(self, *, seed=None, options=None):
        self.said = ""
        return {"said": "", "position": super().reset(seed=seed)[0]}, {}

    def step(self, action):
        position, *rest = super().step(action["move"])
        self.said = (self.said + action["say"])[-20:]
        return {"said": self.said, "position": position}, *rest


class Slow(Walk):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def step(self, action):
        time.sleep(self.seconds)
        return super().step(action)


class Doomed(Walk):
    """Fails in its step number `at`, counted over all episodes, and says where it had walked to."""

    def __init__(self, fate=None, at=5000, only_if=None):
        super().__init__(length=700)
        self.fate, self.left, self.only_if = fate, at, only_if

    def step(self, action):
        self.left -= 1
        if self.left == 0 and (self.only_if is None or os.path.exists(self.only_if)):
            if self.fate == "raise":
                raise ZeroDivisionError(f"planted at {self.position!r}")
            if self.fate == "segfault":
                ctypes.string_at(0)
            if self.fate == "hang":
                time.sleep(1000)
        return super().step(action)


class Ball(gym.Env):
    """A ball on PyBullet's default client."""

    observation_space, action_space = Box(-np.inf, np.inf, (3,), np.float64), Box(-9, 9, (3,))

    def __init__(self):
        import pybullet

        pybullet.connect(pybullet.DIRECT)

    def reset(self, *, seed=None, options=None):
        import pybullet

        super().reset(seed=seed)
        pybullet.resetSimulation(), pybullet.setGravity(0, 0, -10)
        pybullet.createMultiBody(0, pybullet.createCollisionShape(pybullet.GEOM_PLANE))
        start = [0, 0, self.np_random.uniform(1, 2)]
        self.ball = pybullet.createMultiBody(1, pybullet.createCollisionShape(pybullet.GEOM_SPHERE), basePosition=start)
        return np.array(start), {}

    def step(self, action):
        import pybullet

        pybullet.applyExternalForce(self.ball, -1, action.tolist(), [0, 0, 0], pybullet.LINK_FRAME)
        pybullet.stepSimulation()
        return np.array(pybullet.getBasePositionAndOrientation(self.ball)[0]), 0.0, False, False, {}

    def close(self):
        import pybullet

        pybullet.disconnect()
