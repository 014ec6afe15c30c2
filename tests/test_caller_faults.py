"""Whatever the caller does, it gets a clear error or the right result, and nothing is left behind."""

import gc
import os
import signal
import threading
import time
from pathlib import Path

import envyard
import numpy as np
import pytest
from support import (
    assert_same,
    children,
    eventually,
    is_alive,
    resident_mib,
    resources,
    run_script,
    start_script,
)
from toy_envs import Counter, Faulty

pytestmark = pytest.mark.timeout(120)
both_backends = pytest.mark.parametrize("backend", ["native", "python"])


def twins(make_vec, env, backend, **options):
    """Two equal pools of three, reset. The second is native, so that only one needs workers."""
    pools = make_vec(env, 3, backend=backend, **options), make_vec(env, 3, **options)
    for pool in pools:
        pool.reset(seed=0)
    return pools


@both_backends
def test_a_bad_action_moves_no_env(make_vec, backend):
    discrete = [[0, 1], [0] * 4, 0, None, "011", [[0, 1]] * 3, [0, 0, None], [0, 0, "1"], [0, 0, 2**70]]
    discrete += [[0, 0, bad] for bad in (99, 2, -1, 0.5, np.nan, np.inf)] + [np.uint64([0, 0, 2**64 - 1])]
    box = [[[0.0], [0.0], [np.nan]], np.zeros((3, 2)), np.zeros((1, 3)), [[0.0], [0.0], [0.0, 1.0]], [[1j]] * 3]
    for env, bad_actions, good in [("CartPole-v1", discrete, [1] * 3), ("Pendulum-v1", box, [[1.0]] * 3)]:
        ours, twin = twins(make_vec, env, backend)
        for actions in bad_actions:
            with pytest.raises(ValueError, match="action"):
                ours.step(actions)
        assert_same(ours.step(good), twin.step(good))
    with pytest.raises(ValueError, match=r"env 2.*99 is not in Discrete\(2\)"):
        twins(make_vec, "CartPole-v1", backend)[0].step([0, 1, 99])


@both_backends
def test_an_action_that_will_be_ignored_is_not_checked(make_vec, backend):
    ours, twin = twins(make_vec, "CartPole-v1", backend, max_episode_steps=1)
    for ignored in (99, -1, 0.5, np.nan, None):
        assert_same(ours.step([1] * 3), twin.step([1] * 3))
        assert_same(ours.step([0, ignored, 0]), twin.step([0] * 3))


class Tensor:
    """Converts as a CPU tensor does, and only once it is detached."""

    def __init__(self, values, tracks_gradients=True):
        self.values, self.tracks_gradients = values, tracks_gradients

    def detach(self):
        return Tensor(self.values, False)

    def __array__(self, dtype=None, copy=None):
        assert not self.tracks_gradients
        return np.array(self.values)


@both_backends
def test_actions_are_converted_to_the_spaces_dtype(make_vec, backend):
    ours, twin = twins(make_vec, "CartPole-v1", backend)
    dtypes = [np.int8, np.uint8, np.int32, np.uint64, np.longlong, ">i4", np.float32, bool, object]
    for actions in [[1, 0, 1], (1, 0, 1), np.array([1, 9, 0, 9, 1])[::2], Tensor([1, 0, 1])] + [
        np.array([1, 0, 1], d) for d in dtypes
    ]:
        assert_same(ours.step(actions), twin.step(np.array([1, 0, 1])))
    ours, twin = twins(make_vec, "Pendulum-v1", backend)
    torques = np.array([[0.1], [-1 / 3], [50.0]])  # The last is out of bounds, which is the env's business.
    for actions in (torques, torques.tolist(), np.tile(torques, 3)[:, :1], Tensor(torques)):
        assert_same(ours.step(actions), twin.step(torques.astype(np.float32)))


