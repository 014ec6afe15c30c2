"""A short tour of all that depends on the operating system. Unlike most tests, it assumes nothing of Linux."""

import contextlib
import logging
import multiprocessing
import os
import platform
import re
import socket
import subprocess
import sys
import time
import venv
from multiprocessing.shared_memory import SharedMemory

import envyard
import numpy as np
import pytest
from support import assert_same_run, reference, start_script
from toy_envs import Counter

# On Linux, other tests cover each of these in more depth.
pytestmark = pytest.mark.full

IS_WINDOWS, IS_X86_64 = sys.platform == "win32", platform.machine() in ("x86_64", "AMD64")
GLIBC = [int(part) for part in platform.libc_ver()[1].split(".")] if platform.libc_ver()[0] == "glibc" else []
OWN_CONSOLE = {"creationflags": subprocess.CREATE_NO_WINDOW} if IS_WINDOWS else {"start_new_session": True}
PATIENCE = 60


def doing(deed):
    """The factory of an env that calls `deed` in each step, and reports what that returns."""

    class Doer(Counter):
        def step(self, action):
            return *super().step(action)[:-1], {"result": deed()}

    return Doer


def result_of_step(envs):
    envs.reset(seed=0)
    return envs.step([0] * envs.num_envs)[-1]["result"].tolist()


@pytest.mark.parametrize("workers", [0, 2])
def test_python_envs_equal_gymnasiums_and_restore(make_vec, workers):
    envs = make_vec("CartPole-v1", 4, backend="python", workers=workers)
    assert assert_same_run([envs], reference("CartPole-v1", 4), 100) > 0
    saved, expected = envs.snapshot(), envs.step([1] * 4)[0]
    envs.restore(saved)
    assert envs.step([1] * 4)[0].tobytes() == expected.tobytes()


def test_a_message_may_be_larger_than_a_sockets_buffer(make_vec):
    envs, data = make_vec(Counter, 1, workers=1), os.urandom(8 << 20)
    envs.set_attr("actions", [data])
    assert envs.get_attr("actions")[0] == data


@pytest.mark.parametrize(
    ("deed", "message"),
    [
        (lambda: os._exit(3), "exited with code 3"),
        (lambda: np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (1 << 45,))[1], "was killed by"),
        (lambda: re.match("(a*)*b", "a" * 99), "no answer within the timeout"),
        (input, "needs a terminal"),
    ],
    ids=["exit", "segfault", "stuck", "input"],
)
def test_a_failing_worker_is_an_error_and_is_replaced(make_vec, deed, message):
    envs = make_vec([Counter, doing(deed)], workers=1, timeout=3)
    envs.reset(seed=0)
    with pytest.raises(envyard.EnvError, match=f"env 1.*{message}"):
        envs.step([0, 0])
    assert envs.reset(seed=0)[0].tolist() == [0, 0]


def test_a_worker_that_cannot_import_numpy_says_so(tmp_path):
    venv.create(tmp_path)
    script = (
        f"import envyard; envyard.make_vec('CartPole-v1', 1, backend='python', workers=1, python={str(tmp_path)!r})"
    )
    process = start_script(tmp_path, "import envyard, os; os.environ.pop('PYTHONPATH', None); " + script)
    assert "No module named 'numpy'" in process.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("workers", [0, 1])
def test_shared_objects_stay_shared_and_large_arrays_are_private(make_vec, workers):
    spawn, memory, large = multiprocessing.get_context("spawn"), SharedMemory(create=True, size=8), np.ones(1 << 18)
    value, queue, (ours, theirs) = spawn.Value("i"), spawn.SimpleQueue(), spawn.Pipe()
    array = np.ndarray(1, np.int64, memory.buf)

    def use(value, queue, theirs, array, large):
        with value.get_lock():
            value.value += 1
        queue.put("queued")
        theirs.send("sent")
        array += 1
        large[0] += 1
        return large[0]

    def make(**shared):
        return doing(lambda: use(**shared))()

    envs = make_vec(make, 2, workers=workers, value=value, queue=queue, theirs=theirs, array=array, large=large)
    assert result_of_step(envs) == [2, 2]
    assert (value.value, array[0], large[0]) == (2, 2, 1)
    assert [(queue.get(), ours.recv()) for _ in range(2)] == [("queued", "sent")] * 2
    memory.unlink()


