"""What a script sets up in its own envs reaches Stable-Baselines3 as it does through `DummyVecEnv`."""

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same
from toy_envs import Counter

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")

import ale_py
import envyard.sb3
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

gym.register_envs(ale_py)


def episodes(envs, steps):
    """For each step that ends an episode, the return and the length that it reports, if any."""
    envs.reset()
    results = [envs.step(np.ones(envs.num_envs, int)) for _ in range(steps)]
    ended = [info.get("episode") for *_, dones, infos in results for done, info in zip(dones, infos) if done]
    envs.close()
    return [episode and (episode["r"], episode["l"]) for episode in ended]


@pytest.mark.parametrize("statistics", [Monitor, gym.wrappers.RecordEpisodeStatistics])
def test_an_envs_own_episodes_stay_and_the_others_get_ours(statistics):
    def shaped(env):
        return gym.wrappers.TransformReward(env, lambda reward: reward / 2)

    factories = [lambda: shaped(statistics(Counter())), lambda: shaped(Counter())]
    assert episodes(envyard.sb3.make_vec(factories, workers=0), 3) == [(3.0, 3), (1.5, 3)]


def test_lost_lives_are_no_episodes_beside_an_envs_own_monitor():
    ours = {"vec_env_cls": envyard.sb3.make_vec, "vec_env_kwargs": {"workers": 0}}
    got, expected = (episodes(make_atari_env("BreakoutNoFrameskip-v4", seed=0, **it), 300) for it in (ours, {}))
    assert got == expected and None in expected and any(expected)


def test_our_time_limit_ends_episodes_that_an_envs_own_monitor_cannot_see():
    assert episodes(envyard.sb3.make_vec(lambda: Monitor(Counter()), max_episode_steps=2, workers=0), 2) == [(2.0, 2)]


@pytest.mark.parametrize("workers", [0, 2])
def test_each_env_is_reset_once_with_its_own_options(workers):
    class Logbook(Counter):
        resets = ()

        def reset(self, *, seed=None, options=None):
            self.resets += ((seed, options),)
            return super().reset(seed=seed)

    ours, theirs = envyard.sb3.make_vec([Logbook] * 3, workers=workers), DummyVecEnv([Logbook] * 3)
    for envs in (ours, theirs):
        envs.seed(5), envs.set_options([{"level": 1}, {}, {"level": 2}])
        envs.reset(), envs.reset()
    assert ours.get_attr("resets") == theirs.get_attr("resets")
    ours.close()


def test_envs_may_have_other_bounds():
    class Reach(Counter):
        def __init__(self, size):
            self.observation_space, self.action_space = gym.spaces.Box(0, size, (1,)), gym.spaces.Box(-size, size)

        def reset(self, *, seed=None, options=None):
            return self.observation_space.high, {}

    factories = [lambda: Reach(1), lambda: Reach(5)]
    ours, theirs = envyard.sb3.make_vec(factories, workers=0), DummyVecEnv(factories)
    assert_same(ours.reset(), theirs.reset())
    for name in ("observation_space", "action_space"):
        assert (getattr(ours, name), ours.get_attr(name)) == (getattr(theirs, name), theirs.get_attr(name))
