"""`envyard run --record`, read back by Pillow."""

import json
import os
import resource
import signal
import subprocess
import sys

import envyard
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence
from support import ROOT, eventually, run_script

BINARY = ROOT / "target/release/envyard"

PAINTERS = """
import gymnasium as gym, numpy as np

class Painter(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12.5}
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, render_mode=None, fails_at=None, dtype="uint8"):
        self.render_mode, self.fails_at, self.dtype, self.steps = render_mode, fails_at, dtype, 0

    def reset(self, seed=None, options=None):
        self.shade = seed
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.fails_at:
            raise RuntimeError("out of paint")
        return 0, 0.0, False, False, {}

    def render(self):
        return np.full((4, 6, 3), (self.shade, self.steps, 0), self.dtype)

class Writer(Painter):
    metadata = {"render_modes": ["ansi"]}

gym.register("Painter-v0", Painter, disable_env_checker=True)
gym.register("Writer-v0", Writer, disable_env_checker=True)
"""


@pytest.fixture
def film(tmp_path):
    (tmp_path / "painters.py").write_text(PAINTERS)
    return tmp_path / "film.gif"


def record(film, words, code=0, command=(BINARY,), **kwargs):
    flags = ["--seed=0", f"--python={sys.executable}", f"--record={film}", *words.split()[1:]]
    words = [*command, "run", words.split()[0], *flags]
    done = subprocess.run(words, text=True, capture_output=True, timeout=200, cwd=film.parent, **kwargs)
    assert done.returncode == code, done.stderr
    return done


def read(film):
    """The frames, and each one's milliseconds."""
    with Image.open(film) as image:
        pairs = [(np.asarray(it.convert("RGB")), it.info["duration"]) for it in ImageSequence.Iterator(image)]
    return tuple(zip(*pairs))


def test_python_envs_are_tiled_in_order_with_a_frame_a_step_at_their_rate(film):
    record(film, "painters:Painter-v0 --envs 3 --steps 5")
    frames, durations = read(film)
    assert durations == (80,) * 5 and frames[0].shape == (10, 14, 3)
    for step, frame in enumerate(frames, 1):
        for env, (top, left) in enumerate([(0, 0), (0, 8), (6, 0)]):
            assert (frame[top : top + 4, left : left + 6] == (env, step, 0)).all()


@pytest.mark.parametrize("command", [[BINARY], [sys.executable, "-m", "envyard"]], ids=["cargo", "wheel"])
def test_the_film_shows_what_a_native_env_renders(film, command):
    report = json.loads(record(film, "mock/StepCount-v0 --steps 9 --json", command=command).stdout)
    env = envyard.make("mock/StepCount-v0", render_mode="rgb_array")
    env.reset()
    frames, durations = read(film)
    assert (report["backend"], len(frames), sum(durations)) == ("native", 9, 300)
    for frame in frames:
        env.step(0)
        np.testing.assert_array_equal(frame, env.render())
    assert json.loads(record(film, "CartPole-v1 --steps 1 --json", command=command).stdout)["backend"] == "native"


def test_atari_keeps_its_exact_colours(film):
    record(film, "ALE/Breakout-v5 --steps 1 --set frameskip=1 --set repeat_action_probability=1")
    env = gym.make("ale_py:ALE/Breakout-v5", render_mode="rgb_array", frameskip=1)
    env.reset(seed=0), env.step(0)
    np.testing.assert_array_equal(read(film)[0][0], env.render())


@pytest.mark.parametrize("env", ["Flatland-v0", "Blackjack-v1", "LunarLander-v3"])
def test_all_kinds_of_env_are_filmed(film, env):
    record(film, f"{env} --steps 12 --envs 2")
    frames, _ = read(film)
    assert len(frames) == 12 and (frames[0] != frames[-1]).any()


def test_a_large_pool_shows_its_first_envs_and_says_so(film):
    assert "first 64" in record(film, "CartPole-v1 --envs 5000 --steps 2").stderr
    assert max(read(film)[0][0].shape) <= 2048


def test_a_failing_env_leaves_the_frames_so_far(film):
    assert "out of paint" in record(film, "painters:Painter-v0 --steps 9 --set fails_at=4", code=1).stderr
    assert [frame[0, 0, 1] for frame in read(film)[0]] == [1, 2, 3]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_a_film(film, how):
    with subprocess.Popen([BINARY, "run", "CartPole-v1", "--steps=100000000", f"--record={film}"]) as process:
        has_begun = eventually(lambda: film.exists() and film.stat().st_size > 50_000, 60)
        process.send_signal(how)
    assert has_begun and len(read(film)[0]) > 5


def test_a_full_disk_is_an_error_and_leaves_a_film(film):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    assert f"cannot write {film}" in record(film, "CartPole-v1 --steps 5000", code=1, preexec_fn=limit).stderr
    assert len(read(film)[0]) > 5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("CartPole-v1 --set gravity=1", "gravity"),
        ("CartPole-v1 --log /no/such/folder/log.csv", "/no/such/folder"),
        ("CartPole-v1 --watch", "DISPLAY is not set"),
        ("Taxi-v4 --set render_mode=ansi", "ansi"),
        ("painters:Writer-v0", "draws no pictures"),
        ("painters:Painter-v0 --set fails_at=1", "out of paint"),
        ("painters:Painter-v0 --set dtype=float32", "env 0 in render: expected a picture of uint8"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_changes_no_film(film, words, cause, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert cause in record(film, words, code=1).stderr and not film.exists()
    film.write_text("precious")
    record(film, words, code=1)
    assert film.read_text() == "precious"


def test_only_a_regular_file_takes_a_film(film):
    os.mkfifo(film)
    assert "not a regular file" in record(film, "CartPole-v1", code=1).stderr


def test_ten_thousand_frames_take_no_more_memory_than_a_hundred(film):
    def peak_kib(steps):
        # The command runs within the script, since a child's peak would start from the size of its parent.
        source = f"""
            import atexit, runpy
            atexit.register(lambda: print(open("/proc/self/status").read()))
            sys.argv[1:] = ["run", "CartPole-v1", "--steps={steps}", "--record=film.gif"]
            runpy.run_module("envyard", run_name="__main__")
        """
        return int(run_script(film.parent, source)[0].split("VmHWM:")[1].split()[0])

    assert peak_kib(100) + 2000 > peak_kib(10_000)
    assert film.stat().st_size > 4000 * 1024
