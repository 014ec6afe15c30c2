"""CleanRL's scripts hand `SyncVectorEnv` a list of closures, and read episodes from Gymnasium 0.29's `final_info`.

These factories stack that version's wrappers as its three kinds of PPO script do.
"""

import gymnasium as gym
import numpy as np
import pytest
from support import IS_0_29, assert_same

pytestmark = pytest.mark.skipif(not IS_0_29, reason="CleanRL pins Gymnasium 0.29.1")


class Arcade(gym.Env):
    """Shows random frames, and loses its three lives at random."""

    observation_space, action_space = gym.spaces.Box(0, 255, (8, 8), np.uint8), gym.spaces.Discrete(4)
    lives = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lives = 3
        return self.frame(), {"lives": self.lives}

    def step(self, action):
        self.lives -= int(self.np_random.random() < 0.2)
        return self.frame(), float(action), self.lives == 0, False, {"lives": self.lives}

    def frame(self):
        return self.np_random.integers(256, size=(8, 8), dtype=np.uint8)


class OneLife(gym.Wrapper):
    """Ends an episode with each life, so that only some endings come with statistics."""

    def step(self, action):
        lives = self.unwrapped.lives
        frame, reward, _, truncated, info = self.env.step(action)
        return frame, reward, info["lives"] < lives, truncated, info

    def reset(self, **arguments):
        return (self.unwrapped.frame(), {}) if self.unwrapped.lives else self.env.reset(**arguments)


def discrete():
    return gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))


def frames():
    return gym.wrappers.FrameStack(OneLife(gym.wrappers.RecordEpisodeStatistics(Arcade())), 4)


def continuous():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("Pendulum-v1", max_episode_steps=25))
    env = gym.wrappers.NormalizeObservation(gym.wrappers.ClipAction(env))
    env = gym.wrappers.NormalizeReward(gym.wrappers.TransformObservation(env, lambda seen: seen.clip(-2, 2)))
    return gym.wrappers.TransformReward(env, lambda reward: np.clip(reward, -2, 2))


def play(envs):
    """All that a learner would see, under a policy that depends on it, and the episodes that it would log."""
    space, seen, logged = envs.single_action_space, [], []
    observations, _ = envs.reset(seed=1)
    for _ in range(60):
        sums = observations.reshape(envs.num_envs, -1).sum(axis=1, dtype=np.float32)
        actions = sums[:, None] if space.shape else np.int64(sums * 99) % space.n
        observations, *rest, infos = envs.step(actions)
        seen.append([observations, *rest])
        episodes = [info["episode"] for info in infos.get("final_info", []) if info and "episode" in info]
        logged += [(episode["r"], episode["l"]) for episode in episodes]
    return seen, logged


@pytest.mark.parametrize("make", [discrete, frames, continuous])
def test_a_learner_sees_and_logs_the_same(make_vec, make):
    expected = play(gym.vector.SyncVectorEnv([make] * 3))
    assert len(expected[1]) >= 3
    assert_same(play(make_vec([make] * 3, workers=2)), expected)
