"""Masked steps, copies of single envs and new random streams."""

import gymnasium as gym
import numpy as np
import pytest
from support import MODES, assert_same
from unpicklable_envs import GlobalWalk, Walk

PLACES = [{"backend": "native"}, {"backend": "native", "timeout": 60}, {"backend": "python", "workers": 0}]


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("place", PLACES)
def test_under_masks_each_env_plays_as_it_would_alone(make_vec, place, mode):
    options = {"autoreset_mode": mode, "max_episode_steps": 7, "episode_statistics": True}
    options["filters"] = [{"name": "frame_stack", "stack_size": 2}]
    envs, alone = (
        make_vec("CartPole-v1", 9, **options, **place),
        [make_vec("CartPole-v1", 1, **options) for _ in range(9)],
    )
    before, rng = envs.reset(seed=0)[0], np.random.default_rng(0)
    [each.reset(seed=env) for env, each in enumerate(alone)]
    for _ in range(60):
        mask = rng.random(9) < rng.choice([0, 0.5, 0.9, 1])
        actions = np.where(mask, rng.integers(2, size=9), 99)
        *results, infos = envs.step(actions, mask=mask)
        for env in range(9):
            *expected, own = (
                alone[env].step(actions[[env]]) if mask[env] else ([before[env]], [0], [False], [False], {})
            )
            np.testing.assert_equal([it[env] for it in results], [it[0] for it in expected])
            for key in ("_episode", "_final_obs"):
                assert (key in infos and infos[key][env]) == (key in own)
        before = results[0]


def test_without_autoreset_the_envs_that_have_ended_can_be_left_out(make_vec):
    envs = make_vec("CartPole-v1", 4, autoreset_mode="Disabled")
    envs.reset(seed=0)
    playing = np.ones(4, bool)
    while playing.any():
        playing &= ~envs.step([0, 1, 1, 0], mask=playing)[2]
    with pytest.raises(RuntimeError, match=r"env 2.*reset it first"):
        envs.step([0] * 4, mask=[False, False, True, False])
    for mask in ([True], np.ones(4), [1, 0, 0, 0]):
        with pytest.raises((ValueError, TypeError)):
            envs.step([0] * 4, mask=mask)


@pytest.mark.parametrize("place", PLACES)
def test_copies_go_on_alike_until_they_are_reseeded(make_vec, place):
    envs, twin = (make_vec("FrozenLake8x8-v1", 6, **place) for _ in range(2))
    for each in (envs, twin):
        each.reset(seed=0)
        each.step([2] * 6)
    envs.copy_env(1, [0, 2, 3])
    assert envs.restore_env(5, envs.snapshot_env(1))[0].shape == (6,)
    for _ in range(30):
        assert_same(envs.step([2] * 6)[0], twin.step([2] * 6)[0][[1, 1, 1, 1, 4, 1]])

    start = envs.reset(seed=0)[0]
    envs.reseed(40)
    references = [gym.make("FrozenLake8x8-v1") for _ in start]
    for env, reference in enumerate(references):
        reference.reset()
        reference.unwrapped.np_random = np.random.default_rng(40 + env)
    for _ in range(3):
        assert envs.step([2] * 6)[0].tolist() == [reference.step(2)[0] for reference in references]
    assert envs.np_random_seed == tuple(range(40, 46))


@pytest.mark.parametrize("env", [Walk, GlobalWalk])
def test_an_env_without_a_pickle_is_copied_and_reseeded_too(make_vec, env):
    envs = make_vec(env, 4, workers=0)
    envs.reset()
    envs.step([0, 1, 2, 0])
    envs.copy_env(3, range(3))
    envs.reseed([7, 7, 8, None])
    a, b, c, d = envs.step([1] * 4)[0].ravel()
    assert a == b and len({b, c, d}) == 3


def test_reseeding_reaches_the_sticky_actions_of_atari(make_vec):
    def screens(backend):
        envs, rng = make_vec("ale_py:ALE/Pong-v5", 2, backend=backend, workers=0), np.random.default_rng(0)
        envs.reset(seed=[0, 0])
        envs.reseed(5)
        return np.array([envs.step([action] * 2)[0] for action in rng.integers(6, size=60)])

    native = screens("native")
    assert (native[:, 0] != native[:, 1]).any() and (native == screens("python")).all()


def test_an_env_is_not_copied_onto_one_that_was_made_otherwise(make_vec):
    envs = make_vec("Pendulum-v1", 2, env_kwargs=[{"g": 1.0}, {"g": 2.0}])
    envs.reset()
    for targets, words in [([1], "made in different ways"), ([2], "no env")]:
        with pytest.raises(ValueError, match=words):
            envs.copy_env(0, targets)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_masked_step_leaves_the_normalised_observations_of_the_others(make_vec, mode):
    envs = make_vec("CartPole-v1", 3, filters=["normalize_observation"], autoreset_mode=mode)
    first, _ = envs.reset(seed=0)
    for _ in range(40):
        observations = envs.step([1, 1, 1], mask=[True, False, True])[0]
        assert observations[1].tolist() == first[1].tolist()
    assert envs.step([1, 1, 1])[0][1].tolist() != first[1].tolist()
