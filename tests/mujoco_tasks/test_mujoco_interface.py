"""Attributes, snapshots and the choice of backend of the native MuJoCo tasks."""

import copy
import pickle

import envyard
import gymnasium as gym
import numpy as np
import pytest
from mujoco_runs import IDS, TASKS, mixed_actions, pushing_policy
from support import ROOT, assert_same, run_script

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def play(envs, steps, seed=0):
    rng = np.random.default_rng(seed)
    return [envs.step(mixed_actions(envs.action_space, rng)) for _ in range(steps)]


@pytest.mark.parametrize("name", IDS)
def test_a_snapshot_continues_exactly(make_vec, name):
    envs, other = make_vec(name, 5, max_episode_steps=25), make_vec(name, 5, max_episode_steps=25, workers=1)
    envs.reset(seed=1)
    play(envs, 15)
    other.restore(envs.snapshot())
    with pickle.loads(pickle.dumps(envs)) as unpickled:
        expected = play(envs, 20, seed=2)
        for restored in (other, unpickled):
            assert restored.backend == "native"
            assert_same(play(restored, 20, seed=2), expected)


@pytest.mark.parametrize("task", ["InvertedDoublePendulum", "Walker2d", "Ant", "Humanoid"])
def test_an_env_does_not_depend_on_its_neighbours(make_vec, task):
    """They have other frame skips, and one of them diverges in every episode."""
    each = [{"frame_skip": skip} for skip in (3, 3, 1, 3, 3, 2, 3, 3, 3, 3, 1)]
    each[3]["reset_noise_scale"] = 9e9
    envs = make_vec(f"{task}-v5", len(each), env_kwargs=each, workers=1, max_episode_steps=15)
    lone = [make_vec(f"{task}-v5", 1, max_episode_steps=15, **arguments) for arguments in each]
    envs.reset(seed=0), [env.reset(seed=seed) for seed, env in enumerate(lone)]
    rng = np.random.default_rng(0)
    for _ in range(40):
        actions = mixed_actions(envs.action_space, rng)
        assert_same(envs.step(actions)[0], np.vstack([env.step(own[None])[0] for env, own in zip(lone, actions)]))


def test_a_pusher_depends_neither_on_its_neighbours_nor_on_being_restored(make_vec):
    """A neighbour diverges, and each env is copied out of the batch in the middle of a push."""
    envs, lone, rng = make_vec("Pusher-v5", 7, workers=1), make_vec("Pusher-v5", 1), np.random.default_rng(0)
    observations, _ = envs.reset(seed=0)
    lone.reset(seed=0)
    for step in range(95):
        if step % 10 == 0:
            envs.envs[2].set_state(np.full(11, 0.1), np.full(11, 9e9))
        actions, index = pushing_policy(envs.action_space, observations, rng), step % 7
        lone.restore_env(0, envs.snapshot_env(index))
        observations = envs.step(actions)[0]
        assert_same(lone.step(actions[[index]])[0], observations[[index]])
        assert_same(lone.get_attr("init_qpos")[0], envs.get_attr("init_qpos")[index])


def test_a_pusher_that_was_stored_in_python_comes_back_there(make_vec):
    with pickle.loads((ROOT / "tests/data/pusher.0.1.0.pickle").read_bytes()) as envs:
        assert envs.backend == "python"
        assert_same(envs.reset(seed=0), gym.make_vec("Pusher-v5", 2, "sync").reset(seed=0))
    stored = make_vec("Pusher-v5", 2, backend="python", workers=0)
    stored.reset(seed=0)
    play(stored, 3)
    with pytest.raises(envyard.SnapshotError, match="python"):
        make_vec("Pusher-v5", 2).restore(stored.snapshot())
    restored = make_vec("Pusher-v5", 2, backend="python", workers=0)
    restored.restore(stored.snapshot())
    with pickle.loads(pickle.dumps(stored)) as unpickled:
        assert unpickled.backend == "python"
        expected = play(stored, 3)
        assert_same([play(unpickled, 3), play(restored, 3)], [expected, expected])


@pytest.mark.parametrize("task", TASKS)
def test_attributes_equal_the_references(task):
    envs = [envyard.make(f"{task}-v5", frame_skip=3), gym.make(f"{task}-v5", frame_skip=3)]

    def read(env):
        arrays = [env.init_qpos, env.init_qvel, env.data.qpos, env.data.qvel, env.state_vector()]
        return [env.dt, env.frame_skip, *map(np.array, arrays)]

    assert_same(*(read(env.unwrapped) for env in envs))
    for env in envs:
        env.reset(seed=3)
        env.step(env.action_space.high)
        env.unwrapped.set_state(qvel=env.unwrapped.data.qvel * 2, qpos=env.unwrapped.data.qpos + 0.01)
    assert_same(*(read(env.unwrapped) for env in envs))
    assert_same(*(env.step(env.action_space.low)[0] for env in envs))


@pytest.mark.parametrize(("name", "weight"), [("Hopper-v5", "ctrl_cost"), ("Pusher-v5", "reward_near")])
def test_what_the_native_env_lacks_is_an_error_that_names_the_python_backend(name, weight):
    env = envyard.make(name).unwrapped
    env.reset(seed=0)
    before = env.state_vector()
    edits = ["env.data.qpos[0] = 1", "env.data.qvel[:] += 1", "env.init_qpos[1] = 2", "env.frame_skip = 2"]
    for statement in [*edits, "env.model.body_mass", "env.data.xpos", f"env._{weight}_weight = 0"]:
        with pytest.raises(Exception, match='backend="python"'):
            exec(statement)
    with pytest.raises(ValueError, match=rf"`qvel` must have the shape \[{env.init_qvel.size}\]"):
        env.set_state(env.init_qpos, np.zeros(5))
    assert_same(env.state_vector(), before)
    assert_same(copy.deepcopy(env).state_vector(), before)


@pytest.mark.parametrize(
    "arguments",
    [
        {"xml_file": "hopper.xml"},
        {"render_mode": "rgb_array"},
        {"ctrl_cost_weight": np.float32(0.1)},
        {"terminate_when_unhealthy": None},
    ],
)
def test_what_is_not_native_goes_to_python(make_vec, arguments):
    assert make_vec("Hopper-v5", 1, workers=0, **arguments).backend == "python"
    with pytest.raises(ValueError, match=f"native|{next(iter(arguments))}"):
        make_vec("Hopper-v5", 1, backend="native", **arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Hopper-v4", {"frame_skip": 2}),
        ("Walker2d-v5", {"healthy_state_range": (0, 1)}),
        ("Hopper-v5", {"frame_skip": 0}),
        ("Ant-v5", {"reset_noise_scale": -1}),
    ],
)
def test_bad_arguments_are_named(make_vec, name, arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        make_vec(name, 1, backend="native", **arguments)


def test_mujoco_need_not_be_installed(tmp_path):
    source = """
        sys.modules["mujoco"] = None
        import envyard
        envs = envyard.make_vec("Ant-v5", 2)
        envs.reset(seed=0)
        print(envs.backend, envs.step(envs.action_space.sample())[0].shape)
    """
    assert run_script(tmp_path, source)[0] == "native (2, 105)\n"
