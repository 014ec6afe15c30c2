"""Plays one of our vector envs beside a reference, and compares all that they return."""

import ale_py
import gymnasium as gym
import numpy as np
from support import assert_same

gym.register_envs(ale_py)

COUNTERS = ("lives", "episode_frame_number", "frame_number")


def actions_for(envs, steps, seed=0):
    """Random actions, each held for a few steps, which gets further in most games."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(envs.single_action_space.n, size=(steps, envs.num_envs))
    return np.repeat(actions, rng.integers(1, 4, steps), axis=0)[:steps]


def assert_same_step(ours, theirs, when, keys=COUNTERS):
    """The references differ in their dtypes for rewards and counters, so those are compared as float64."""

    def parts(observations, *rest):
        return observations, [np.asarray(part, np.float64) for part in (*rest[:-1], *(rest[-1][key] for key in keys))]

    assert_same(parts(*ours), parts(*theirs), when)


def play_beside(ours, theirs, steps, seed=0):
    """Returns how many episodes were terminated and how many truncated."""
    assert ours.single_observation_space == theirs.single_observation_space
    assert ours.single_action_space == theirs.single_action_space
    assert_same_step(ours.reset(seed=seed), theirs.reset(seed=seed), "the reset")
    endings = np.zeros(2, int)
    for step, actions in enumerate(actions_for(ours, steps, seed)):
        expected = theirs.step(actions)
        assert_same_step(ours.step(actions), expected, f"step {step}")
        endings += np.sum(expected[2:4], axis=1)
    assert_same_step(ours.reset(), theirs.reset(), "a reset without a seed")
    ours.close()
    theirs.close()
    return endings
