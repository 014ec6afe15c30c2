"""The env of `walk.rs`, for workers."""

import os

import gymnasium
import numpy as np
import pettingzoo

FAIL, CRASH, LARGE_SEED = 3, 4, 500
SEEN, ACTIONS = gymnasium.spaces.Box(0, 1e6, (3,)), gymnasium.spaces.Discrete(5)


class Rules:
    start, steps, gain = 0, 0, 1

    def begin(self, seed):
        self.start, self.steps = self.start + 7 if seed is None else min(seed, LARGE_SEED), 0

    def play(self, action):
        if action == FAIL:
            raise RuntimeError("planted")
        if action == CRASH:
            os._exit(1)
        self.steps += 1
        ends = bool((self.start + self.steps * action) % 5 == 0)
        return [(self.gain * action, ends), (-1, ends or self.steps == 2)]

    def seen(self):
        return np.array([self.start, self.steps, self.gain], np.float32)


class Walk(Rules, gymnasium.Env):
    observation_space, action_space = SEEN, ACTIONS

    def reset(self, *, seed=None, options=None):
        self.begin(seed)
        return self.seen(), {}

    def step(self, action):
        reward, ends = self.play(action)[0]
        return self.seen(), reward, ends, False, {}


class Pair(Rules, pettingzoo.ParallelEnv):
    possible_agents, metadata = ("first", "second"), {}

    def observation_space(self, agent):
        return SEEN

    def action_space(self, agent):
        return ACTIONS

    def reset(self, seed=None, options=None):
        self.begin(seed)
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, self.seen()), {}

    def step(self, actions):
        acting = dict(zip(self.agents, self.play(actions["first"]), strict=False))
        rewards, ends = ({agent: result[at] for agent, result in acting.items()} for at in (0, 1))
        self.agents = [agent for agent in acting if not ends[agent]]
        return dict.fromkeys(acting, self.seen()), rewards, ends, dict.fromkeys(acting, False), {}


gymnasium.register("Walk-v0", Walk)
parallel_env = Pair
