"""Whatever an env does, the caller gets a quick error that names it, or the right result."""

import logging
import os
import signal
import subprocess
import sys
import threading

import envyard
import numpy as np
import pytest
from gymnasium import spaces
from support import assert_same, children, eventually, info_of, is_alive, run_script, start_script, within
from toy_envs import Counter, Dice, Faulty, Point, Scripted, one_faulty

pytestmark = pytest.mark.timeout(90)

ACTIONS = [0] * 4
DEATHS = {"exit": "code 3", "segfault": "SIGSEGV", "kill": "SIGKILL", "orphan": "code 4"}


def faulty(make_vec, call, misdeed="raise", once=None, index=3, **options):
    """Four envs in two workers, of which one misbehaves."""
    kwargs = one_faulty(index, 4, call=call, misdeed=misdeed, once=once and str(once))
    return make_vec(Faulty, 4, **{"workers": 2, "env_kwargs": kwargs, **options})


def use_fully(envs):
    envs.reset(seed=10), envs.step(ACTIONS), envs.render(), envs.step(ACTIONS), envs.close()


@pytest.mark.parametrize(
    ("call", "misdeed", "workers"),
    [(call, "raise", 2) for call in ("constructor", "reset", "step", "render", "close")]
    + [("step", "unpicklable", 2), ("step", "sys.exit", 2), ("step", "raise", 0)],
)
def test_an_exception_comes_with_its_address_and_traceback(make_vec, call, misdeed, workers):
    with pytest.raises(envyard.EnvError) as caught:
        use_fully(faulty(make_vec, call, misdeed, workers=workers))
    steps = {"reset": 0, "step": 1, "render": 1, "close": 2}.get(call)
    address = "env 3 in its constructor" if steps is None else f"env 3 in {call} (seed 13, step count {steps})"
    assert caught.value.env_index == 3
    assert str(caught.value).startswith(address)
    assert "the toy broke" in str(caught.value) and caught.value.traceback.strip() in str(caught.value)
    assert "toy_envs.py" in caught.value.traceback and "in misbehave" in caught.value.traceback


@pytest.mark.parametrize("misdeed", DEATHS)
def test_a_death_is_reported_at_once_even_while_another_worker_is_stuck(make_vec, misdeed):
    kwargs = [{"call": "step", "misdeed": "hang"}, {}, {}, {"call": "step", "misdeed": misdeed}]
    envs = make_vec(Faulty, 4, workers=2, env_kwargs=kwargs, timeout=2)
    envs.reset(seed=0), envs.step(ACTIONS)
    with within(1), pytest.raises(envyard.EnvError, match=f"env 3 in step .*{DEATHS[misdeed]}"):
        envs.step(ACTIONS)


@pytest.mark.parametrize("call", ["constructor", "reset", "render", "close"])
def test_a_death_in_any_call_names_its_env(make_vec, call):
    with pytest.raises(envyard.EnvError, match=f"env 3 in (its )?{call}.*code 3"):
        use_fully(faulty(make_vec, call, "exit"))


def test_a_worker_killed_between_steps_fails_the_next(make_vec):
    envs = faulty(make_vec, None)
    envs.reset()
    pid = envs.call("pid")[2]
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: not is_alive(pid), 5)
    with within(1), pytest.raises(envyard.EnvError, match=r"env 2 .*SIGKILL"):
        envs.step(ACTIONS)


@pytest.mark.parametrize("call", ["constructor", "reset", "step", "render"])
def test_a_timeout_names_the_env_that_hangs(make_vec, call):
    with within(20), pytest.raises(envyard.EnvTimeoutError, match=f"env 3 in (its )?{call}.*timeout") as caught:
        use_fully(faulty(make_vec, call, "hold the gil", timeout=1))
    assert caught.value.env_index == 3


@pytest.mark.full
def test_without_a_timeout_a_warning_names_the_env_after_30_seconds(make_vec, caplog):
    envs = faulty(make_vec, "reset", "hang")
    threading.Timer(32, os.kill, (envs.call("pid")[3], signal.SIGKILL)).start()
    with caplog.at_level(logging.WARNING), pytest.raises(envyard.EnvError):
        envs.reset()
    assert [record.message[:31] for record in caplog.records] == ["env 3 has not answered for 30 s"]