@both_backends
def test_stepping_before_a_reset_or_after_close_is_an_error(make_vec, backend):
    envs = make_vec("CartPole-v1", 2, backend=backend)
    for call in (lambda: envs.step([0, 0]), lambda: envs.reset(options={"reset_mask": np.array([True, False])})):
        with pytest.raises(RuntimeError, match="reset first"):
            call()
    envs.reset(), envs.close(), envs.close()
    for call in (lambda: envs.step([0, 0]), envs.reset, envs.render, envs.snapshot, lambda: envs.get_attr("x")):
        with pytest.raises(RuntimeError, match="closed"):
            call()


@both_backends
@pytest.mark.parametrize("num_envs", [2, 700])
def test_a_forked_child_gets_an_error_and_harms_nothing(tmp_path, backend, num_envs):
    source = f"""
        import envyard, os, sys
        envs = envyard.make_vec("Acrobot-v1", {num_envs}, backend={backend!r})
        envs.reset()
        if os.fork() == 0:
            try:
                envs.step([0] * {num_envs})
            except RuntimeError as error:
                print(error)
            envs.close()
            del envs
            sys.exit()
        assert os.wait()[1] == 0
        print(envs.step([0] * {num_envs})[1][0])
    """
    complaint, reward = run_script(tmp_path, source)[0].splitlines()
    assert "forked child" in complaint and reward == "-1.0"


def test_a_second_thread_gets_an_error_and_harms_nothing(make_vec, tmp_path):
    class Waiter(Counter):
        def step(self, action):
            (tmp_path / "stepping").touch()
            while not (tmp_path / "go").exists():
                time.sleep(0.01)
            return super().step(action)

    envs, results = make_vec(Waiter, 1), []
    envs.reset()
    first = threading.Thread(target=lambda: results.append(envs.step([0])[0][0]))
    first.start()
    assert eventually((tmp_path / "stepping").exists, 30)
    with pytest.raises(RuntimeError, match="another thread"):
        envs.step([0])
    (tmp_path / "go").touch(), first.join()
    assert (results, envs.step([0])[0][0]) == ([1], 2)


def test_workers_outlive_the_thread_that_made_them(make_vec):
    made = []
    maker = threading.Thread(target=lambda: made.append(make_vec(Counter, 1)))
    maker.start(), maker.join()
    made[0].reset()
    assert made[0].step([0])[0][0] == 1


def test_a_script_needs_no_main_guard_and_may_register_its_own_ids(tmp_path):
    (tmp_path / "neighbour.py").write_text("from toy_envs import Counter\nclass Near(Counter): pass")
    source = """
        import envyard, gymnasium as gym, toy_envs
        print("the script runs")

        class Mine(toy_envs.Counter):
            pass

        gym.register("ByClass-v0", Mine, kwargs={"episode_length": 2})
        gym.register("space/ByName-v1", "__main__:Mine", max_episode_steps=2)
        gym.register("Near-v0", "neighbour:Near", max_episode_steps=2)
        gym.register("CartPole-v1", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=2)
        gym.register("Taxi-v4", lambda: Mine(2))
        ids = ["ByClass-v0", "ByClass", "space/ByName-v1", "Near-v0", "CartPole-v1", "Taxi-v4"]
        for env in [*ids, lambda: Mine(2), lambda: gym.make("space/ByName-v1"), gym.spec("Near-v0")]:
            envs = envyard.make_vec(env, 1)
            envs.reset()
            print([bool(any(envs.step([0])[2:4])) for _ in range(2)])
    """
    assert run_script(tmp_path, source)[0].splitlines() == ["the script runs", *["[False, True]"] * 9]


@both_backends
def test_a_missing_attribute_is_an_attribute_error_and_the_pool_lives(make_vec, backend):
    ours, twin = twins(make_vec, "CartPole-v1", backend)
    with pytest.raises(AttributeError, match="nonesuch"):
        ours.get_attr("nonesuch")
    assert_same(ours.step([0] * 3), twin.step([0] * 3))


def test_dropping_the_pool_closes_each_env_once_and_leaves_nothing(tmp_path):
    gc.collect()
    before, log = resources(), tmp_path / "log"
    envs = envyard.make_vec(Faulty, 5, workers=2, log=str(log))
    envs.reset()
    assert resources()[0] == before[0] + 2
    del envs
    assert (resources(), log.read_text()) == (before, "closed\n" * 5)


