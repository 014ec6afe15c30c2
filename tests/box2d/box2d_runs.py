"""Records runs of Gymnasium's Box2D envs under several policies, and replays their actions natively."""

from collections import Counter

import envyard
import gymnasium as gym
import numpy as np
from gymnasium.envs.box2d import bipedal_walker, lunar_lander

LANDERS = ["LunarLander-v3", "LunarLanderContinuous-v3"]
WALKERS = ["BipedalWalker-v3", "BipedalWalkerHardcore-v3"]
IDS = LANDERS + WALKERS
# How far each env's policy strays from Gymnasium's heuristic, in turn. At 1 it is random.
NOISES = [1.0, 0.0, 0.05, 0.3]


class Policy:
    """Gymnasium's heuristic for one env, with noise."""

    def __init__(self, env, noise, seed):
        self.env, self.noise, self.rng = env.unwrapped, noise, np.random.default_rng(seed)
        self.start_episode()

    def start_episode(self):
        self.gait = bipedal_walker.BipedalWalkerHeuristics()
        self.gait.a = np.zeros(4)

    def __call__(self, observation):
        space = self.env.action_space
        if isinstance(space, gym.spaces.Discrete):
            is_random = self.rng.random() < self.noise
            return self.rng.integers(4) if is_random else lunar_lander.heuristic(self.env, observation)
        # Some actions lie outside the bounds.
        noise = self.rng.uniform(-1.2, 1.2, space.shape)
        if self.noise == 1:
            return noise.astype(np.float32)
        is_lander = space.shape == (2,)
        action = lunar_lander.heuristic(self.env, observation) if is_lander else self.gait.step_heuristic(observation)
        return (action + self.noise * noise).astype(np.float32)


def obstacles_touched(walker):
    """The kinds of block that any of a reference walker's bodies touches."""
    for body in [walker.hull, *walker.legs]:
        for edge in body.contacts:
            corners = edge.other.fixtures[0].shape.vertices if edge.contact.touching else []
            if len(corners) == 4:
                width, height = np.ptp(corners, axis=0)
                yield "stairs" if width > 2 * height else "pit" if height > 2 * width else "stump"


def ending(env, reward):
    if isinstance(env, lunar_lander.LunarLander) and not env.lander.awake:
        return "asleep"
    return "crash" if env.game_over else "outside" if reward == -100 else "finish"


def record(env_id, num_envs, steps, seed=0, **arguments):
    """Returns a plan for `replay`, the reference's results for it, and a count of what happened on the way."""
    envs = gym.make_vec(env_id, num_envs, "sync", disable_env_checker=True, **arguments)
    policies = [Policy(env, NOISES[index % len(NOISES)], [seed, index]) for index, env in enumerate(envs.envs)]
    # The second seeded reset meets all that the earlier episodes have left behind.
    plan, results, events = [], [], Counter()
    for part_seed, length in [(seed, steps - steps // 4), (seed + num_envs, steps // 4)]:
        actions = []
        results.append(envs.reset(seed=part_seed))
        for policy in policies:
            policy.start_episode()
        for step in range(length):
            actions.append(np.array([policy(seen) for policy, seen in zip(policies, results[-1][0])]))
            results.append(envs.step(actions[-1]))
            _, rewards, terminated, truncated, _ = results[-1]
            for index in np.flatnonzero(terminated | truncated):
                events[ending(policies[index].env, rewards[index]) if terminated[index] else "time limit"] += 1
                policies[index].start_episode()
            if step % 10 == 0 and getattr(policies[0].env, "hardcore", False):
                events.update(kind for policy in policies for kind in obstacles_touched(policy.env))
        plan.append((part_seed, np.array(actions)))
    return plan, results, events


def replay(env_id, plan, **options):
    """The native results for a plan."""
    envs = envyard.make_vec(env_id, plan[0][1].shape[1], backend="native", **options)
    results = []
    for seed, actions in plan:
        results += [envs.reset(seed=seed), *map(envs.step, actions)]
    return results
