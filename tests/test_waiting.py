"""What a timeout counts, what `close` waits for, and signals that come during a wait."""

import os
import signal
import time

import envyard
import pytest
from support import children, eventually, is_alive, run_script, start_script, within
from toy_envs import Slow


def notes(log):
    return log.read_text().split() if log.exists() else []


def test_the_timeout_does_not_count_the_other_envs_of_a_worker(make_vec):
    envs = make_vec(Slow, 8, workers=1, timeout=2, stepping=0.4)
    envs.reset()
    assert envs.step([0] * 8)[0].tolist() == [1] * 8


@pytest.mark.parametrize(("env", "options"), [(Slow, {"stepping": 0.1}), ("CartPole-v1", {})])
def test_the_timeout_does_not_count_the_callers_time_before_recv(make_vec, env, options):
    envs = make_vec(env, 2, batch_size=2, timeout=1, **options)
    envs.reset()
    envs.send([0, 0])
    time.sleep(1.5)
    assert envs.recv()[1].tolist() == [1, 1]


def test_the_timeout_does_not_count_a_suspended_job(tmp_path):
    source = """
        import envyard, toy_envs
        envs = envyard.make_vec(toy_envs.Slow, 1, timeout=2, stepping=0.5, log="log")
        envs.reset()
        print(envs.step([0])[0])
    """
    script = start_script(tmp_path, source)
    assert eventually(lambda: notes(tmp_path / "log"), 60)
    job = [script.pid, *children(script.pid)]
    for sent, pause in [(signal.SIGSTOP, 2.5), (signal.SIGCONT, 0)]:
        for pid in job:
            os.kill(pid, sent)
        time.sleep(pause)
    assert script.communicate(timeout=60) == ("[1]\n", "")


@pytest.mark.parametrize("in_flight", [False, True])
def test_close_waits_for_every_env_however_slow(tmp_path, in_flight):
    log = tmp_path / "log"
    envs = envyard.make_vec(Slow, 2, workers=2, batch_size=1, stepping=1, closing=2, log=str(log))
    envs.reset()
    if in_flight:
        envs.send([0, 0])
    envs.close()
    assert notes(log).count("closed") == 2


def test_ctrl_c_ends_the_wait_of_close(tmp_path):
    source = """
        import envyard, toy_envs
        envyard.make_vec(toy_envs.Slow, 1, closing=600, log="log").close()
    """
    script = start_script(tmp_path, source)
    assert eventually(lambda: notes(tmp_path / "log"), 60)
    workers = children(script.pid)
    with within(20):
        script.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in script.communicate(timeout=60)[1]
    assert eventually(lambda: not any(map(is_alive, workers)), 5)


def test_the_end_of_a_script_closes_envs_that_a_daemon_thread_is_stepping(tmp_path):
    source = """
        import envyard, threading, time, toy_envs
        envs = envyard.make_vec(toy_envs.Slow, 2, stepping=0.1, log="log")
        envs.reset()
        def play():
            while True:
                envs.step([0, 0])
        threading.Thread(target=play, daemon=True).start()
        time.sleep(0.5)
    """
    assert run_script(tmp_path, source) == ("", "")
    assert notes(tmp_path / "log").count("closed") == 2


def test_a_signal_handler_can_take_a_snapshot_and_close(tmp_path):
    source = """
        import envyard, signal, toy_envs
        envs = envyard.make_vec(toy_envs.Slow, 2, workers=2, stepping=0.2, log="log")
        def save(*_):
            snapshot = envs.snapshot()
            envs.close()
            with envyard.make_vec(toy_envs.Slow, 2, stepping=0.2, log="log") as later:
                print(*later.restore(snapshot)[0])
            sys.exit()
        signal.signal(signal.SIGTERM, save)
        envs.reset()
        while True:
            envs.step([0, 0])
    """
    script = start_script(tmp_path, source)
    assert eventually(lambda: notes(tmp_path / "log"), 60)
    for pid in [script.pid, *children(script.pid)]:
        os.kill(pid, signal.SIGTERM)
    out, err = script.communicate(timeout=60)
    first, second = out.split()
    assert (first, err) == (second, "")
    assert int(first) >= 1


def test_what_an_env_starts_may_use_every_core(make_vec):
    class Asking(Slow):
        def step(self, action):
            return len(os.sched_getaffinity(0)), 0.0, False, False, {}

    cores = len(os.sched_getaffinity(0))
    envs = make_vec(Asking, cores, workers=cores)
    envs.reset()
    assert all(envs.step([0] * cores)[0].tolist() == [cores] * cores for _ in range(2000))
