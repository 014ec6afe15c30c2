"""First-ready batches: `send` and `recv`."""

import time

import envyard
import numpy as np
import pytest
from support import assert_same, info_of
from toy_envs import Counter, Faulty, one_faulty

pytestmark = pytest.mark.timeout(90)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Taxi-v4", {"max_episode_steps": 9}),
        ("Taxi-v4", {"max_episode_steps": 9, "backend": "python"}),
        ("CartPole-v1", {"backend": "python", "workers": 0}),
        ("BreakoutNoFrameskip-v4", {"preprocess": "train"}),
    ],
)
def test_each_trajectory_is_what_it_would_be_alone_and_none_starves(make_vec, env, options, mode):
    def row(results, at):
        info = {key: value for key, value in info_of(results[4], at).items() if key != "env_id"}
        return *(part[at] for part in results[:4]), info

    steps, actions = 60, np.random.default_rng(0).integers(2, size=(10_000, 6))
    together, apart = (make_vec(env, 6, autoreset_mode=mode, **options, **more) for more in ({}, {"batch_size": 2}))
    assert_same(apart.reset(seed=0), together.reset(seed=0))
    expected = [together.step(batch) for batch in actions[:steps]]
    taken = np.zeros(6, int)
    apart.send(actions[0])
    while taken.min() < steps:
        results = apart.recv()
        ids = results[4]["env_id"]
        assert len(ids) == len(set(ids)) == len(results[1]) == 2
        for at, index in enumerate(ids):
            if taken[index] < steps:
                np.testing.assert_equal(row(results, at), row(expected[taken[index]], index))
        taken[ids] += 1
        apart.send(actions[taken[ids], ids], ids)


class Gated(Counter):
    """Does not finish a step until a file exists."""

    def __init__(self, gate=None):
        super().__init__(episode_length=1000)
        self.gate = gate

    def step(self, action):
        while self.gate and not self.gate.exists():
            time.sleep(0.005)
        return super().step(action)


def test_a_slow_env_does_not_hold_up_the_rest(make_vec, tmp_path):
    envs = make_vec(Gated, 4, batch_size=3, env_kwargs=one_faulty(1, 4, gate=tmp_path / "open"))
    envs.reset()
    envs.send([0] * 4)
    for count in range(1, 20):
        observations, *_, infos = envs.recv()
        assert (sorted(infos["env_id"]), list(observations)) == ([0, 2, 3], [count] * 3)
        envs.send([0] * 3, infos["env_id"])
    (tmp_path / "open").touch()
    # The last batch has what is left.
    assert sorted(index for _ in range(2) for index in envs.recv()[4]["env_id"]) == [0, 1, 2, 3]
    assert list(envs.step([0] * 4)[0]) == [21, 2, 21, 21]


@pytest.mark.parametrize("env", ["mock/StepCount-v0", Counter])
def test_misuse_is_an_error_that_loses_nothing(make_vec, env):
    envs = make_vec(env, 3, batch_size=3)
    envs.reset()
    with pytest.raises(RuntimeError, match="no step is in flight"):
        envs.recv()
    envs.send([0], [1])
    for actions, ids in [([0], [1]), ([0, 0], [2, 2]), ([0], [3]), ([0], [-1]), ([0], [0.5]), ([0], [0, 2])]:
        with pytest.raises(ValueError):
            envs.send(actions, ids)
    with pytest.raises(ValueError, match=r"env 2.*9 is not in"):
        envs.send([0, 9], [0, 2])
    masked = {"reset_mask": np.array([True, False, False])}
    for call in (lambda: envs.step([0] * 3), lambda: envs.reset(options=masked), envs.snapshot):
        with pytest.raises(RuntimeError, match="in flight"):
            call()
    assert list(envs.recv()[4]["env_id"]) == [1]
    assert list(envs.step([0] * 3)[0]) == [1, 2, 1]
    envs.send([0] * 3)
    assert list(envs.reset()[0]) == [0] * 3 and list(envs.step([0] * 3)[0]) == [1] * 3


def test_batch_size_is_needed_and_checked(make_vec):
    with pytest.raises(ValueError, match="batch_size"):
        make_vec("CartPole-v1", 2, batch_size=3)
    envs = make_vec("CartPole-v1", 2)
    envs.reset()
    with pytest.raises(RuntimeError, match="batch_size"):
        envs.send([0, 0])


@pytest.mark.parametrize("misdeed", ["raise", "kill", "hang"])
def test_a_failure_in_flight_names_its_env_and_a_reset_recovers(make_vec, tmp_path, misdeed):
    kwargs = one_faulty(2, 3, call="step", misdeed=misdeed, once=str(tmp_path / "once"))
    envs = make_vec(Faulty, 3, batch_size=1, workers=3, timeout=1, env_kwargs=kwargs)
    envs.reset()
    envs.send([0] * 3)
    with pytest.raises(envyard.EnvError) as caught:
        while True:
            envs.send([0], envs.recv()[4]["env_id"])
    assert caught.value.env_index == 2
    envs.reset()
    assert list(envs.step([0] * 3)[0]) == [1] * 3


def test_worlds_of_many_agents_equal_those_that_step_together():
    with (
        envyard.make_parallel_vec("Flatland-v0", 3, batch_size=2) as envs,
        envyard.make_parallel_vec("Flatland-v0", 3) as together,
    ):
        assert_same(envs.reset(seed=0), together.reset(seed=0))
        forwards = np.full(envs.action_space.shape, 2)
        expected, steps = [together.step(forwards) for _ in range(200)], [0] * 3
        envs.send(forwards)
        while max(steps) < len(expected):
            observations, rewards, terminated, _, infos = envs.recv()
            for row, env in enumerate(infos["env_id"]):
                theirs = expected[steps[env]]
                assert_same([rewards[row], terminated[row]], [theirs[1][env], theirs[2][env]])
                assert_same(observations[row], theirs[0][env])
                steps[env] += 1
            envs.send(forwards[:2], infos["env_id"])
