"""One scenario in the many forms that flatland-rl loads, and with its malfunctions changed."""

import collections
import copyreg
import datetime
import io
import pickle
import sys
from decimal import Decimal

import envyard
import numpy as np
import pytest
from flatland_compare import assert_same_episode

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from flatland.envs import malfunction_effects_generators as effects
from flatland.envs.malfunction_generators import MalfunctionParameters, MalfunctionProcessData
from flatland.envs.persistence import RailEnvPersister
from flatland.envs.rail_trainrun_data_structures import Waypoint
from flatland.envs.step_utils.states import TrainState

OFTEN = {"malfunction_interval": 25, "malfunction_duration_min": 2, "malfunction_duration_max": 7}


@pytest.fixture(scope="module")
def pickled():
    """An env with stop malfunctions, 45 steps into its episode."""
    at_stops = effects.IntermediateStopMalfunctionEffectsGenerator(0.7, 1, 3)
    options = {"x_dim": 45, "y_dim": 40, "n_cities": 3, "line_length": 3, "p_level_free": 1, **OFTEN}
    env = reference.generated(5, observation="none", effects_generator=at_stops, **options)
    list(reference.record(env, reference.commute(env), limit=45))
    return pickle.dumps(RailEnvPersister.get_full_state(env))


@pytest.fixture
def state(pickled):
    return pickle.loads(pickled)


def assert_plays_as(expected, data, directory, **options):
    """We play the file `data` with `options` as the reference plays the file `expected`."""
    (directory / "theirs.pkl").write_bytes(expected)
    (directory / "ours.pkl").write_bytes(data)
    theirs = reference.loaded(directory / "theirs.pkl", observation="none")
    if b"agents_static" in expected:
        theirs.reset_agents()
    records = reference.record(theirs, reference.wander(theirs), limit=150)
    assert_same_episode(records, None, ["none"], scenario=directory / "ours.pkl", **options)


def assert_loads_alike(state, directory, protocol=4):
    data = pickle.dumps(state, protocol)
    assert_plays_as(data, data, directory)


def general_parameters(state):
    [named] = [
        effect["specs"]["kwargs"]["param_malfunction_gen"]
        for effect in state["effects_generator"]["specs"]["args"]
        if effect["cls"].endswith(".MalfunctionEffectsGenerator")
    ]
    return named


@pytest.mark.parametrize("protocol", range(6))
def test_every_pickle_protocol_with_notes_of_the_user(state, protocol, tmp_path):
    state["grid"] = np.array(state["grid"], np.uint16)
    if protocol < 2:  # These cannot hold today's trains.
        trains = state.pop("agents")
        state["agents_static"] = [(it.initial_position, it.initial_direction, it.targets[0][0]) for it in trains]
    state["notes"] = [
        collections.OrderedDict(city="Zürich\n\\u €"),
        collections.defaultdict(list, {1: [b"\xff", bytearray(b"a")]}),
        collections.deque([frozenset({1}), range(3), 1j, 10**60, -(10**700)]),
        [datetime.datetime(2024, 1, 1), tmp_path, MalfunctionParameters(1, 2, 3), np.zeros((2, 2, 2))],
    ]
    assert_loads_alike(collections.OrderedDict(state) if protocol % 2 else state, tmp_path, protocol)


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("form", [np.asfortranarray, lambda grid: grid.astype(">i4"), list])
def test_a_grid_of_arrays(state, form, protocol, tmp_path):
    state["grid"] = form(np.array(state["grid"]))
    assert_loads_alike(state, tmp_path, protocol)


@pytest.mark.parametrize(
    "parameters",
    [
        MalfunctionProcessData._fields,
        (None, None, None),
        (0.1, "2", "5"),
        (0.1, 2.0, 5.0),
        (0.1, np.int64(2), 5),
        (np.float32(0.1), 2, 5),
        (1, 2, 5),
        (np.float64(0.1), 2, 5),
        (0.1, True, 5),
    ],
    ids=repr,
)
def test_malfunction_parameters_count_only_if_they_are_a_float_and_two_ints(state, parameters, tmp_path):
    del state["effects_generator"]
    assert_loads_alike({**state, "malfunction": MalfunctionProcessData(*parameters)}, tmp_path)


@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("MalfunctionEffectsGenerator", {"kwargs": {}}),
        ("MalfunctionEffectsGenerator", {"kwargs": {"param_malfunction_gen": MalfunctionProcessData(0.1, 1, 4)}}),
        ("IntermediateStopMalfunctionEffectsGenerator", {}),
        ("IntermediateStopMalfunctionEffectsGenerator", {"args": [0.9, 1.5], "kwargs": {"max_duration": 4}}),
        (
            "ConditionalMalfunctionEffectsGenerator",
            {"args": [0.1, 1, 4, 60, 5, f"{effects.__name__}.on_map_state_condition"]},
        ),
    ],
)
def test_effects_with_their_arguments_in_any_form(state, name, specs, tmp_path):
    state["effects_generator"] = {"cls": f"{effects.__name__}.{name}", "specs": specs}
    assert_loads_alike(state, tmp_path)


