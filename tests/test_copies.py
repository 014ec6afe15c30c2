"""A copy or pickle of a pool holds all of its state, or raises."""

import copy
import pickle
from pathlib import Path

import envyard
import numpy as np
import pytest
from lone_envs import Forgetful
from support import AutoresetMode, assert_same, sync


def stored(name):
    return pickle.loads((Path(__file__).parent / "data" / f"{name}.0.1.0.pickle").read_bytes())


def test_pickles_of_the_first_release_open_on_their_backend():
    theirs = sync("CartPole-v1", 2)
    theirs.reset(seed=0), theirs.step([0, 1])
    expected = theirs.step([1, 1])[0]
    # The id of the Python ones, "gymnasium:CartPole-v1", was not native then.
    with stored("native") as native, stored("python_before_reset") as new:
        assert [native.backend, new.backend] == ["native", "python"]
        assert_same(native.step([1, 1])[0], expected)
        assert native.autoreset_mode is new.autoreset_mode is AutoresetMode.NEXT_STEP
    # This one holds a generator of NumPy 2, which NumPy 1 cannot open.
    if np.__version__ >= "2":
        with stored("python") as lone:
            assert lone.backend == "python"
            assert_same(lone.step(1)[0], expected[0])


def test_copies_of_a_new_pool_draw_their_own_entropy():
    env = envyard.make("CartPole-v1")
    assert copy.deepcopy(env).reset()[0].tolist() != copy.deepcopy(env).reset()[0].tolist()


def test_an_env_without_a_pickle_is_copied_only_with_the_changes_in_its_record():
    with envyard.make(Forgetful, workers=1) as env:
        env.unwrapped.gravity = 1
        with copy.deepcopy(env) as copied:
            assert copied.unwrapped.gravity == 1
    with envyard.make(Forgetful, workers=0) as env:
        copy.deepcopy(env).close()
        env.unwrapped.gravity = 1
        with pytest.raises(RuntimeError):
            copy.deepcopy(env)


def test_a_pool_that_has_failed_is_not_pickled_as_a_new_one(make_vec):
    envs = make_vec(Forgetful, 1, workers=0)
    envs.reset()
    with pytest.raises(envyard.EnvError):
        envs.step([0])
    with pytest.raises(RuntimeError, match="bug"):
        pickle.dumps(envs)


def test_a_copy_before_the_first_reset_keeps_what_was_set(make_vec):
    trained = make_vec("Pendulum-v1", 8, filters=["normalize_observation"])
    trained.reset(seed=0)
    env = envyard.make("Pendulum-v1", filters=["normalize_observation"])
    env.set_filter_statistics(trained.filter_statistics())
    env.freeze_filters()
    env._max_episode_steps, env.np_random = 3, np.random.default_rng(4)
    twin = pickle.loads(pickle.dumps(env))
    assert_same(twin.reset()[0], env.reset()[0])
    assert twin._max_episode_steps == twin.spec.max_episode_steps == 3
    envs = make_vec("CartPole-v1", 1, backend="python", workers=0)
    envs.envs[0].unwrapped.gravity = 1.0
    assert copy.deepcopy(envs).get_attr("gravity") == (1.0,)


def test_a_snapshot_of_python_envs_names_its_backend():
    env = envyard.make("CartPole-v1", backend="python")
    env.reset(seed=0)
    with pytest.raises(envyard.SnapshotError, match='backend="python"'):
        envyard.make("CartPole-v1").restore(env.snapshot())
