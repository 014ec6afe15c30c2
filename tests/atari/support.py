"""Plays one of our vector envs beside a reference, and compares all that they return."""

import ale_py
import gymnasium as gym
import numpy as np

gym.register_envs(ale_py)

COUNTERS = ("lives", "episode_frame_number", "frame_number")


def actions_for(envs, steps, seed=0):
    """Random actions, each held for a few steps, which gets further in most games."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(envs.single_action_space.n, size=(steps, envs.num_envs))
    return np.repeat(actions, rng.integers(1, 4, steps), axis=0)[:steps]


def assert_same(ours, theirs, when, keys=COUNTERS):
    *our_arrays, our_info = ours
    *their_arrays, their_info = theirs
    for name, mine, reference in zip(("observation", "reward", "terminated", "truncated"), our_arrays, their_arrays):
        assert np.array_equal(mine, reference), f"{name} differs at {when}"
    for key in keys:
        assert np.array_equal(our_info[key], their_info[key]), f"{key} differs at {when}"


def play_beside(ours, theirs, steps, seed=0):
    """Returns how many episodes were terminated and how many truncated."""
    assert ours.single_observation_space == theirs.single_observation_space
    assert ours.single_action_space == theirs.single_action_space
    assert_same(ours.reset(seed=seed), theirs.reset(seed=seed), "the reset")
    endings = np.zeros(2, int)
    for step, actions in enumerate(actions_for(ours, steps, seed)):
        expected = theirs.step(actions)
        assert_same(ours.step(actions), expected, f"step {step}")
        endings += np.sum(expected[2:4], axis=1)
    assert_same(ours.reset(), theirs.reset(), "a reset without a seed")
    ours.close()
    theirs.close()
    return endings
