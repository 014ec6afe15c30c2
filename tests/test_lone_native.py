"""A native env's attributes: a write takes effect as in the reference, or raises."""

import copy
import pickle

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import assert_same

CONTROL = {
    "CartPole-v1": [0.1, -0.2, 0.03, 0.4],
    "Pendulum-v1": [2.0, -0.5],
    "Acrobot-v1": [1.0, -2.0, 0.5, 0.25],
    "MountainCar-v0": [0.3, 0.01],
    "MountainCarContinuous-v0": [0.3, 0.01],
}


def both(name, **arguments):
    pair = envyard.make(name, backend="native", **arguments), gym.make(name, **arguments)
    for env in pair:
        env.reset(seed=3)
        env.action_space.seed(0)
    return pair


def play(env, steps=5):
    results = []
    while len(results) < steps and not (results and any(results[-1][2:4])):
        observation, reward, *flags, info = env.step(env.action_space.sample())
        results.append((observation, float(reward), *flags, info))
    return results


@pytest.mark.parametrize("name", CONTROL)
@pytest.mark.parametrize("form", [np.array, tuple, "in place"])
def test_state_is_read_and_written(name, form):
    ours, theirs = both(name)
    assert_same(ours.unwrapped.state, theirs.unwrapped.state)
    for env in ours, theirs:
        if form == "in place":
            env.unwrapped.state[0] = 0.1
            env.unwrapped.state[1:] *= 0.5
        else:
            env.unwrapped.state = form(CONTROL[name])
    assert_same(play(ours), play(theirs))
    assert_same(ours.unwrapped.state, np.asarray(theirs.unwrapped.state))


def test_a_state_that_was_read_earlier_is_the_callers():
    ours, theirs = both("CartPole-v1")
    for env in ours, theirs:
        old = env.unwrapped.state
        env.step(0)
        old += 1
    assert_same(play(ours), play(theirs))


@pytest.mark.parametrize("state", [[0.0] * 3, [np.nan] * 4, np.zeros(4, np.float32), [[0.0] * 4], None])
def test_a_state_that_cannot_be_followed_is_refused(state):
    ours, theirs = both("CartPole-v1")
    with pytest.raises((ValueError, TypeError)):
        ours.unwrapped.state = state
    assert_same(play(ours), play(theirs))


@pytest.mark.parametrize(("name", "stride"), [("FrozenLake-v1", 1), ("CliffWalkingSlippery-v1", 1), ("Taxi-v4", 7)])
def test_every_s_can_be_set(name, stride):
    if name not in gym.registry:
        pytest.skip(f"this Gymnasium has no {name}")
    ours, theirs = both(name)
    for index in range(0, theirs.observation_space.n, stride):
        for env in ours, theirs:
            env.reset()
            env.unwrapped.s = index
        ours.restore(ours.snapshot())
        assert ours.unwrapped.s == index
        assert_same(play(ours, 2), play(theirs, 2))
    with pytest.raises(ValueError, match="`s` must be from 0"):
        ours.unwrapped.s = theirs.observation_space.n


@pytest.mark.parametrize("name", [*CONTROL, "FrozenLake-v1", "Blackjack-v1", "CliffWalking-v1"])
def test_no_write_to_an_attribute_of_the_reference_is_lost(name):
    ours, theirs = both(name)
    theirs.step(theirs.action_space.sample())
    described = {"action_space", "observation_space", "spec", "metadata", "_np_random_seed"}
    names = vars(theirs.unwrapped).keys() - described | {"_has_reset"}
    for attribute in names:
        with pytest.raises((AttributeError, TypeError, ValueError)):
            setattr(ours.unwrapped, attribute, object())
    ours.unwrapped.my_own_tag = 1
    assert copy.deepcopy(ours).my_own_tag == 1


def test_np_random_is_the_envs_own():
    def story(env):
        rng = env.np_random
        told = [rng.uniform(), rng.integers(5, size=3, dtype=np.int32), env.reset()[0], env.np_random_seed]
        saved = rng.bit_generator.state
        told += [env.reset()[0], copy.deepcopy(rng).random(), pickle.loads(pickle.dumps(rng)).normal()]
        rng.bit_generator.state = saved
        rng.bit_generator.advance(3)
        told += [env.reset()[0], np.random.default_rng(rng.bit_generator).random(), rng.spawn(1)[0].random()]
        return [*told, env.reset(seed=5)[0], rng.random(), env.np_random.permutation(5), env.reset()[0]]

    assert_same(*map(story, both("CartPole-v1")))


def test_an_assigned_generator_is_shared():
    def story(env):
        env.np_random = rng = np.random.default_rng(9)
        told = [env.np_random is rng, env.np_random_seed, env.reset()[0], rng.random(), env.step(1)[0], rng.random()]
        return [*told, env.reset(seed=1)[0], env.np_random is rng, rng.random()]

    assert_same(*map(story, both("FrozenLake8x8-v1")))
    with pytest.raises(ValueError, match='MT19937 needs backend="python"'):
        envyard.make("CartPole-v1").np_random = np.random.Generator(np.random.MT19937(0))


def test_steps_have_no_python_frame_unless_a_generator_is_shared():
    env, _ = both("CartPole-v1")
    native = env.step
    env.np_random.random(), env.unwrapped.state
    assert env.step is native
    env.np_random = np.random.default_rng(0)
    assert env.step is not native
    env.reset(seed=0), env.step(0)
    assert env.step is native


@pytest.mark.parametrize("backend", ["native", "python"])
def test_the_spec_rebuilds_the_env(backend):
    env = envyard.make("Pendulum-v1", backend=backend, g=3.0, max_episode_steps=7)
    assert (env.spec.id, env.spec.kwargs, env.spec.max_episode_steps) == ("Pendulum-v1", {"g": 3.0}, 7)
    all_three = env, gym.make(env.spec), envyard.make(env.spec)
    for each in all_three:
        each.reset(seed=0), each.action_space.seed(0)
    first, *others = (play(each, 99) for each in all_three)
    assert_same(others, [first, first])
    assert (len(first), all_three[2].backend) == (7, "native")


def test_the_spec_keeps_what_only_we_do():
    env = envyard.make("Pendulum-v1", filters=[{"name": "frame_stack", "stack_size": 2}], g=3.0)
    rebuilt = gym.make(env.spec)
    assert_same(rebuilt.reset(seed=0)[0], env.reset(seed=0)[0])
    assert_same(rebuilt.step([1.0])[0], env.step([1.0])[0])