def test_a_workers_log_follows_the_callers_level(make_vec, caplog):
    envs = make_vec(doing(lambda: logging.getLogger("toy").info("hello")), 1, workers=1)
    result_of_step(envs)
    assert caplog.messages == []
    caplog.set_level(logging.INFO, "toy")
    result_of_step(envs)
    assert caplog.messages == ["hello"]


STUCK_CALLER = """
    import envyard, os, re, signal, socket, subprocess, sys, threading, time
    from toy_envs import Counter

    CHILD = "import socket, time; held = socket.create_connection({address}); time.sleep(600)"

    class Stuck(Counter):
        def step(self, action):
            subprocess.Popen([sys.executable, "-c", CHILD])
            self.held = socket.create_connection({address})
            re.match("(a*)*b", "a" * 99)

    def press_ctrl_c():
        while not os.path.exists("press"):
            time.sleep(0.05)
        os.kill(0, getattr(signal, "CTRL_C_EVENT", signal.SIGINT))

    envs = envyard.make_vec(Stuck, 1, workers=1)
    envs.reset()
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    try:
        envs.step([0])
    except KeyboardInterrupt:
        print("interrupted")
    envs.close()
"""


@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
def test_a_stuck_worker_and_its_child_end_with_the_caller(tmp_path, ending):
    """Each of the two holds a connection to us, which closes when it ends."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        script = STUCK_CALLER.format(address=listener.getsockname())
        caller = start_script(tmp_path, script, **OWN_CONSOLE)
        connections = [listener.accept()[0] for _ in range(2)]
    caller.kill() if ending == "kill" else (tmp_path / "press").touch()
    out, err = caller.communicate(timeout=PATIENCE)
    assert ending == "kill" or (out, caller.returncode) == ("interrupted\n", 0), err
    for connection in connections:
        with connection, contextlib.suppress(ConnectionResetError):
            connection.settimeout(PATIENCE)
            assert connection.recv(1) == b""


def run_command(*words):
    return subprocess.run([sys.executable, "-m", "envyard", *words], capture_output=True, text=True, timeout=PATIENCE)


def test_the_command_replays_an_env_that_hangs(make_vec, tmp_path):
    envs = make_vec(doing(lambda: time.sleep(600)), 1, workers=1, timeout=1)
    with pytest.raises(envyard.EnvTimeoutError) as caught:
        result_of_step(envs)
    caught.value.save(tmp_path / "crash")
    assert "has again not returned" in run_command("replay", tmp_path / "crash").stderr


def test_the_command_runs_envs_and_keeps_its_outputs_apart(tmp_path):
    log = tmp_path / "log.csv"
    assert run_command("run", "CartPole-v1", "--backend=python", "--episodes=2", "--log", log).returncode == 0
    assert len(log.read_text().splitlines()) == 3
    os.link(log, tmp_path / "same.gif")
    assert (
        "is also the file of"
        in run_command("run", "CartPole-v1", "--log", log, "--record", tmp_path / "same.gif").stderr
    )


@pytest.mark.parametrize(
    ("env", "is_exact"),
    [
        *((env, True) for env in ("FrozenLake-v1", "Blackjack-v1")),
        *((env, True) for env in ("ale_py:ALE/Breakout-v5", "minigrid:MiniGrid-DoorKey-5x5-v0")),
        *((env, IS_X86_64) for env in ("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCarContinuous-v0")),
        *((env, IS_X86_64 and GLIBC >= [2, 36]) for env in ("LunarLander-v3", "Hopper-v5")),
    ],
)
def test_a_native_env_follows_the_reference_as_far_as_is_promised_here(make_vec, env, is_exact):
    if env == "LunarLander-v3":
        pytest.importorskip("Box2D")
    ours, theirs = make_vec(env, 4, backend="native"), reference(env, 4)
    if is_exact:
        assert_same_run([ours], theirs, 120)
        return
    theirs.action_space.seed(0)
    np.testing.assert_allclose(ours.reset(seed=0)[0], theirs.reset(seed=0)[0], atol=1e-4)
    for actions in (theirs.action_space.sample() for _ in range(8)):
        np.testing.assert_allclose(ours.step(actions)[0], theirs.step(actions)[0], atol=1e-4)
