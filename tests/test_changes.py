"""Envs are changed while they run: by functions, by their physical parameters and by the options of autoresets."""

import copy
import os

import gymnasium as gym
import numpy as np
import pytest
from support import MODES, assert_same
from unpicklable_envs import Walk

PARAMETERS = {
    "CartPole-v1": "gravity masscart masspole total_mass length polemass_length force_mag tau x_threshold"
    " theta_threshold_radians",
    "Acrobot-v1": "dt LINK_LENGTH_1 LINK_LENGTH_2 LINK_MASS_1 LINK_MASS_2 LINK_COM_POS_1 LINK_COM_POS_2 LINK_MOI"
    " MAX_VEL_1 MAX_VEL_2",
    "Pendulum-v1": "g m l dt max_speed max_torque",
    "MountainCar-v0": "min_position max_position max_speed goal_position goal_velocity force gravity",
    "MountainCarContinuous-v0": "min_position max_position max_speed goal_position goal_velocity power min_action"
    " max_action",
}


def assert_same_steps(ours, theirs, steps):
    for _ in range(steps):
        actions = theirs.action_space.sample()
        assert_same(ours.step(actions)[:4], theirs.step(actions)[:4])


@pytest.mark.parametrize("number", [float, np.float64])
@pytest.mark.parametrize("env", PARAMETERS)
def test_physical_parameters_give_the_references_results(make_vec, env, number):
    ours, theirs = make_vec(env, 11, backend="native"), gym.make_vec(env, 11, "sync", disable_env_checker=True)
    rng = np.random.default_rng(0)
    assert_same(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    theirs.action_space.seed(0)
    for name in PARAMETERS[env].split():
        assert ours.get_attr(name) == theirs.get_attr(name)
        if number is np.float64 and (name == "max_torque" or "Continuous" in env):
            with pytest.raises(ValueError, match="precision"):
                ours.set_attr(name, number(1.0))
            continue
        values = [number((old or 0.002) * rng.uniform(0.2, 1.5)) for old in theirs.get_attr(name)]
        for env_index in (0, 2, 3, 5, 6):  # The other envs keep the defaults.
            setattr(ours.envs[env_index].unwrapped, name, values[env_index])
            setattr(theirs.envs[env_index].unwrapped, name, values[env_index])
        assert ours.get_attr(name) == theirs.get_attr(name)
        assert_same_steps(ours, theirs, 20)
    with copy.deepcopy(ours) as copied:
        assert_same_steps(copied, theirs, 300)


@pytest.mark.parametrize("value", [float("nan"), 0.0, np.float32(2), "heavy"])
def test_a_parameter_that_cannot_be_is_refused(make_vec, value):
    envs = make_vec("Pendulum-v1", 1)
    with pytest.raises((ValueError, TypeError)):
        envs.set_attr("m", value)
    assert envs.get_attr("m") == (1.0,)


def test_a_function_runs_where_each_env_lives(make_vec):
    envs = make_vec("Hopper-v5", 3, backend="python", workers=2)
    places = envs.apply(lambda env: os.getpid())
    assert len(set(places)) == 2 and os.getpid() not in places
    envs.set_attr("model.opt.gravity", [np.array([0, 0, -g]) for g in (1.0, 2.0, 3.0)])
    assert envs.apply(lambda env: env.unwrapped.model.opt.gravity[2], [2, 0]) == [-3.0, -1.0]
    assert envs.get_attr("model.opt.gravity")[1].tolist() == [0, 0, -2]
    with pytest.raises(ValueError, match="no env"):
        envs.apply(id, [3])
    with pytest.raises(ValueError, match='backend="python"'):
        make_vec("CartPole-v1", 1).apply(id)


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("options", [{}, {"timeout": 60}, {"backend": "python", "workers": 0, "restarts": 1}])
def test_autoresets_get_each_envs_options(make_vec, options, mode):
    envs = make_vec("CartPole-v1", 5, autoreset_mode=mode, max_episode_steps=2, **options)
    starts = [0.01 * env for env in range(4)]
    envs.autoreset_options = [*({"low": start, "high": start} for start in starts), None]
    assert len(set(envs.reset(seed=0)[0][0])) == 4
    with copy.deepcopy(envs) as copied:
        assert copied.autoreset_options[1] == {"low": 0.01, "high": 0.01}
        for each in (envs, copied):
            observations = [each.step(np.zeros(5, int))[0] for _ in range(2 if mode.value == "SameStep" else 3)][-1]
            assert_same(observations[:4], np.float32(starts).repeat(4).reshape(4, 4))
            assert len(set(observations[4])) == 4


def test_autoreset_options_that_would_do_nothing_are_refused(make_vec):
    envs = make_vec("CartPole-v1", 2)
    for options in ([{}], 3, {"low": 1, "high": 0}):
        with pytest.raises(ValueError):
            envs.autoreset_options = options
    assert envs.autoreset_options is None
    envs.autoreset_options = {"low": 0.0}
    with pytest.raises(TypeError):
        envs.autoreset_options["low"] = -1.0
    with pytest.raises(ValueError, match="autoreset is off"):
        make_vec(Walk, 1, workers=0, autoreset_mode="Disabled").autoreset_options = {"start": 1.0}
