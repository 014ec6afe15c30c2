"""Turn-based games that bend every rule, envs with masks, and the plain loop that ours must equal."""

import copy

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Relay(AECEnv):
    """Players draw turns, so one may move twice, and leave early. `None` steps pay those who stay.

    With `lazy`, one that has ended leaves only when its turn comes.
    """

    metadata = {"name": "relay", "render_modes": []}
    possible_agents = ["a_0", "b_1", "c_2"]
    state_space = spaces.Box(0, 1000, (1,), np.float32)

    def __init__(self, lazy=False, unequal=False, fail_at=None):
        self.lazy, self.fail_at, self.rng = lazy, fail_at, np.random.default_rng()
        sizes = dict(zip(self.possible_agents, (3, 4, 5) if unequal else (4, 4, 4)))
        self.action_spaces = {agent: spaces.Discrete(size) for agent, size in sizes.items()}
        self.observation_spaces = {agent: spaces.Box(0, 1000, (size,), np.float32) for agent, size in sizes.items()}

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.moves = list(self.possible_agents), 0
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self._select()

    def _select(self):
        self.infos = {agent: {"action_mask": self._mask(agent)} for agent in self.agents}
        if self.agents:
            self.agent_selection = self.agents[self.rng.integers(len(self.agents))]

    def _mask(self, agent):
        return np.int8(np.arange(self.action_spaces[agent].n) != self.moves % 3)

    def observe(self, agent):
        return np.full(self.observation_spaces[agent].shape, self.moves + self.possible_agents.index(agent) / 4, "f")

    def state(self):
        return np.float32([self.moves])

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            assert action is None
            self.agents.remove(agent)
            for each in (self.terminations, self.truncations, self._cumulative_rewards):
                del each[agent]
            self.rewards = dict.fromkeys(self.agents, 0.125)
        else:
            assert self._mask(agent)[action], "an illegal move"
            assert self.moves != self.fail_at, "the planned failure"
            self.moves, self._cumulative_rewards[agent] = self.moves + 1, 0.0
            self.rewards = {other: float(action) if other == agent else -0.5 for other in self.agents}
            self.terminations[agent] = bool(self.moves > 4 and action < 2)
        self._accumulate_rewards()
        self._select()
        if not self.lazy:
            self.agent_selection = next((it for it in self.agents if self.terminations[it]), self.agent_selection)


class Gate(gymnasium.Env):
    """Fails at an illegal action. `way` says where it reports the legal ones."""

    def __init__(self, way, size=5):
        self.way, self.size, self.action_space = way, size, spaces.Discrete(5, start=2)
        self.observation_space = spaces.Dict({"count": spaces.Box(0, 99, (1,))})
        if way == "observation":
            self.observation_space["action_mask"] = spaces.Box(0, 1, (size,), np.int8)
        if way == "method":
            self.action_masks = self.legal

    def legal(self):
        return [(self.count + action) % 3 == 0 for action in range(self.size)]

    def _show(self):
        mask = {"action_mask": np.int8(self.legal())}
        observation = {"count": np.float32([self.count]), **(mask if self.way == "observation" else {})}
        return observation, mask if self.way == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = int(self.np_random.integers(3))
        return self._show()

    def step(self, action):
        assert self.legal()[action - 2], "an illegal action"
        self.count += 1
        observation, info = self._show()
        return observation, 1.0, self.count > 8, False, info


class PlainLoop:
    """One PettingZoo env, played as its documentation says. Returns are the sums of what `last` gives."""

    def __init__(self, env):
        self.env, self.agents = env, list(env.possible_agents)

    def reset(self, seed=None):
        self.env.reset(seed=seed)
        self.returns, self.is_over = np.zeros(len(self.agents)), False
        self._to_next_move()

    def move(self, action):
        self.env.step(action)
        self._to_next_move()

    def _to_next_move(self):
        env, self.left = self.env, {}
        self.rewards = np.array([env.rewards.get(agent, 0) for agent in self.agents], float)
        for agent in env.agent_iter():
            self.observation, reward, terminated, truncated, self.info = env.last()
            self.mover = self.agents.index(agent)
            self.returns[self.mover] += reward
            if not (terminated or truncated):
                return
            self.left[self.mover] = copy.deepcopy(self.observation), terminated, truncated
            env.step(None)
            self.rewards += [env.rewards.get(agent, 0) for agent in self.agents]
        self.is_over = True

    def mask(self):
        holder = self.observation if isinstance(self.observation, dict) else self.info
        return holder.get("action_mask", np.ones(self.env.action_space(self.agents[self.mover]).n))
