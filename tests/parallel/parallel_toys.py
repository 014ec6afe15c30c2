"""Small PettingZoo envs whose every result is known."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Shifts(ParallelEnv):
    """Each agent takes part between two steps, observes the step count and is rewarded with its action."""

    metadata = {"name": "shifts"}

    def __init__(self, shifts=None, fault=None):
        self.shifts = shifts or {"a": (0, 2), "b": (0, 4)}
        self.possible_agents, self.fault = list(self.shifts), fault
        self.box, self.choices = spaces.Box(1, 99, (2,), np.float32), spaces.Discrete(5)

    def observation_space(self, agent):
        return self.box

    def action_space(self, agent):
        return self.choices

    def observe(self, agent):
        return np.float32([self.now + 1, self.shifts[agent][1]])

    def info(self, agent):
        return {"left": self.shifts[agent][1] - self.now}

    def reset(self, seed=None, options=None):
        self.now = 0
        self.agents = [agent for agent, (start, _) in self.shifts.items() if start == 0]
        return {it: self.observe(it) for it in self.agents}, {it: self.info(it) for it in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.now += 1
        reported = self.agents + [agent for agent, (start, _) in self.shifts.items() if start == self.now]
        self.agents = [agent for agent in reported if self.now < self.shifts[agent][1]]
        observations = {agent: self.observe(agent) for agent in reported}
        rewards = {agent: float(actions.get(agent, 0)) for agent in reported}
        if self.fault:
            self.fault(self, observations, rewards)
        terminated = {agent: agent not in self.agents for agent in reported}
        return observations, rewards, terminated, dict.fromkeys(reported, False), {it: self.info(it) for it in reported}


class Motley(Shifts):
    """Agents with ids, spaces and infos of different kinds."""

    def __init__(self):
        super().__init__({7: (0, 3), ("team", 1): (0, 2), "scribe": (1, 4)})
        masked = spaces.Dict({"observation": self.box, "action_mask": spaces.MultiBinary(5)})
        self.kinds = {7: masked, ("team", 1): spaces.Discrete(9), "scribe": spaces.Text(9, charset="ab")}

    def observation_space(self, agent):
        return self.kinds[agent]

    def observe(self, agent):
        masked = {"action_mask": np.int8([1, 1, 0, self.now % 2, 1]), "observation": super().observe(agent)}
        return {7: masked, ("team", 1): self.now, "scribe": "ab" * self.now}[agent]

    def info(self, agent):
        mixed = {7: 1, ("team", 1): 2.5, "scribe": None}[agent]
        return {"mixed": mixed, "trio": np.arange(3), "own": {"id": agent}} | ({"rare": "x"} if agent == 7 else {})


def parallel_env(**options):
    return Shifts(**options)
