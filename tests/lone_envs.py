"""Toy envs for the tests of attributes, copies and vector calls, which workers import."""

import collections
import os
import time

import gymnasium as gym
import numpy as np


class Motor:
    def __init__(self):
        self.gains, self.limit = np.ones((2, 2)), 1.0

    def read_into(self, buffer):
        buffer[...] = self.gains


class Robot(gym.Env):
    observation_space, action_space = gym.spaces.Box(-99, 99, (1,), float), gym.spaces.Discrete(2)

    def __init__(self, closed=None, lock=None):
        self.closed, self.lock, self.process = closed, lock, os.getpid()
        self.motors, self.settings, self._offset = [Motor()], {"goals": [1.0], "wind": 0.0}, 0.0
        self.queue, self.position = collections.deque([1.0]), np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1), {}

    def step(self, action):
        if action == 1:
            raise ValueError("bug")
        self.position = self.position + 1
        total = sum(motor.gains.sum() + motor.limit for motor in self.motors) + sum(self.queue) + self._offset
        total += sum(self.settings["goals"]) + self.settings["wind"] + getattr(self, "bonus", 0)
        return np.array([total]), self.np_random.random(), False, False, {}

    def close(self):
        if self.closed is not None:
            self.closed.append(True)


class Forgetful(gym.Env, gym.utils.EzPickle):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self):
        gym.utils.EzPickle.__init__(self)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        raise ValueError("bug")


class Reach(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, size=1, seconds=0):
        self.observation_space, self.seconds = gym.spaces.Box(0, size, (1,)), seconds

    def reset(self, *, seed=None, options=None):
        return self.observation_space.high, {}

    def step(self, action):
        time.sleep(self.seconds)
        return self.observation_space.high, 0.0, False, False, {}


class Clashing(Reach):
    def __init__(self, timeout=1000, config=None, backend="sim", context=None, max_episode_steps=0, render_mode=None):
        super().__init__()
        vars(self).update(timeout=timeout, config=config, context=context, render_mode=render_mode)