def test_numbers_in_other_types(state, tmp_path):
    generator = np.random.RandomState()
    generator.set_state(state["np_random_state"])
    state["np_random_state"] = generator.get_state(legacy=False)
    state["max_episode_steps"] = 120.0
    for agent in state["agents"]:
        counter = agent.speed_counter
        counter._speed, counter._max_speed = Decimal("0.35") * bool(counter.speed), Decimal("0.35")
        counter._distance = 0.99 if agent.position else 0
    assert any(agent.position for agent in state["agents"])
    assert_loads_alike(state, tmp_path)


def test_what_older_releases_of_python_and_attrs_wrote(state, tmp_path):
    class Older(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, TrainState):
                return getattr, (TrainState, value.name)
            if isinstance(value, Waypoint):
                return copyreg.__newobj__, (Waypoint,), (value.position, value.direction)
            return NotImplemented

    Older(file := io.BytesIO(), 4).dump(state)
    assert_plays_as(file.getvalue(), file.getvalue() + b"\n", tmp_path)


def test_a_file_with_its_distance_map_or_its_recorded_episode(tmp_path):
    env = reference.generated(1, observation="none", **OFTEN)
    list(reference.record(env, reference.wander(env), limit=30))
    for save in [lambda *given: RailEnvPersister.save(*given, save_distance_maps=True), RailEnvPersister.save_episode]:
        save(env, str(path := tmp_path / "saved.pkl"))
        assert_plays_as(path.read_bytes(), path.read_bytes(), tmp_path)


def test_a_train_whose_target_has_no_rails_plays_and_never_arrives(state, tmp_path):
    assert state["grid"][0][0] == 0
    state["agents"][0].waypoints[-1] = [Waypoint((0, 0), 1)]
    (path := tmp_path / "lost.pkl").write_bytes(pickle.dumps(state))
    theirs, ours = reference.loaded(path, observation="none"), envyard.make_parallel("Flatland-v0", scenario=path)
    ours.reset()
    while ours.agents:
        _, earned, _, infos = theirs.step(forward := dict.fromkeys(ours.agents, 2))
        assert ours.step(forward)[1] == {handle: earned[handle] for handle in forward}
        assert ours.trains["state"].tolist() == list(infos["state"].values())


def test_a_limit_that_no_episode_reaches(state, tmp_path):
    (tmp_path / "long.pkl").write_bytes(pickle.dumps({**state, "max_episode_steps": sys.maxsize}))
    env = envyard.make_parallel("Flatland-v0", scenario=tmp_path / "long.pkl")
    env.reset()
    assert env.max_steps == 2**32 - 1


@pytest.mark.parametrize(
    ("argument", "change"),
    [
        ({"malfunction_interval": 8}, {"malfunction_rate": 1 / 8}),
        ({"malfunction_duration_min": 6}, {"min_duration": 6}),
        ({"malfunction_duration_max": 3}, {"max_duration": 3}),
    ],
)
@pytest.mark.parametrize("holds_table", [False, True])
def test_a_malfunction_argument_changes_only_its_parameter(state, argument, change, holds_table, tmp_path):
    if holds_table:
        del state["effects_generator"], state["malfunction_cached_random_state"]
        state["malfunction_cached_rand"] = np.random.RandomState(0).rand(10**6)
    original = pickle.dumps(state)
    if holds_table:
        state["malfunction"] = state["malfunction"]._replace(**change)
    else:
        general_parameters(state).update(change)
    assert_plays_as(pickle.dumps(state), original, tmp_path, **argument)


def test_a_file_without_malfunctions_gets_them_only_from_an_interval(state, tmp_path):
    for name in ["effects_generator", "malfunction", "malfunction_cached_random_state", "malfunction_rand_idx"]:
        del state[name]
    original = pickle.dumps(state)
    assert_plays_as(original, original, tmp_path, malfunction_duration_max=60)
    with_defaults = pickle.dumps({**state, "malfunction": MalfunctionProcessData(1 / 30, 20, 50)})
    assert_plays_as(with_defaults, original, tmp_path, malfunction_interval=30)


@pytest.mark.parametrize("workers", [1, 3])
def test_of_the_unseeded_worlds_of_a_scenario_only_the_first_has_its_generator(state, workers, tmp_path):
    paths = [tmp_path / f"{name}.pkl" for name in ["first", "copy", "other"]]
    for path, limit in zip(paths, [200, 200, 201], strict=True):
        path.write_bytes(pickle.dumps({**state, "max_episode_steps": limit}))
    theirs = reference.loaded(paths[0], observation="none")
    expected = [list(theirs.step({})[3]["malfunction"].values()) for _ in range(100)]

    def breakdowns(**options):
        envs = envyard.make_parallel_vec("Flatland-v0", 3, workers=workers, **options)
        envs.reset()
        return np.stack([envs.step(np.zeros((3, 7), int))[4]["malfunction"] for _ in range(100)], axis=1).tolist()

    first, second, third = breakdowns(scenario=paths[0])
    assert expected == first != second != third != first
    first, of_copy, of_other = breakdowns(env_kwargs=[{"scenario": path} for path in paths])
    assert expected == first == of_other != of_copy
