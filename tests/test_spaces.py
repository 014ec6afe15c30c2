"""Every kind of space crosses the bridge, in both directions."""

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support import MODES, assert_same, assert_same_run, reference
from toy_envs import Scripted, every_space


def echo():
    return Scripted(every_space(), every_space(), echo=True)


@pytest.mark.parametrize("mode", MODES)
def test_observations_of_every_space_equal_gymnasiums(make_vec, mode):
    def factory():
        return Scripted(every_space())

    pool = make_vec(factory, 3, workers=2, autoreset_mode=mode)
    assert list(pool.single_observation_space) == list(every_space())
    assert assert_same_run([pool], reference(factory, 3, mode), 30) >= 9


def test_actions_of_every_space_arrive_as_gymnasium_passes_them(make_vec):
    ours, theirs = make_vec(echo, 3, workers=2), gym.vector.SyncVectorEnv([echo] * 3)
    ours.reset(seed=0), theirs.reset(seed=0), theirs.action_space.seed(0)
    for actions in (theirs.action_space.sample() for _ in range(6)):
        got, expected = ours.step(actions)[4]["action"], theirs.step(actions)[4]["action"]
        # Gymnasium sorts the keys on the way; we keep the space's order.
        assert_same(list(got), [[{key: action[key] for key in every_space()}] for (action,) in expected])
        assert type(got[0][0]["zebra"][1]) is type(expected[0][0]["zebra"][1])


def test_one_env_passes_every_space_too():
    with envyard.make(echo) as ours:
        theirs = echo()
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        for action in (theirs.action_space.sample() for _ in range(6)):
            assert_same(ours.step(action), theirs.step(action))


def test_our_own_description_of_each_space_equals_it(make_vec):
    described = make_vec(echo, 1, workers=0)._pool.spaces()[0]
    expected = every_space()
    assert list(described) == list(expected)
    assert [key for key in expected if described[key] != expected[key]] == ["own"]


@pytest.mark.parametrize(
    ("space", "good", "bad"),
    [
        (spaces.Discrete(5, start=-2), [-2, 2], [[-3, 0], [0, 3]]),
        (spaces.MultiDiscrete([2, 3]), [[1, 2], [0, 0]], [[[2, 0], [0, 0]], [[0, 0], [0, -1]], [0, 0]]),
        (spaces.MultiBinary(2), [[1, 0], [0, 1]], [[[2, 0], [0, 0]]]),
        (spaces.Box(0, 9, (1,), np.uint8), [[1], [200]], [[[1], [300]], [[1.5], [1]]]),
        (spaces.Text(3), ["ab", "c"], [["abcd", "a"], [1, "a"], "ab", ["a"]]),
        (
            spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1)]),
            [(0, 1), (1, np.float32([7]))],
            [[(0, 2), (0, 0)], [(2, 0), (0, 0)]],
        ),
        (spaces.Dict(a=spaces.Discrete(2)), {"a": [0, 1]}, [{"b": [0, 1]}, {"a": [0, 1], "b": [0, 1]}, [0, 1]]),
    ],
)
def test_invalid_actions_of_each_space_are_refused(make_vec, space, good, bad):
    envs = make_vec(Scripted, 2, workers=0, action_space=space)
    envs.reset()
    for actions in bad:
        with pytest.raises(ValueError):
            envs.step(actions)
    envs.step(good)
    assert envs.get_attr("steps") == (1, 1)


def test_large_messages_cross_in_both_directions(make_vec):
    payload = np.random.default_rng(0).random(2_000_000)
    envs = make_vec(lambda: Scripted(info={"payload": payload}), 2, workers=2)
    envs.reset()
    assert_same(envs.step([0, 0])[4]["payload"], np.stack([payload] * 2))
    envs.set_attr("kept", payload)
    assert_same(envs.get_attr("kept"), (payload, payload))


def test_a_space_may_nest_up_to_the_limit_that_the_error_names(make_vec):
    def nested(levels):
        space = spaces.Discrete(2)
        for _ in range(levels):
            space = spaces.Tuple([space])
        return lambda: Scripted(space)

    assert_same_run([make_vec(nested(28), 2, workers=0)], reference(nested(28), 2), 3)
    with pytest.raises(ValueError, match="at most 28 levels"):
        make_vec(nested(29), 2, workers=0)
