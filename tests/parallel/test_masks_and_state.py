"""Legal actions from all three sources, and the global state of worlds."""

import functools
import json
import subprocess
import sys

import envyard
import gymnasium
import numpy as np
import pytest

pytest.importorskip("pettingzoo")
from aec_toys import Gate, Relay

WAYS = ["observation", "info", "method"]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("way", WAYS)
def test_every_source_gives_the_same_array(make_vec, way, mode):
    envs = make_vec(functools.partial(Gate, way), 3, autoreset_mode=mode, workers=2 if mode == "SameStep" else 0)
    observations, _ = envs.reset(seed=0)
    for step in range(25):
        masks = envs.action_masks()
        assert masks.dtype == bool and masks.tolist() == ((observations["count"] + np.arange(5)) % 3 == 0).tolist()
        if step % 10 == 9:
            observations, _ = envs.reset(options={"reset_mask": np.array([False, True, False])})
        else:
            observations, *_ = envs.step(2 + masks.argmax(axis=1))


@pytest.mark.parametrize("env", [*(functools.partial(Gate, way) for way in WAYS), Relay])
def test_the_check_plays_only_legal_actions(env):
    report = envyard.check(env)
    assert report.passed, report


def test_taxi_and_flatland_have_masks(make_vec):
    envs, taxi = make_vec("Taxi-v4", 2), gymnasium.make("Taxi-v4")
    envs.reset(seed=3)
    assert envs.action_masks().tolist() == [(taxi.reset(seed=seed)[1]["action_mask"] == 1).tolist() for seed in (3, 4)]
    with envyard.make_parallel_vec("Flatland-v0", 32) as worlds:
        worlds.reset(seed=0)
        forbidden = 0
        for _ in range(150):
            worlds.step(np.full((32, 7), 2))
            assert np.array_equal(worlds.action_masks(), worlds.get_attr("valid_actions"))
            forbidden += (~worlds.action_masks()).sum()
        assert forbidden


def test_missing_and_misshapen_masks_are_errors(make_vec):
    envs = make_vec("CartPole-v1", 2)
    with pytest.raises(RuntimeError, match="reset"):
        envs.action_masks()
    envs.reset()
    with pytest.raises(AttributeError, match="no action masks"):
        envs.action_masks()
    envs = make_vec(functools.partial(Gate, "info", size=4), 1, workers=0)
    envs.reset()
    with pytest.raises(ValueError, match="4 entries for 5 actions"):
        envs.action_masks()


@pytest.mark.parametrize(("name", "shortest"), [("classic/chess-v6", 30), ("classic/connect_four-v3", 7)])
def test_a_random_game_from_the_command_line_is_a_game(name, shortest):
    command = [sys.executable, "-m", "envyard", "run", name, "--envs=1", "--episodes=2", "--seed=0", "--json"]
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    # An illegal move would cost one player a point that the other does not get.
    assert summary["mean_length"] >= shortest and summary["mean_return"] == 0


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_state_is_each_worlds_own_and_the_last_is_kept(mode):
    module = pytest.importorskip("mpe2.simple_spread_v4")
    theirs = [module.parallel_env(max_cycles=3) for _ in range(2)]
    with envyard.make_parallel_vec(module.__name__, 2, max_cycles=3, autoreset_mode=mode) as envs:
        assert envs.state_space == theirs[0].state_space
        envs.reset(seed=0)
        for seed, world in enumerate(theirs):
            world.reset(seed=seed)
        for _ in range(3):
            assert np.array_equal(envs.state(), [world.state() for world in theirs])
            infos = envs.step(np.ones((2, 3), int))[4]
            for world in theirs:
                world.step(dict.fromkeys(world.agents, 1))
        last = infos["final_info"]["global_state"] if mode == "SameStep" else envs.state()
        assert infos["over"].all() and np.array_equal(last, [world.state() for world in theirs])
        if mode == "SameStep":
            assert np.array_equal(envs.state(), [(world.reset(), world.state())[1] for world in theirs])


def test_the_state_comes_with_the_step_and_needs_no_call():
    with envyard.make_aec_vec(Relay, 2, workers=1) as envs:
        envs.reset(seed=0)
        assert envs.state().tolist() == [[0], [0]]
        envs.step([3, 3])
        envs.set_attr("state", None)
        assert envs.state().tolist() == [[1], [1]]
    with (
        envyard.make_parallel_vec("Flatland-v0", 1) as envs,
        pytest.raises(NotImplementedError, match="no global state"),
    ):
        envs.reset()
        envs.state()