@pytest.mark.parametrize("ending", ["pass", "envs.close(); envs.close()", "raise SystemExit"])
def test_the_end_of_a_script_closes_each_env_once(tmp_path, ending):
    run_script(tmp_path, f"import envyard, toy_envs\nenvs = envyard.make_vec(toy_envs.Faulty, 3, log='log')\n{ending}")
    assert (tmp_path / "log").read_text() == "closed\n" * 3


@pytest.mark.parametrize("call", ["constructor", "reset"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_killing_the_caller_ends_its_workers_even_a_stuck_one(tmp_path, call, blow):
    source = f"""
        import envyard, toy_envs
        envyard.make_vec(toy_envs.Faulty, 2, call={call!r}, misdeed="hold the gil", once="stuck", workers=2).reset()
    """
    named_before, script = os.listdir("/dev/shm"), start_script(tmp_path, source)
    assert eventually((tmp_path / "stuck").exists, 60)
    workers = children(script.pid)
    script.send_signal(blow)
    assert len(workers) == 2 and eventually(lambda: not any(map(is_alive, workers)), 2)
    script.communicate(timeout=5)
    assert set(os.listdir("/dev/shm")) <= set(named_before)


@pytest.mark.parametrize(
    "options", [{"num_envs": 5000}, {"num_envs": 5000, "timeout": 9}, {"num_envs": 4, "backend": "python"}]
)
def test_an_idle_pool_uses_no_cpu(make_vec, options):
    def busy_seconds():
        tasks = [task for pid in [os.getpid(), *children()] for task in Path(f"/proc/{pid}/task").iterdir()]
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    envs = make_vec("CartPole-v1", workers=2, **options)
    envs.reset()
    for _ in range(100):
        envs.step(np.zeros(envs.num_envs, np.int64))
    time.sleep(0.2)
    before = busy_seconds()
    time.sleep(0.5)
    assert busy_seconds() - before < 0.02


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"num_envs": 1000, "workers": 2}, 1000),
        ({"num_envs": 1000, "timeout": 9}, 1000),
        ({"num_envs": 2, "backend": "python", "workers": 0}, 1000),
        ({"num_envs": 2, "backend": "python", "workers": 1}, 20),
        pytest.param(
            {"num_envs": 2, "backend": "python", "workers": 1}, 1000, marks=[pytest.mark.full, pytest.mark.timeout(900)]
        ),
    ],
)
def test_building_and_closing_again_and_again_leaks_nothing(options, times):
    def cycle(count):
        for _ in range(count):
            with envyard.make_vec("CartPole-v1", **options) as envs:
                envs.reset()
                envs.step(np.zeros(envs.num_envs, np.int64))
        del envs
        gc.collect()
        time.sleep(0.1)
        return resources(), resident_mib()

    (before, memory_before), (after, memory_after) = cycle(times // 5), cycle(times)
    assert after == before and memory_after - memory_before < 8


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float64])
def test_a_batch_large_enough_to_be_checked_on_threads_is_taken_and_refused_as_on_one(make_vec, dtype):
    threaded, alone = (make_vec("CartPole-v1", 20_000, workers=workers) for workers in (3, 1))
    threaded.reset(seed=0), alone.reset(seed=0)
    rng, ended = np.random.default_rng(0), np.zeros(20_000, bool)
    for _ in range(20):
        # The action of an env that is about to be reset is not checked.
        actions = np.where(ended, 7, rng.integers(2, size=20_000)).astype(dtype)
        wrong, env = actions.copy(), np.flatnonzero(~ended)[-1]
        wrong[env] = 2
        with pytest.raises(ValueError, match=f"env {env}.*not in Discrete"):
            threaded.step(wrong)
        ours, expected = threaded.step(actions), alone.step(actions)
        assert all(map(np.array_equal, ours[:4], expected[:4]))
        ended = ours[2]
    assert ended.any()
