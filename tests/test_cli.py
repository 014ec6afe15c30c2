"""The command, as cargo builds it and as the wheel installs it."""

import csv
import json
import os
import pty
import subprocess
import sys

import pytest
from support import ROOT

BINARY = ROOT / "target/release/envyard"


@pytest.fixture(params=[[BINARY], [sys.executable, "-m", "envyard"]], ids=["cargo", "wheel"])
def envyard(request):
    def run(words, code=0, **kwargs):
        done = subprocess.run([*request.param, *words.split()], text=True, capture_output=True, timeout=100, **kwargs)
        assert done.returncode == code, done.stderr
        return done

    return run


def test_episodes_are_shared_out_so_that_short_ones_are_not_favoured(envyard):
    report = json.loads(envyard("run CartPole-v1 --envs 2000 --episodes 4000 --seed 0 --json").stdout)
    assert (report["env"], report["backend"], report["episodes"]) == ("CartPole-v1", "native", 4000)
    # Gymnasium's CartPole gives 22.3 under random actions, with a deviation of 12 an episode.
    assert report["mean_return"] == pytest.approx(22.3, abs=0.6)
    assert report["steps_per_second"] > 0


def test_steps_seeds_settings_and_the_log(envyard, tmp_path):
    words = f"run mock/StepCount-v0 --envs 2 --steps 8 --set episode_length=3 --json --log {tmp_path}/log.csv"
    report = json.loads(envyard(words).stdout)
    assert (report["steps"], report["episodes"], report["mean_return"]) == (16, 4, 300)
    rows = list(csv.reader((tmp_path / "log.csv").open()))
    assert rows[0] == ["episode", "env", "return", "length"] and rows[4] == ["3", "1", "300.0", "3"]
    means = [envyard(f"run Taxi-v4 --seed {seed} --set is_rainy=True").stdout.splitlines()[1] for seed in (1, 1, 2)]
    assert means[0] == means[1] != means[2]


def test_a_python_env_runs_and_what_it_prints_stays_out_of_the_json(envyard, tmp_path):
    (tmp_path / "loud.py").write_text("print('hello')")
    done = envyard(f"run loud:LunarLander-v3 --envs 4 --episodes 8 --python {sys.prefix} --json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (report["backend"], report["episodes"]) == ("python", 8) and -500 < report["mean_return"] < -50
    assert "hello" in done.stderr


def test_list_bench_and_check(envyard):
    assert {"CartPole-v1", "Taxi-v4"} <= set(envyard("list").stdout.split())
    assert json.loads(envyard("bench Pendulum-v1 --envs 8 --seconds 0.05 --json").stdout)["steps"] > 8
    assert "The env passes." in envyard("check Acrobot-v1").stdout
    words = f"check toy_envs:ToyCounter-v0 --set episode_length=None --python {sys.executable}"
    assert "The env fails." in envyard(words, code=1, cwd=ROOT / "tests").stdout


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("run CartPol-v1 --backend native", 1, "CartPole-v1"),
        ("run CartPol-v1 --python /no/python", 1, "CartPole-v1"),
        ("run CartPole-v1 --set gravity=1", 1, "gravity"),
        ("run CartPole-v1 --envs 0", 1, "num_envs"),
        ("run CartPole-v1 --log /no/such/folder/log.csv", 1, "/no/such/folder"),
        ("run CartPole-v1 --episodes 1 --steps 1", 2, "--steps"),
        ("run CartPole-v1 --set oops", 2, "KEY=VALUE"),
    ],
)
def test_errors_name_their_cause(envyard, words, code, cause):
    done = envyard(words, code)
    assert cause in done.stderr and done.stdout == ""


def test_the_progress_bar_shows_only_on_a_terminal(envyard):
    assert envyard("run CartPole-v1 --steps 100000").stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run(
        [BINARY, "run", "CartPole-v1", "--steps", "1000"], stderr=terminal, env={"TERM": "xterm"}, check=True
    )
    assert b"/1000 steps" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)


def test_the_binary_does_not_link_libpython():
    libraries = subprocess.run(["ldd", BINARY], text=True, capture_output=True, check=True).stdout
    assert "libc.so" in libraries and "python" not in libraries


@pytest.mark.parametrize(("env", "low", "high"), [("CartPole-v1", 15, 30), ("LunarLander-v3", -300, -100)])
def test_the_ten_line_example_plays_any_env(env, low, high):
    example = ROOT / "target/release/examples/random_agent"
    done = subprocess.run([example, env], env={"VIRTUAL_ENV": sys.prefix}, text=True, capture_output=True, check=True)
    assert low < float(done.stdout.split()[-1]) < high
