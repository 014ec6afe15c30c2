"""Scenario files, against `RailEnvPersister.load_new`."""

import importlib.util
import pickle
from pathlib import Path

import envyard
import numpy as np
import pytest
from flatland_cases import options_for
from flatland_compare import assert_same_episode, cached, data_file

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from flatland.envs import malfunction_effects_generators as effects
from flatland.envs.persistence import RailEnvPersister

ENV_DATA = Path(importlib.util.find_spec("env_data").origin).parent
PACKAGED = sorted(str(path.relative_to(ENV_DATA)) for path in ENV_DATA.rglob("*.[pm][kp][lk]"))
OLTEN = "olten/serialised_state/olten.pkl"
SCENARIOS = [
    "Test_00_Level_8/serialised_state/Test_00_Level_8.pkl",
    OLTEN,
    "example_1_scenario.pkl",
    "ecml2026_level_0_scenario_1.pkl",
    "benchmark_30x30_10_trains.pkl",
]


def play(path, policy, limit=None, **options):
    env = reference.loaded(path, **options)
    return reference.record(env, getattr(reference, policy)(env), limit)


def saved(env, directory):
    RailEnvPersister.save(env, directory / "scenario.pkl")
    return directory / "scenario.pkl"


def with_margin(path, directory):
    """Olten's rails lead off its grid, where the reference's tree raises IndexError. This gives them room."""
    state = RailEnvPersister.load_env_dict(path)
    state["grid"] = np.pad(state["grid"], (0, 1)).tolist()
    (directory / path.name).write_bytes(pickle.dumps(state))
    return directory / path.name


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_start_of_a_real_scenario(name, tmp_path):
    path = with_margin(data_file(name), tmp_path) if name == OLTEN else data_file(name)
    limit = 20 if name == OLTEN or "example" in name else 150
    assert_same_episode(play(path, "commute", limit, rewards="ecml2026"), None, scenario=path, rewards="ecml2026")


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("policy", "rewards"), [("wander", "default"), ("commute", "ecml2026")])
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_whole_of_a_real_scenario(name, policy, rewards, tmp_path):
    path = with_margin(data_file(name), tmp_path) if name == OLTEN else data_file(name)
    records = cached(f"{path.stem}-{policy}", lambda: play(path, policy, rewards=rewards))
    assert_same_episode(records, None, scenario=path, rewards=rewards)


@pytest.mark.parametrize("limit", [200, pytest.param(None, marks=pytest.mark.full)])
def test_olten_as_it_is(limit):
    path, options = data_file(OLTEN), {"observation": "none", "rewards": "ecml2026"}
    assert_same_episode(play(path, "commute", limit, **options), None, kinds=["none"], scenario=path, **options)
    trees = envyard.make_parallel("Flatland-v0", scenario=path)
    assert all(trees.observation_space(0).contains(tree) for tree in trees.reset()[0].values())


@pytest.mark.parametrize("name", PACKAGED)
def test_a_file_in_the_reference_package(name):
    ours = envyard.make_parallel("Flatland-v0", scenario=ENV_DATA / name)
    ours.reset(seed=1)
    while ours.agents:
        ours.step(dict.fromkeys(ours.agents, 2))
    if name.endswith("test_env_loop.pkl"):
        return  # The reference cannot load it.
    theirs = reference.loaded(ENV_DATA / name)
    if theirs._max_episode_steps is None:
        with reference.quiet_scalar_sort():
            theirs.reset()
        assert ours.max_steps >= theirs._max_episode_steps == 100
        theirs._max_episode_steps = ours.max_steps
    # These files hold no generator, so give both sides the same one.
    theirs._seed(1)
    records = reference.record(theirs, reference.commute(theirs), limit=600 // len(theirs.agents))
    assert_same_episode(records, 1, scenario=ENV_DATA / name)


@pytest.mark.parametrize(("seed", "steps"), [(1, 0), (5, 150), (3, 120), (7, 200), (9, 40)])
def test_a_file_saved_during_an_episode(seed, steps, tmp_path):
    options = {**options_for(seed), "acceleration_delta": 1, "braking_delta": -1}
    env = reference.generated(seed, **options)
    for _ in reference.record(env, reference.commute(env), limit=steps):
        pass
    path = saved(env, tmp_path)
    assert_same_episode(play(path, "commute"), None, scenario=path)


def test_a_file_of_protocol_3_that_holds_the_whole_table_of_random_numbers(tmp_path):
    env = reference.generated(4, n_agents=4, malfunction_interval=30)
    env.step({})
    state = RailEnvPersister.get_full_state(env)
    del state["effects_generator"], state["malfunction_cached_random_state"]
    state["malfunction_cached_rand"] = env.malfunction_generator._cached_rand
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(state, protocol=3))
    assert_same_episode(play(tmp_path / "old.pkl", "wander", 150), None, scenario=tmp_path / "old.pkl")


@pytest.mark.parametrize(
    "effect",
    [
        lambda: effects.IntermediateStopMalfunctionEffectsGenerator(0.7, 2, 5, earliest_malfunction=20),
        lambda: effects.ConditionalMalfunctionEffectsGenerator(0.05, 1, 9, 30, 4, effects.on_map_state_condition),
        lambda: effects.ConditionalMalfunctionEffectsGenerator(0.01, 3, 3),
    ],
)
def test_further_causes_of_malfunctions(effect, tmp_path):
    path = saved(reference.generated(19, **options_for(19), effects_generator=effect()), tmp_path)
    assert_same_episode(play(path, "commute", rewards="ecml2026"), None, scenario=path, rewards="ecml2026")


def test_an_effect_that_needs_python_is_refused(tmp_path):
    state = RailEnvPersister.get_full_state(reference.generated(0))
    state["effects_generator"] = {"cls": "my_package.Weather"}
    (tmp_path / "weather.pkl").write_bytes(pickle.dumps(state))
    with pytest.raises(ValueError, match=r"my_package\.Weather"):
        envyard.make_parallel("Flatland-v0", scenario=tmp_path / "weather.pkl")


def test_a_file_saved_after_the_last_step_starts_again(tmp_path):
    env = reference.generated(2, n_agents=2)
    for _ in reference.record(env, reference.commute(env)):
        pass
    fresh = reference.generated(2, n_agents=2)
    fresh._seed(8)
    assert_same_episode(reference.record(fresh, reference.commute(fresh)), 8, scenario=saved(env, tmp_path))


@pytest.mark.parametrize("generator", ["complex", "random"])
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 20))])
def test_dynamics_on_a_map_of_2019(generator, seed, tmp_path):
    """The reference no longer has these generators, so it gets our map as a scene file."""
    import msgpack

    ours = envyard.make_parallel("Flatland-v0", rail_generator=generator, x_dim=18, y_dim=22, n_agents=5)
    ours.reset(seed=seed)
    journeys = zip(ours.timetable["start"].tolist(), ours.timetable["target"].tolist(), strict=True)
    agents = [(start[:2], start[2], target) for start, target in journeys]
    path = tmp_path / "scene.mpk"
    path.write_bytes(msgpack.packb({"grid": ours.grid.tolist(), "agents_static": agents, "max_episode_steps": 90}))
    theirs = reference.loaded(path, tree_depth=3)
    theirs.reset()
    policy = [reference.wander, reference.commute][seed % 2]
    assert_same_episode(reference.record(theirs, policy(theirs)), None, scenario=path, tree_depth=3)
    np.testing.assert_array_equal(ours.distance_map, np.float32(theirs.distance_map.get()))