@pytest.mark.parametrize("call", ["constructor", "step"])
def test_ctrl_c_gives_one_traceback_and_leaves_nothing(tmp_path, call):
    source = f"""
        import envyard, toy_envs
        envs = envyard.make_vec(toy_envs.Faulty, 2, call={call!r}, misdeed="hold the gil", once="stuck", workers=2)
        envs.reset()
        while True:
            envs.step([0, 0])
    """
    script = start_script(tmp_path, source, start_new_session=True)
    assert eventually((tmp_path / "stuck").exists, 60)
    workers = children(script.pid)
    os.killpg(script.pid, signal.SIGINT)
    _, err = script.communicate(timeout=5)
    assert err.count("Traceback") == 1
    report = err.split("\nKeyboardInterrupt\n")[1]
    assert "one is stuck" in report if call == "step" else not report
    assert len(workers) == 2 and not any(map(is_alive, workers))


def test_after_ctrl_c_a_reset_recovers(make_vec, tmp_path):
    envs = faulty(make_vec, "step", "hang", once=tmp_path / "once")
    envs.reset(), envs.step(ACTIONS)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        envs.step(ACTIONS)
    with pytest.raises(RuntimeError, match="reset first"):
        envs.step(ACTIONS)
    envs.reset()
    assert list(envs.step(ACTIONS)[0]) == [1] * 4


def test_the_timeout_ends_a_close_that_is_stuck(make_vec):
    envs = make_vec(Faulty, 3, workers=3, call="close", misdeed="hold the gil", timeout=1)
    pids = envs.call("pid")
    with within(3), pytest.raises(envyard.EnvTimeoutError, match="env 0 in close"):
        envs.close()
    assert not any(map(is_alive, pids))


@pytest.mark.parametrize("misdeed", ["raise", "segfault", "hang"])
def test_after_a_failure_every_call_fails_until_a_full_reset(make_vec, tmp_path, misdeed):
    envs = faulty(make_vec, "step", misdeed, once=tmp_path / "once", timeout=1)
    envs.reset(), envs.step(ACTIONS)
    with pytest.raises(envyard.EnvError):
        envs.step(ACTIONS)
    masked = {"reset_mask": np.array([False, False, False, True])}
    for call in (lambda: envs.step(ACTIONS), lambda: envs.reset(options=masked), envs.render, envs.snapshot):
        with within(0.5), pytest.raises(envyard.EnvError, match="an earlier call failed"):
            call()
    assert list(envs.reset()[0]) == [0] * 4
    assert [list(envs.step(ACTIONS)[0]) for _ in range(3)] == [[1] * 4, [2] * 4, [3] * 4]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(("misdeed", "lost"), [("raise", [2]), ("kill", [2, 3]), ("hang", [2, 3])])
def test_a_restart_is_a_truncation_with_a_marker(make_vec, tmp_path, misdeed, lost, mode):
    options = {"restarts": 1, "timeout": 1, "autoreset_mode": mode, "episode_statistics": True}
    envs = faulty(make_vec, "step", misdeed, tmp_path / "once", index=2, **options)
    envs.reset(seed=0), envs.step(ACTIONS)
    observations, rewards, terminated, truncated, infos = envs.step(ACTIONS)
    is_lost = np.isin(range(4), lost)
    assert_same((rewards, terminated, truncated), (1.0 - is_lost, np.zeros(4, bool), is_lost))
    if mode == "SameStep":
        assert list(infos["final_obs"]) == [1 if env in lost else None for env in range(4)]
        infos = infos["final_info"]
    assert_same(observations, np.where(is_lost, int(mode == "NextStep"), 2))
    assert_same((infos["restarted"], infos["_episode"]), (is_lost, is_lost))
    assert infos["restart_cause"][2].startswith("env 2")
    following = [envs.step(ACTIONS)[0] for _ in range(3)]
    assert_same(following[-1], np.where(is_lost, 2 if mode == "NextStep" else 3, 5))


def test_a_failed_reset_is_retried_and_restarts_run_out(make_vec, tmp_path):
    observations, infos = faulty(make_vec, "reset", "exit", tmp_path / "once", restarts=1).reset(seed=0)
    assert (list(observations), list(infos["restarted"])) == ([0] * 4, [False, False, True, True])
    envs = faulty(make_vec, "step", restarts=2)
    envs.reset()
    assert [envs.step(ACTIONS)[3][3] for _ in range(7)] == [0, 1, 0, 0, 1, 0, 0]
    with pytest.raises(envyard.EnvError, match="the toy broke"):
        envs.step(ACTIONS)


