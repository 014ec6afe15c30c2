"""`--watch` and the render mode "human", on a virtual display of the tests' own."""

import json
import os
import shutil
import subprocess
import time

import envyard
import numpy as np
import pytest
from PIL import Image, ImageGrab
from support import ROOT, eventually

BINARY = ROOT / "target/release/envyard"


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("the tests of the window need Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            if not number:
                pytest.skip("Xvfb cannot start here")
            monkeypatch.setenv("DISPLAY", f":{number}")
            yield
        finally:
            server.terminate()


@pytest.fixture
def make(display):
    """Calls a maker, and closes its envs while the display is still there."""
    made = []
    yield lambda maker, *args, **options: made.append(maker(*args, **options)) or made[-1]
    for env in made:
        env.close()


def xdotool(*words):
    return subprocess.run(["xdotool", *map(str, words)], text=True, capture_output=True, timeout=60).stdout


def windows(title):
    return xdotool("search", "--onlyvisible", "--name", title).split()


def shown(title):
    (window,) = windows(title)
    place = dict(line.split("=") for line in xdotool("getwindowgeometry", "--shell", window).split())
    x, y, width, height = (int(place[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
    return np.asarray(ImageGrab.grab((x, y, x + width, y + height), xdisplay=os.environ["DISPLAY"]))


def press_escape(title):
    xdotool("windowfocus", "--sync", windows(title)[0], "key", "Escape")


@pytest.mark.parametrize(
    ("maker", "env", "action", "magnified"),
    [
        (envyard.make, "CartPole-v1", 1, 1),
        (envyard.make, "ALE/Pong-v5", 2, 3),
        (envyard.make_parallel, "Flatland-v0", {0: 2}, 1),
    ],
)
def test_the_window_shows_each_reset_and_step_and_goes_with_the_env(make, maker, env, action, magnified):
    watched, drawn = (make(maker, env, render_mode=mode, backend="native") for mode in ("human", "rgb_array"))
    assert watched.render_mode == "human" and "human" in drawn.metadata["render_modes"]
    for call in [lambda it: it.reset(seed=0), lambda it: it.step(action), lambda it: it.step(action)]:
        call(watched), call(drawn)
        middle = slice(magnified // 2, None, magnified)
        assert eventually(lambda middle=middle: np.array_equal(shown(env)[middle, middle], drawn.render()), 20)
    assert watched.render() is None
    watched.close()
    assert eventually(lambda: not windows(env), 20)


def test_a_pool_has_one_window_keeps_its_frame_rate_and_plays_on_once_that_is_closed(make):
    envs = make(envyard.make_vec, "Taxi-v4", 4, render_mode="human", backend="native")
    started = time.monotonic()
    envs.reset(seed=0), envs.step([0] * 4), envs.step([1] * 4)
    assert time.monotonic() - started >= 2 / 4
    assert shown("Taxi-v4").shape == (802, 1202, 3)
    press_escape("Taxi-v4")
    assert eventually(lambda: envs.step([2] * 4) and not windows("Taxi-v4"), 20)
    # At four frames a second, these would outlast the test's time limit.
    for _ in range(5000):
        envs.step([3] * 4)


def test_closing_the_window_ends_a_run_with_its_report_and_its_film(display, tmp_path):
    words = [BINARY, "run", "Acrobot-v1", "--steps=1000000", "--watch", "--json", f"--record={tmp_path}/film.gif"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            assert eventually(lambda: windows("Acrobot-v1"), 60)
            press_escape("Acrobot-v1")
            report = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    with Image.open(tmp_path / "film.gif") as film:
        assert (process.returncode, film.n_frames) == (0, report["steps"])


@pytest.mark.parametrize(
    ("maker", "env", "backend"),
    [
        (envyard.make, "CartPole-v1", "auto"),
        (envyard.make_vec, "CartPole-v1", "native"),
        (envyard.make, "ALE/Pong-v5", "auto"),
        (envyard.make_parallel, "Flatland-v0", "auto"),
    ],
)
def test_no_display_is_an_error_at_once(maker, env, backend, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(OSError, match="no display"):
        maker(env, render_mode="human", backend=backend)


def test_a_display_that_is_not_there_is_named(monkeypatch):
    # No server can have this name, so nothing is contacted.
    monkeypatch.setenv("DISPLAY", "nonsense")
    with pytest.raises(OSError, match=r'cannot open a window.*"nonsense"'):
        envyard.make("CartPole-v1", render_mode="human", backend="native").reset()


def test_auto_leaves_the_window_of_a_classic_env_to_the_reference(make_vec, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert make_vec("CartPole-v1", 1, render_mode="human").backend == "python"


def test_first_ready_batches_have_no_window():
    with pytest.raises(ValueError, match="batch_size"):
        envyard.make_vec("CartPole-v1", 4, batch_size=2, render_mode="human", backend="native")


def test_nothing_of_x11_is_linked():
    for program in (BINARY, envyard._native.__file__):
        libraries = subprocess.run(["ldd", program], text=True, capture_output=True, check=True).stdout
        assert "libc.so" in libraries and "libX" not in libraries
