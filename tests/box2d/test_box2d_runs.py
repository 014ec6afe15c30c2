"""LunarLander and BipedalWalker return Gymnasium's bytes, with SIMD and without."""

import pickle

import numpy as np
import pytest
from box2d_runs import IDS, LANDERS, WALKERS, record, replay
from support import MODES, ROOT, assert_same, assert_same_run, reference, run_script

EVENTS = {
    "LunarLander-v3": {"asleep", "crash", "outside"},
    "LunarLanderContinuous-v3": {"asleep", "crash", "outside"},
    "BipedalWalker-v3": {"crash"},
    "BipedalWalkerHardcore-v3": {"crash", "stump", "stairs", "pit"},
}


def assert_same_with_and_without_simd(folder, env, num_envs, steps, seed):
    plan, expected, events = record(env, num_envs, steps, seed)
    assert_same(replay(env, plan, workers=1), expected)
    (folder / "plan").write_bytes(pickle.dumps(plan))
    source = f"""
        import pickle, sys
        sys.path.append({str(ROOT / "tests/box2d")!r})
        from box2d_runs import replay
        with open("plan", "rb") as plan, open("results", "wb") as results:
            pickle.dump(replay({env!r}, pickle.load(plan)), results)
    """
    run_script(folder, source, {"ENVYARD_SIMD": "off"})
    assert_same(pickle.loads((folder / "results").read_bytes()), expected)
    assert EVENTS[env] <= set(events)


@pytest.mark.parametrize("env", IDS)
def test_random_and_heuristic_policies_get_the_references_bytes(tmp_path, env):
    assert_same_with_and_without_simd(tmp_path, env, num_envs=20, steps=600, seed=0)


@pytest.mark.full
@pytest.mark.parametrize("quarter", range(4))
@pytest.mark.parametrize("env", IDS)
def test_a_million_steps_get_the_references_bytes(tmp_path, env, quarter):
    num_envs = [5, 16, 25, 50][quarter]
    assert_same_with_and_without_simd(tmp_path, env, num_envs, 250_000 // num_envs, seed=1000 * (quarter + 1))


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("LunarLander-v3", {"gravity": -11.99, "enable_wind": True}),
        ("LunarLander-v3", {"continuous": True, "gravity": -1, "enable_wind": True, "turbulence_power": 0}),
        ("LunarLanderContinuous-v3", {"continuous": False, "enable_wind": True, "wind_power": np.float64(20)}),
        ("BipedalWalker-v3", {"hardcore": True, "max_episode_steps": 40}),
        ("BipedalWalkerHardcore-v3", {"hardcore": False, "max_episode_steps": 40}),
    ],
)
def test_every_argument_takes_effect(env, arguments):
    plan, expected, _ = record(env, 4, 400, **arguments)
    assert_same(replay(env, plan, **arguments), expected)


@pytest.mark.filterwarnings("ignore:.*(wind|turbulence)_power")
@pytest.mark.parametrize(("wind", "turbulence"), [(-300, 50), (0, 1e5), (1e5, 0), (1e12, 1e12), (1e30, 1e30)])
def test_storms_that_reach_the_speed_limits_get_the_references_bytes(wind, turbulence):
    arguments = {"enable_wind": True, "wind_power": wind, "turbulence_power": turbulence, "gravity": -2.0}
    plan, expected, _ = record("LunarLander-v3", 4, 400, **arguments)
    assert_same(replay("LunarLander-v3", plan, **arguments), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env", [LANDERS[0], WALKERS[1]])
def test_every_autoreset_mode_equals_gymnasium(make_vec, env, mode):
    options = {"max_episode_steps": 80}
    pools = [make_vec(env, 3, autoreset_mode=mode, workers=workers, **options) for workers in (1, 3)]
    assert {pool.backend for pool in pools} == {"native"}
    assert assert_same_run(pools, reference(env, 3, mode, **options), 250) >= 9


@pytest.mark.parametrize("env", WALKERS)
def test_a_limp_walker_falls_as_the_reference_does(make_vec, env):
    def no_action(observations):
        return np.zeros((len(observations), 4), np.float32)

    assert assert_same_run([make_vec(env, 2)], reference(env, 2), 300, policy=no_action) >= 2


@pytest.mark.parametrize("env", [LANDERS[1], WALKERS[1]])
def test_an_env_never_depends_on_its_neighbours(make_vec, env):
    crowd, loners = make_vec(env, 300, workers=1), {index: make_vec(env, 1) for index in (0, 17, 255, 256, 299)}
    crowd.reset(seed=0), crowd.action_space.seed(0)
    for index, loner in loners.items():
        loner.reset(seed=index)
    for _ in range(250):
        actions = crowd.action_space.sample()
        results = crowd.step(actions)[:4]
        for index, loner in loners.items():
            own = slice(index, index + 1)
            assert_same(loner.step(actions[own])[:4], tuple(column[own] for column in results))
