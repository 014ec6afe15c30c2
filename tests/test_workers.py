"""Real Python envs in workers equal Gymnasium's synchronous vector env."""

import ale_py
import gymnasium as gym
import minigrid
import pytest
from support import MODES, ROOT, assert_same, assert_same_run, reference

gym.register_envs(ale_py)
gym.register_envs(minigrid)

ENVS = [
    ("LunarLander-v3", {}, 2000),
    ("LunarLander-v3", {"continuous": True, "enable_wind": True, "gravity": -5.0}, 300),
    ("BipedalWalker-v3", {"max_episode_steps": 150}, 700),
    ("Hopper-v5", {}, 1000),
    ("Ant-v5", {"max_episode_steps": 60, "ctrl_cost_weight": 0.1}, 700),
    ("Blackjack-v1", {"natural": True, "sab": False}, 2000),
    ("ALE/Breakout-v5", {}, 700),
    ("MiniGrid-Fetch-5x5-N2-v0", {}, 400),
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("env", "kwargs", "steps"), ENVS)
@pytest.mark.parametrize("scale", [1, pytest.param(5, marks=pytest.mark.full)])
def test_equals_gymnasium(make_vec, env, kwargs, steps, mode, scale):
    # Ordinarily each mode takes another number of workers. The long run takes them all.
    counts = (1, 2, 3) if scale > 1 else [MODES.index(mode) + 1]
    pools = [make_vec(env, 3, backend="python", workers=n, autoreset_mode=mode, **kwargs) for n in counts]
    assert assert_same_run(pools, reference(env, 3, mode, **kwargs), steps * scale, seed=scale) >= 3


@pytest.mark.parametrize("env", ["Hopper-v5", "Taxi-v4", "ALE/Pong-v5"])
def test_batched_infos_have_gymnasiums_dtypes_and_masks(make_vec, env):
    ours, theirs = make_vec(env, 3, backend="python"), gym.make_vec(env, 3, "sync")
    theirs.action_space.seed(0)
    ours.reset(seed=0), theirs.reset(seed=0)
    for actions in (theirs.action_space.sample() for _ in range(60)):
        got, expected = ours.step(actions)[4], theirs.step(actions)[4]
        assert_same(dict(sorted(got.items())), dict(sorted(expected.items())))


def test_envs_can_run_in_the_callers_process(make_vec):
    envs = make_vec("LunarLander-v3", 2, backend="python", workers=0)
    assert_same_run([envs], reference("LunarLander-v3", 2), 200)


@pytest.mark.parametrize("venv", ["oldest", "gym-0.17.3", "gym-0.25.2"])
def test_another_interpreter_serves_its_own_library(make_vec, venv):
    python = ROOT / ".venvs" / venv
    if not python.exists():
        pytest.skip(f"scripts/test makes {python}")
    envs = make_vec("MountainCar-v0", 2, backend="python", python=python, max_episode_steps=250)
    assert (envs.single_observation_space, envs.single_action_space) == (
        gym.make("MountainCar-v0").observation_space,
        gym.spaces.Discrete(3),
    )
    envs.reset(seed=0)
    endings = [envs.step([1, 1])[2:4] for _ in range(251)]
    assert [
        step for step, (terminated, truncated) in enumerate(endings) if truncated.all() and not terminated.any()
    ] == [249]
