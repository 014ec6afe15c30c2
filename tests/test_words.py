"""A value that is named by a word has any letter case, with or without `_` and `-`, wherever it is given."""

import dataclasses
import json
import subprocess
import sys

import envyard
import gymnasium as gym
import pytest
from support import AutoresetMode, assert_same

SPELT = {
    "backend": "NATIVE",
    "autoreset_mode": "same-step",
    "render_mode": "RgbArray",
    "filters": ["ClipAction", {"name": "Frame-Stack", "padding_type": "ZERO"}, {"name": "DTYPE", "dtype": "Float64"}],
}
PLAIN = {
    "backend": "native",
    "autoreset_mode": "SameStep",
    "render_mode": "rgb_array",
    "filters": ["clip_action", {"name": "frame_stack", "padding_type": "zero"}, {"name": "dtype", "dtype": "float64"}],
}
FILE = """
backend = "Native"
autoreset_mode = "SAME_STEP"
render_mode = "rgb-array"
filters = ["clipaction", { name = "FrameStack", padding_type = "Zero" }, { name = "dtype", dtype = "FLOAT64" }]
"""


@pytest.mark.parametrize("in_file", [False, True])
def test_other_spellings_make_the_same_envs(make_vec, tmp_path, in_file):
    (tmp_path / "words.toml").write_text(FILE)
    ours = make_vec("Pendulum-v1", 2, **({"config": tmp_path / "words.toml"} if in_file else SPELT))
    plain = make_vec("Pendulum-v1", 2, **PLAIN)
    assert (ours.backend, ours.autoreset_mode, ours.render_mode) == ("native", AutoresetMode.SAME_STEP, "rgb_array")
    assert_same((ours.reset(seed=0), ours.render()), (plain.reset(seed=0), plain.render()))


def test_the_choices_that_python_makes_follow_them(make_vec, monkeypatch):
    assert make_vec("CartPole-v1", 1, observation_mode="Different").observation_mode == "different"
    assert make_vec("CartPole-v1", 1, vector_kwargs={"observation_mode": "SAME"}).observation_mode == "same"
    monkeypatch.setitem(gym.registry, "CartPole-v1", dataclasses.replace(gym.spec("CartPole-v1"), max_episode_steps=7))
    assert make_vec("CartPole-v1", 1, backend="Native").spec.max_episode_steps == 7


def test_the_command_line_takes_them():
    words = "run CartPole-v1 --steps 3 --json --backend Native --set autoreset_mode=same_step"
    done = subprocess.run([sys.executable, "-m", "envyard", *words.split()], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["backend"] == "native"


@pytest.mark.parametrize("word", ["same step", "same", "", "sämestep"])
def test_another_word_is_refused(word):
    with pytest.raises(ValueError, match="SameStep"):
        envyard.make_vec("CartPole-v1", 1, autoreset_mode=word)
