"""A lone Python env: the env itself in the caller, and links to its attributes in a worker."""

import copy
import os
import threading

import envyard
import gymnasium as gym
import numpy as np
import pytest
from lone_envs import Motor, Robot
from support import assert_same

EDITS = [
    "env.motors[0].gains[0][1] = 5",
    "env.motors[0].gains *= 2",
    "env.motors[0].gains.T[1].fill(3)",
    "np.add(env.motors[0].gains, 1, out=env.motors[0].gains)",
    "env.motors[0].gains.copy()[0] = 9",
    "next(iter(env.motors)).limit = 4",
    "env.motors.append(copy.deepcopy(env.motors[0]))",
    "env.settings['goals'] += [2.0]",
    "env.settings.get('goals').insert(0, 7.0)",
    "env.settings.update(wind=0.5)",
    "env.queue.append(2.0)",
    "env._offset = 3",
    "env.bonus = 6",
    "env.np_random.random()",
    "env.np_random.bit_generator.state = np.random.default_rng(1).bit_generator.state",
    "buffer = np.zeros((2, 2)); env.motors[0].read_into(buffer); env.bonus = buffer.sum()",
    "env.bonus = isinstance(env.motors[0], Motor) + len(env.queue) + (env.settings == dict(env.settings))",
    "env.step = lambda action: (np.ones(1), 2.0, False, False, {})",
]


@pytest.mark.parametrize("workers", [None, 1])
@pytest.mark.parametrize("factory", [Robot, lambda: gym.Wrapper(Robot())], ids=["bare", "wrapped"])
def test_edits_reach_the_env(workers, factory):
    with envyard.make(factory, workers=workers) as ours:
        pair = ours, factory()
        for env in pair:
            env.reset(seed=0)
        for edit in EDITS:
            for env in pair:
                exec(edit, {"np": np, "copy": copy, "Motor": Motor, "env": env.unwrapped})
            assert_same(*(env.step(0)[:2] for env in pair), edit)


def test_an_edit_that_cannot_reach_a_worker_raises():
    with envyard.make(Robot, workers=1) as env:
        env.reset(seed=0)
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(env.position)[0] = 1
        old = env.position
        env.step(0)
        with pytest.raises(ValueError, match="`position` has changed since"):
            old[0] = 5
        with pytest.raises(IndexError):
            env.queue[3]
        assert not hasattr(env.motors[0], "absent")
        assert env.position.tolist() == [1]


@pytest.mark.parametrize("option", [{"workers": 1}, {"timeout": 60}, {"restarts": 1}, {}])
def test_where_a_lone_env_runs(option):
    with envyard.make(Robot, **option) as env:
        assert (env.process == os.getpid()) == (type(env.unwrapped) is Robot) == (not option)


def test_arguments_and_spaces_are_the_very_objects():
    closed, lock = [], threading.Lock()
    env = envyard.make(Robot, closed=closed, lock=lock)
    real = env.unwrapped
    assert (real.closed is closed, real.lock is lock, real.action_space is env.action_space) == (True,) * 3
    env.reset()
    del env
    assert closed == [True]


def test_an_env_that_is_taken_out_at_once_stays_open():
    closed = []
    real = envyard.make(Robot, closed=closed).unwrapped
    assert (type(real), closed) == (Robot, [])
    assert type(envyard.make(Robot, closed=closed).unwrapped.motors) is list


def test_an_env_that_has_raised_keeps_its_edits():
    env = envyard.make(Robot)
    env.unwrapped.bonus = 50
    env.reset()
    with pytest.raises(envyard.EnvError):
        env.step(1)
    assert env.bonus == 50
    env.reset()
    assert env.step(0)[0][0] > 50


def test_unwrapped_follows_a_restore():
    env = envyard.make(Robot)
    env.reset(seed=0)
    env.restore(env.snapshot())
    for each in env, copy.deepcopy(env):
        each.unwrapped.bonus = 50
        assert each.step(0)[0][0] > 50


@pytest.mark.parametrize("workers", [None, 1])
def test_a_mujoco_model_can_be_edited(workers):
    pytest.importorskip("mujoco")

    def fall(env):
        env.unwrapped.model.opt.gravity[2] = -1
        env.unwrapped.model.body_mass[:] *= 3
        env.reset(seed=0)
        return env.step(np.ones(3, np.float32))[:2]

    with envyard.make("Hopper-v5", backend="python", workers=workers) as env:
        assert_same(fall(env), fall(gym.make("Hopper-v5")))


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Pendulum-v1", {}),
        ("Pendulum-v1", {"backend": "python"}),
        ("Pendulum-v1", {"backend": "python", "workers": 1}),
        ("Pendulum-v1", {"filters": ["clip_action"]}),
        (lambda: gym.make("Pendulum-v1"), {}),
    ],
)
@pytest.mark.parametrize("limit", [5, 210])
def test_the_time_limit_can_be_set_later(env, options, limit):
    with envyard.make(env, **options) as made:
        gym.Wrapper(made).set_wrapper_attr("_max_episode_steps", limit)
        for each in made, gym.make(made.spec):
            each.reset(seed=0)
            assert [each.step(np.zeros(1, np.float32))[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


def test_a_restart_keeps_edits():
    with envyard.make(Robot, restarts=1) as env:
        env.motors[0].gains[0] = 20
        env.reset()
        assert env.step(1)[4]["restarted"]
        env.reset()
        assert env.step(0)[0][0] > 40


def test_a_world_runs_in_the_caller_too():
    pytest.importorskip("mpe2")
    env = envyard.make_parallel("mpe2.simple_spread_v4")
    env.reset(seed=0)
    env.unwrapped.world.agents[0].state.p_pos[:] = 7
    observations = env.step(dict.fromkeys(env.agents, 0))[0]
    assert observations["agent_0"][2:4].tolist() == [7, 7]
