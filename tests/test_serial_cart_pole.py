"""`mock/SharedCartPole-v1` against one CartPole of Gymnasium's that takes every env's action in turn."""

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same


def balancing(observations, rng):
    """Each env pushes once towards the lean, or takes back the push before it."""
    first = int(observations[-1, 2] + observations[-1, 3] > 0)
    return [first, 1 - first, first]


def at_random(observations, rng):
    return rng.integers(0, 2, 3)


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(("policy", "length", "ending"), [(at_random, 99, 2), (at_random, 3, 3), (balancing, 99, 3)])
def test_it_plays_as_one_cart_pole_that_each_ended_env_resets(make_vec, policy, length, ending):
    envs = make_vec("mock/SharedCartPole-v1", 3, episode_length=length, autoreset_mode="SameStep")
    lone, rng, steps, endings = gym.make("CartPole-v0"), np.random.default_rng(0), 0, 0
    observations = envs.reset(seed=5)[0]
    assert_same(observations, np.tile(lone.reset(seed=5)[0], (3, 1)))
    for _ in range(150):
        actions, rows, steps = policy(observations, rng), [], steps + 1
        for action in actions:
            if not rows or not any(rows[-1][2:]):
                seen, reward, terminated, truncated, _ = lone.step(action)
            rows.append((seen, reward, terminated, truncated or steps >= length))
        expected = [np.array(column) for column in zip(*rows)]
        observations, *_, infos = got = envs.step(actions)
        for env in np.flatnonzero(expected[2] | expected[3]):
            assert_same(infos["final_obs"][env], expected[0][env])
            expected[0][env], steps = lone.reset()[0], 0
        assert_same(got[:4], tuple(expected))
        endings += got[ending].any()
    assert endings > 0


def test_a_snapshot_goes_on_as_the_original_does_under_next_step_autoreset(make_vec):
    ours, copy = (make_vec("mock/SharedCartPole-v1", 3, episode_length=6) for _ in range(2))
    ours.reset(seed=1)
    for step in range(20):
        copy.restore(ours.snapshot())
        assert_same(copy.step([1, step % 2, 1]), ours.step([1, step % 2, 1]))
