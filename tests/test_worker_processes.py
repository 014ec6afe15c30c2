"""Workers among other processes: forks, signals, terminals, closed streams and the system's limits."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from support import eventually, is_alive, run_script, start_script
from toy_envs import Faulty

pytestmark = pytest.mark.timeout(90)


def test_a_forked_child_does_not_keep_the_workers_of_a_killed_caller_alive(tmp_path):
    source = """
        import envyard, os, time, toy_envs
        envs = envyard.make_vec(toy_envs.Faulty, 1)
        worker = envs.call("pid")[0]
        if child := os.fork():
            print(worker, child)
        time.sleep(60)
    """
    with start_script(tmp_path, source) as script:
        worker, child = map(int, script.stdout.readline().split())
        script.kill()
        try:
            assert eventually(lambda: not is_alive(worker), 10)
        finally:
            os.kill(child, signal.SIGKILL)


def test_workers_outlive_the_signals_that_a_scheduler_sends_to_a_whole_job(make_vec):
    envs = make_vec(Faulty, 1)
    envs.reset()
    (worker,) = envs.call("pid")
    for name in ("SIGTERM", "SIGUSR1", "SIGUSR2", "SIGINT", "SIGHUP", "SIGXCPU"):
        os.kill(worker, getattr(signal, name))
        assert envs.snapshot() and envs.call("pid") == (worker,)


def test_an_env_that_asks_on_the_terminal_gets_an_error_and_one_that_prints_is_not_stopped(tmp_path):
    source = """
        import envyard, fcntl, getpass, termios, toy_envs
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        mode = termios.tcgetattr(0)
        mode[3] |= termios.TOSTOP
        termios.tcsetattr(0, termios.TCSANOW, mode)
        import os
        path = os.ttyname(0)

        def make():
            os.write(os.open(path, os.O_WRONLY | os.O_NOCTTY), b"hello")
            return getpass.getpass()

        try:
            envyard.make_vec(make, 1, timeout=20)
        except envyard.EnvError as error:
            print(error)
    """
    ours, theirs = pty.openpty()
    out, _ = start_script(tmp_path, source, stdin=theirs, start_new_session=True).communicate(timeout=60)
    assert "EOFError" in out and "workers=0" in out and b"hello" in os.read(ours, 99)
    os.close(ours), os.close(theirs)


def test_closed_standard_streams_never_become_our_memory_or_sockets(tmp_path):
    source = """
        import envyard, os, toy_envs
        out = open(os.dup(1), "w")
        os.closerange(0, 3)

        class Looker(toy_envs.Counter):
            def streams(self):
                return {os.readlink(f"/proc/self/fd/{number}") for number in range(3)}

        with envyard.make_vec(Looker, 1) as envs:
            print(*envs.call("streams"), Looker().streams(), file=out, flush=True)
    """
    assert run_script(tmp_path, source)[0] == "{'/dev/null'} {'/dev/null'}\n"


def test_a_worker_has_the_callers_flags_and_undecodable_paths_and_ends_without_warnings():
    source = r"""
import envyard, gymnasium as gym, os, sys
sys.path.append(os.fsdecode(b"caf\xe9\n"))

class Looker(gym.Wrapper):
    def facts(self):
        return sys.flags.optimize, sys.flags.dev_mode, os.fsencode(sys.path[-1])

with envyard.make_vec(lambda: Looker(gym.make("CartPole-v1")), 1) as envs:
    print(*envs.call("facts"))
"""
    done = subprocess.run([sys.executable, "-O", "-X", "dev", "-c", source], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(1, True, b'caf\\xe9\\n')\n", "")


def test_running_out_of_files_names_the_limit_and_the_option(tmp_path):
    source = """
        import envyard, resource, toy_envs
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))
        try:
            envyard.make_vec(toy_envs.Counter, 8, workers=8)
        except OSError as error:
            print(error)
    """
    assert "lower `workers`, or raise the limit on open files" in run_script(tmp_path, source)[0]