def test_a_rebuilt_env_is_seeded_repeatably_and_replays_nothing(make_vec):
    class Unlucky(Dice):
        def step(self, action):
            return super().step(action) if self.steps < 4 else 1 / 0

    def run():
        envs = make_vec(Unlucky, 1, episode_length=9, restarts=5)
        envs.reset(seed=0)
        return [envs.step([0])[0][0] for _ in range(18)]

    first = run()
    assert first == run()
    assert len({tuple(first[start : start + 4]) for start in (0, 6, 12)}) == 3


BYTES = spaces.Box(0, 255, (3,), np.uint8)
PAIR = spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2))


@pytest.mark.parametrize(
    ("kwargs", "words"),
    [
        ({"observation": np.zeros(1, np.float32)}, r"expected shape \(3,\).*got shape \(1,\)"),
        ({"observation": np.zeros(4, np.float32)}, r"expected shape \(3,\).*got shape \(4,\)"),
        ({"observation": None}, "expected float32.*got None"),
        ({"observation": [1.7, 300, -1], "observation_space": BYTES}, r"expected .*uint8.*got \[1.7, 300, -1\]"),
        ({"observation": np.array([1, 300, 2]), "observation_space": BYTES}, "expected .*uint8.*300"),
        ({"observation": 0.5, "observation_space": spaces.Discrete(2)}, "expected .*int64.*0.5"),
        ({"observation": {"a": 0}, "observation_space": PAIR}, r"expected a dict with the keys \['a', 'b'\]"),
        ({"reward": None}, "expected .*reward, got None"),
        ({"reward": np.float32("nan")}, "expected .*reward, got NaN"),
        ({"reward": np.ones(2)}, r"reward, got shape \(2,\)"),
        ({"terminated": None}, "terminated.*got None"),
        ({"info": None}, "expected a dict as the info, got None"),
        ({"a_sixth_part": 1}, "expected observation, reward, terminated, truncated and info"),
    ],
)
def test_a_malformed_result_says_what_was_expected_and_what_came(make_vec, kwargs, words):
    shared = {key: value for key, value in kwargs.items() if key == "observation_space"}
    envs = make_vec(Scripted, 2, workers=0, env_kwargs=[shared, kwargs])
    envs.reset()
    with pytest.raises(envyard.EnvError, match=f"env 1 in step .*{words}"):
        envs.step([0, 0])


@pytest.mark.parametrize("observation", [np.array([0.1, 2, 3]), [0.1, 2, 3], np.float32([0.1, 0, 2, 0, 3])[::2]])
def test_what_ordinary_envs_return_is_accepted(make_vec, observation):
    results = {"reward": np.array([2.5]), "terminated": np.True_, "truncated": 0}
    envs = make_vec(lambda: Scripted(observation=observation, **results), 1, workers=0)
    envs.reset()
    assert_same(envs.step([0]), (np.float32([[0.1, 2, 3]]), np.array([2.5]), np.array([True]), np.array([False]), {}))


@pytest.mark.parametrize("workers", [0, 3])
def test_every_value_of_an_info_survives(make_vec, workers):
    absent = object()
    columns = {
        "numbers": [1, 2.7, 3],
        "true then five": [True, 5, absent],
        "beside text": [1, "two", None],
        "beside a dict": [{"a": 1}, 2, {"b": {"c": 2.5}}],
        "dicts": [{"a": 1}, {}, {"a": 1.5, "b": "x"}],
        "ragged": [np.arange(2), np.arange(3), np.zeros((1, 1))],
        "dtypes": [np.uint8([1, 2]), np.float32([0.5, 300]), absent],
        "too wide for a float": [2**53 + 1, 0.5, absent],
        "too wide for an integer": [2**70, -1, np.uint64(2**63)],
        "objects": [Point(1), {1, 2}, (1, [b"x"])],
        "seldom": [absent, np.float32(0.1), absent],
        7: [absent, absent, "\udc80"],
    }
    given = [{key: values[env] for key, values in columns.items() if values[env] is not absent} for env in range(3)]
    numeric = [{key: info[key] for key in ("numbers", "true then five", "seldom") if key in info} for info in given]
    envs = make_vec(Scripted, 3, workers=workers)
    envs.reset()
    for infos in (given, numeric, [{}, {"new": 1}, {}]):
        envs.set_attr("results", [{"info": info} for info in infos])
        batched = envs.step([0] * 3)[4]
        np.testing.assert_equal([info_of(batched, env) for env in range(3)], infos)
        if infos is given:
            assert (batched["numbers"].dtype, batched["true then five"].dtype) == (np.float64, np.int64)
            assert int(batched["too wide for a float"][0]) == 2**53 + 1


