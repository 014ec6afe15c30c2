"""Factories and wrappers that are given by name, as a Rust program, a file or the command line must give them."""

import json
import subprocess

import envyard
import gymnasium as gym
import pytest
from support import ROOT, assert_same

SKIP = {"name": "gymnasium.wrappers:MaxAndSkipObservation", "skip": 4}
MODULE = """
import gymnasium

class Short(gymnasium.Env):
    def __init__(self):
        raise AssertionError("the id of this name comes first")

    @staticmethod
    def make(steps):
        return gymnasium.make("MountainCar-v0", max_episode_steps=steps)

def doubled(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)

gymnasium.register("Short-v0", "gymnasium.envs.classic_control:MountainCarEnv", max_episode_steps=3)
"""


@pytest.mark.parametrize(
    ("words", "mean_return"),
    [("cars:Short.make --set steps=5 --set python_wrappers=cars:doubled", -10), ("cars:Short", -3)],
)
def test_the_command_finds_a_module_in_the_working_folder(tmp_path, words, mean_return):
    (tmp_path / "cars.py").write_text(MODULE)
    command = [ROOT / "target/release/envyard", "run", *words.split(), "--python", ROOT / ".venvs/newest", "--json"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["mean_return"] == mean_return


@pytest.mark.parametrize(("limit", "steps"), [(None, 50), (40, 10)])
def test_the_time_limit_lies_inside_the_wrappers(limit, steps):
    ours = envyard.make("MountainCar-v0", python_wrappers=[SKIP], max_episode_steps=limit)
    theirs = gym.wrappers.MaxAndSkipObservation(gym.make("MountainCar-v0", max_episode_steps=limit), 4)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for _ in range(steps):
        assert_same(ours.step(2), expected := theirs.step(2))
    assert expected[3]


def test_a_snapshot_knows_its_wrappers(make_vec):
    pools = [make_vec("CartPole-v1", 2, workers=0, python_wrappers=[{**SKIP, "skip": skip}]) for skip in (2, 2, 3)]
    pools[0].reset(seed=0)
    pools[1].restore(snapshot := pools[0].snapshot())
    assert_same(pools[1].step([0, 1]), pools[0].step([0, 1]))
    with pytest.raises(envyard.SnapshotError, match="wrapper 0"):
        pools[2].restore(snapshot)


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("gymnasium:mak", {}, "Nor has gymnasium a function or a class"),
        ("nonesuch:make", {}, "No module named 'nonesuch'"),
        ("builtins:dict", {}, "expected an env"),
        ("CartPole-v1", {"python_wrappers": ["ClipAction"]}, "no wrapper 'ClipAction'"),
        ("CartPole-v1", {"python_wrappers": [{**SKIP, "skp": 1}]}, "skp"),
        ("CartPole-v1", {"python_wrappers": [SKIP], "backend": "native"}, "go around Python envs"),
        ("ALE/Pong-v5", {"python_wrappers": [SKIP], "preprocess": "train"}, "would bypass"),
    ],
)
def test_what_cannot_be_built_is_refused_with_the_cause(env, options, cause):
    with pytest.raises((ValueError, envyard.EnvError), match=cause):
        envyard.make(env, **options)
