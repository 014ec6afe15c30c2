"""What scripts use of Gymnasium's two vector envs, and options whose names an env has too."""

import multiprocessing

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from lone_envs import Clashing, Reach
from support import assert_same, since, sync

PLACES = [{}, {"backend": "python", "workers": 0}, {"backend": "python", "workers": 2}]


def test_no_public_name_is_missing(make_vec):
    ours, theirs = make_vec("CartPole-v1", 2), sync("CartPole-v1", 2)
    # Those two are Gymnasium 0.29's buffer, and a method that only raises.
    names = {*dir(theirs), *dir(AsyncVectorEnv)} - {"observations", "seed"}
    assert [name for name in names if not name.startswith("_") and not hasattr(ours, name)] == []


@pytest.mark.parametrize("place", PLACES)
def test_calls_in_two_halves_equal_whole_ones(make_vec, place):
    ours, theirs = make_vec("CartPole-v1", 2, **place), sync("CartPole-v1", 2)
    ours.reset_async(seed=4)
    assert_same(ours.reset_wait(), theirs.reset(seed=4))
    for _ in range(30):
        actions = np.ones(2, int)
        ours.step_async(actions)
        actions[:] = 0
        assert_same(ours.step_wait(), theirs.step(1 - actions))
    ours.call_async("state")
    assert_same(np.array(ours.call_wait()), np.array([env.unwrapped.state for env in theirs.envs]))


@since(1, 0)
@pytest.mark.parametrize("place", PLACES)
def test_each_env_and_its_generator_can_be_reached(make_vec, place):
    def story(envs):
        envs.reset(seed=0)
        envs.envs[1].unwrapped.state[2] = 0.1
        told = [envs.step([0, 1])[0], [rng.random() for rng in envs.np_random], envs.reset()[0]]
        envs.set_attr("np_random", [np.random.default_rng(seed) for seed in (7, 8)])
        return [*told, envs.reset()[0], envs.env_fns[0]().reset(seed=1)[0]]

    assert_same(story(make_vec("CartPole-v1", 2, **place)), story(sync("CartPole-v1", 2)))


def test_calls_out_of_order_raise_gymnasiums_errors(make_vec):
    envs = make_vec("CartPole-v1", 2)
    envs.reset(seed=0)
    with pytest.raises(NoAsyncCallError):
        envs.step_wait()
    envs.step_async([0, 5])
    for call in (lambda: envs.step([0, 0]), lambda: envs.step_async([0, 0]), envs.reset, envs.snapshot):
        with pytest.raises(AlreadyPendingCallError):
            call()
    with pytest.raises(NoAsyncCallError):
        envs.reset_wait()
    with pytest.raises(ValueError, match="5"):
        envs.step_wait()
    envs.step_async([0, 0])
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.step_async([0, 0])


def test_a_stuck_step_times_out_and_can_be_terminated(make_vec):
    envs = make_vec(Reach, 1, seconds=3600)
    envs.reset()
    envs.step_async([0])
    with pytest.raises(multiprocessing.TimeoutError):
        envs.step_wait(timeout=0.01)
    envs.close(terminate=True)
    assert envs.closed


@since(1, 0)
@pytest.mark.parametrize("workers", [0, 2])
def test_observation_modes(make_vec, workers):
    makes = [lambda: Reach(1), lambda: Reach(5)]
    theirs = SyncVectorEnv(makes, observation_mode="different")
    for mode in ("different", (theirs.observation_space, theirs.single_observation_space)):
        ours = make_vec(makes, observation_mode=mode, workers=workers, copy=False, context="fork", daemon=False)
        assert ours.observation_space == theirs.observation_space
        assert_same(ours.reset()[0], theirs.reset()[0])


@pytest.mark.parametrize("options", [{}, {"observation_mode": "different", "filters": ["flatten"]}])
def test_other_bounds_are_refused_where_they_would_be_lost(options):
    with pytest.raises(ValueError, match=r"observation.space"):
        envyard.make_vec([lambda: Reach(1), lambda: Reach(5)], workers=0, **options)


@since(1, 0)
def test_native_envs_with_other_bounds_run_in_python(make_vec):
    each = [{"map_name": "4x4"}, {"map_name": "8x8"}]
    envs = make_vec("FrozenLake-v1", 2, env_kwargs=each, observation_mode="different", workers=0)
    assert envs.observation_space.nvec.tolist() == [16, 64]


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize(
    "option",
    [
        {"timeout": 200},
        {"config": {"lanes": 2}},
        {"config": "lanes.yaml"},
        {"backend": "bullet"},
        {"context": "spawn"},
        {"max_episode_steps": 5},
    ],
)
def test_an_option_that_the_env_has_too_is_ambiguous(monkeypatch, by_id, option):
    monkeypatch.setitem(gym.registry, "Clashing-v0", gym.envs.registration.EnvSpec("Clashing-v0", Clashing))
    with pytest.raises((TypeError, ValueError, OSError), match="env_kwargs"):
        envyard.make_vec("Clashing-v0" if by_id else Clashing, 1, workers=0, **option)


def test_env_kwargs_settle_whose_option_it_is(make_vec):
    envs = make_vec(Clashing, 1, timeout=60, env_kwargs={"timeout": 7}, context={"wind": 1}, render_mode="ansi")
    assert [envs.get_attr(name)[0] for name in ("timeout", "context", "render_mode")] == [7, {"wind": 1}, "ansi"]