def test_an_env_may_print_log_start_children_and_need_one_thread(tmp_path):
    source = """
        import envyard, logging, multiprocessing, os, subprocess, threading, toy_envs

        class Noisy(toy_envs.Counter):
            def __init__(self):
                super().__init__()
                self.thread = threading.get_ident()
                self.child = subprocess.Popen(["sleep", "600"])
                print("child", self.child.pid)

            def step(self, action):
                assert threading.get_ident() == self.thread == threading.main_thread().ident
                print("printed", "x" * 100_000), os.write(1, b"written\\n"), logging.warning("logged")
                forked = multiprocessing.get_context("fork").Process(target=print, args=("forked",))
                forked.start(), forked.join()
                return super().step(action)

        envs = envyard.make_vec(Noisy, 1)
        envs.reset()
        print("observed", envs.step([0])[0])
    """
    out, err = run_script(tmp_path, source)
    assert [line.split()[0] for line in out.splitlines()] == ["child", "printed", "written", "forked", "observed"]
    assert "logged" in err and not is_alive(int(out.split()[1]))


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ("LunarLnder-v3", ["LunarLander-v3"]),
        ("CartPole-v9", ["CartPole-v1"]),
        ("absent_module:Thing-v0", ["absent_module'"]),
    ],
)
def test_a_missing_env_is_explained(env, words):
    with pytest.raises(envyard.UnknownEnvError) as caught:
        envyard.make_vec(env, 2)
    assert [word for word in [env, sys.executable, "pip install", *words] if word not in str(caught.value)] == []


def test_an_interpreter_without_numpy_is_explained(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(envyard.UnknownEnvError, match=f"LunarLander-v3.*{tmp_path}.*numpy.*pip install"):
        envyard.make_vec("LunarLander-v3", 2, backend="python", python=tmp_path)


@pytest.mark.parametrize("workers", [1, 2])
def test_envs_with_different_spaces_are_refused(workers):
    with pytest.raises(ValueError, match=r"env 1.*observation space is Box"):
        envyard.make_vec([Counter, Scripted], workers=workers)


@pytest.mark.parametrize("restarts", [0, 1])
def test_rebuilt_envs_keep_what_set_attr_has_set_and_a_healthy_one_is_reported(make_vec, tmp_path, caplog, restarts):
    faults = one_faulty(1, 2, call="step", misdeed="exit", once=str(tmp_path / "once"))
    envs = make_vec(Faulty, 2, workers=1, restarts=restarts, env_kwargs=faults)
    envs.set_attr("episode_length", [7, 8])
    envs.reset(seed=0)
    envs.step([0, 0])
    if restarts:
        infos = envs.step([0, 0])[4]
        assert infos["restarted"][0]
        assert "env 1" in infos["restart_cause"][0]
    else:
        with pytest.raises(envyard.EnvError):
            envs.step([0, 0])
        assert envs.reset()[1] == {}
        assert "the envs [0] were lost too" in caplog.text
    assert envs.get_attr("episode_length") == (7, 8)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_refused_value_stops_set_attr_and_a_restart_keeps_what_was_set_before_it(make_vec, tmp_path, workers):
    class Checked(Faulty):
        def __setattr__(self, name, value):
            super().__setattr__(name, int(value) if name == "episode_length" else value)

    faults = one_faulty(0, 4, call="step", misdeed="exit", once=str(tmp_path / "once"))
    envs = make_vec(Checked, 4, workers=workers, restarts=1, env_kwargs=faults)
    envs.set_attr("episode_length", [5, 6, 7, 8])
    with pytest.raises(envyard.EnvError, match=r"(?s)env 1.*long"):
        envs.set_attr("episode_length", [15, "long", 17, 18])
    assert envs.get_attr("episode_length") == (15, 6, 7, 8)
    envs.reset(seed=0), envs.step([0] * 4)
    assert envs.step([0] * 4)[4]["restarted"][0]
    assert envs.get_attr("episode_length") == (15, 6, 7, 8)


def test_a_snapshot_holds_the_seeds_of_restarts(make_vec):
    def draws_after_a_restart(envs):
        assert [envs.step([0])[3][0] for _ in range(3)] == [False, True, False]
        return envs.get_attr("np_random")[0].random()

    envs, other = (make_vec(Faulty, 1, restarts=2, call="step") for _ in range(2))
    envs.reset(seed=5)
    first = draws_after_a_restart(envs)
    other.restore(envs.snapshot())
    assert draws_after_a_restart(other) == draws_after_a_restart(envs) != first
    other.step([0])
    with pytest.raises(envyard.EnvError, match="the toy broke"):
        other.step([0])
