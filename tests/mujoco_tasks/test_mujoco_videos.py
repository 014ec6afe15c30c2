"""`envyard run --record` and `--watch` show MuJoCo's own frames, through the Python backend."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence
from support import ROOT, eventually
from test_window import display, press_escape, shown, windows  # noqa: F401

SIZE = 64
COMMAND = [
    *(ROOT / "target/release/envyard", "run", "Hopper-v5", f"--python={sys.executable}", "--seed=0", "--json"),
    *(f"--set=width={SIZE}", f"--set=height={SIZE}"),
]
FIRST_FRAMES = f"""
import gymnasium, numpy
for seed in range(2):
    env = gymnasium.make("Hopper-v5", render_mode="rgb_array", width={SIZE}, height={SIZE}, reset_noise_scale=0.1)
    env.reset(seed=seed)
    numpy.save(f"{{seed}}.npy", env.render())
    env.close()
"""


@pytest.fixture(scope="module")
def first_frames(tmp_path_factory):
    """The reference's, for two seeds. MuJoCo chooses its OpenGL on import, so they come from another process."""
    folder = tmp_path_factory.mktemp("frames")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUJOCO_GL", "osmesa")
        # The import succeeds without the library. Only making a context loads it.
        probe = "import mujoco.osmesa; mujoco.osmesa.GLContext(1, 1).free()"
        if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
            pytest.skip("MuJoCo cannot draw without OpenGL, such as that of the package libosmesa6")
        subprocess.run([sys.executable, "-c", FIRST_FRAMES], cwd=folder, check=True)
        yield [np.load(folder / f"{seed}.npy") for seed in range(2)]


def difference(frame, other):
    return np.abs(frame.astype(int) - other).mean()


def test_a_video_shows_each_env_of_a_worker(first_frames, tmp_path):
    flags = ["--envs=2", "--workers=1", "--steps=3", "--set=reset_noise_scale=0.1", "--set=frame_skip=1"]
    printed = subprocess.check_output([*COMMAND, *flags, f"--record={tmp_path}/video.gif"], timeout=100)
    assert json.loads(printed)["backend"] == "python"
    with Image.open(tmp_path / "video.gif") as video:
        frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(video)]
    # The first frame comes one time step after the reset, and a GIF has only 256 colours.
    for tile, own, other in zip([frames[0][:, :SIZE], frames[0][:, -SIZE:]], first_frames, first_frames[::-1]):
        assert difference(tile, own) < difference(tile, other) / 2


def test_the_window_shows_the_robot(first_frames, display):  # noqa: F811
    def shows_the_scene():
        frame = Image.fromarray(shown("Hopper-v5")).resize((SIZE, SIZE))
        return difference(np.asarray(frame), first_frames[0]) < first_frames[0].std() / 2

    with subprocess.Popen([*COMMAND, "--envs=1", "--steps=1000000", "--watch"], stdout=subprocess.PIPE) as process:
        try:
            assert eventually(lambda: windows("Hopper-v5") and shows_the_scene(), 60)
            press_escape("Hopper-v5")
            assert json.loads(process.communicate(timeout=60)[0])["backend"] == "python"
        finally:
            process.kill()
    assert process.returncode == 0
