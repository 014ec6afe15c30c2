"""Lists of scenarios, changing numbers of trains, episode arguments and choices. These need no flatland-rl."""

import copy
import pickle
from pathlib import Path

import envyard
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from test_flatland_snapshots import STORED, line

SMALL = {"x_dim": 20, "y_dim": 20, "max_rail_pairs_in_city": 1}
BUSY = {"x_dim": 36, "y_dim": 36, "n_cities": 5, "max_rail_pairs_in_city": 2, "n_agents": 12, "line_length": 3}
BUSY |= {"rewards": "ecml2026", "malfunction_interval": 80, "malfunction_duration_min": 1, "p_level_free": 0.5}
ALL_INFOS = ["penalties", "stops_served", "next_stop_distance", "deadlocked", "has_choice"]
SAME_RAILS = {"regenerate_rail": False}


def make(**options):
    return envyard.make_parallel("Flatland-v0", **options)


def lines(folder, targets=(10, 20, 30)):
    """Files that are told apart by their train's target."""
    return [str(line(Path(folder) / f"{target}.pkl", target=target)) for target in targets]


def target_after_reset(env, **arguments):
    env.reset(**arguments)
    return env.timetable["target"][0, 1]


def assert_equal(one, other):
    assert data_equivalence(one, other, exact=True)


def test_a_folder_is_played_in_order_from_the_file_that_the_seed_names(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "notes.txt").write_text("no scenario")
    paths = lines(tmp_path, [20, 10]) + lines(tmp_path / "more", [30])
    env = make(scenario=tmp_path)
    assert [target_after_reset(env) for _ in range(4)] == [10, 20, 30, 10]
    assert [target_after_reset(env, seed=5), target_after_reset(env)] == [30, 10]
    assert target_after_reset(env, options=SAME_RAILS) == 10 and env.scenario_path == paths[1]
    envs = envyard.make_parallel_vec("Flatland-v0", 4, scenario=paths)
    envs.reset()
    assert list(envs.get_attr("scenario_path")) == [*paths, paths[0]]


def test_a_random_order_follows_the_seed(tmp_path):
    def order(seed):
        env = make(scenario=lines(tmp_path), scenario_order="random")
        return [target_after_reset(env, seed=seed), *(target_after_reset(env) for _ in range(40))]

    assert order(1) == order(1) != order(2)
    assert set(order(1)) == {10, 20, 30} and 0 in np.diff(order(1))


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    [path] = lines(tmp_path, [10])
    env = make(scenario=path)
    line(path, target=12, note="longer")
    assert target_after_reset(env) == 10
    env.episode_arguments = {"scenario": path}
    assert target_after_reset(env, options=SAME_RAILS) == 12


def test_a_range_of_trains_gives_the_episodes_of_its_numbers():
    env, counts = make(n_agents=(2, 5)), set()
    assert env.possible_agents == list(range(5))
    for seed in range(20):
        first = env.reset(seed=seed)
        counts.add(len(env.agents))
        assert env.number_of_agents == len(env.agents)
        assert_equal(first, make(n_agents=len(env.agents)).reset(seed=seed))
    assert counts == {2, 3, 4, 5}


@pytest.mark.parametrize("observation", ["normalized", "global"])
def test_worlds_with_other_maps_and_trains_equal_single_envs(observation, tmp_path):
    each = [{**SMALL, "n_agents": 2}, {"n_agents": 5, "x_dim": 34}, {"scenario": lines(tmp_path)[0]}]
    shared = {"observation": observation, "extra_infos": ALL_INFOS}
    envs = envyard.make_parallel_vec("Flatland-v0", 3, env_kwargs=each, **shared)
    singles = [make(**own, **shared) for own in each]
    envs.reset(seed=4)
    for index, env in enumerate(singles):
        env.reset(seed=4 + index)
    for _ in range(60):
        observations, rewards, _, _, infos = envs.step(np.full((3, 5), 2))
        assert envs.action_masks().shape == (3, 5, 5)
        for index, env in enumerate(singles):
            seen, earned, _, _, info = env.step(dict.fromkeys(env.agents, 2)) if env.agents else [{}] * 5
            assert not seen or np.flatnonzero(infos["present"][index]).tolist() == list(seen)
            for handle, own in seen.items():
                assert rewards[index, handle] == earned[handle]
                assert all(infos[key][index, handle] == it for key, it in info[handle].items() if key != "score")
                if observation != "global":
                    assert_equal(observations[index, handle], own)
                    continue
                for padded, planes, empty in zip(observations, own, [0, [-1, -1, -1, -1, 0], 0], strict=True):
                    expected = np.full(padded.shape[2:], empty, np.float32)
                    expected[: planes.shape[0], : planes.shape[1]] = planes
                    assert_equal(padded[index, handle], expected)


def test_written_arguments_give_the_episodes_of_an_env_made_with_them(tmp_path):
    env = make(**SMALL, n_agents=2, max_agents=6, render_mode="rgb_array")
    env.reset(seed=0)
    stages = [
        {"n_agents": 6, "x_dim": 40, "n_cities": 3},
        {"rail_generator": "random"},
        {"scenario": lines(tmp_path)},
        {},
    ]
    inherited = [SMALL, {"x_dim": 20, "y_dim": 20, "n_agents": 2}, {}, {**SMALL, "n_agents": 2}]
    for stage, others in zip(stages, inherited, strict=True):
        grid = env.grid
        env.episode_arguments = stage
        assert_equal([env.grid, env.episode_arguments], [grid, stage])
        fresh = make(**others | stage, render_mode="rgb_array")
        assert_equal(env.reset(seed=7, options=SAME_RAILS), fresh.reset(seed=7))
        assert_equal(env.render(), fresh.render())


def test_the_sizes_can_be_written_as_in_the_reference():
    env = make(max_agents=9)
    env.reset(seed=0)
    grid, env.number_of_agents = env.grid, 9
    env.reset(options=SAME_RAILS)
    assert_equal([env.agents, env.grid], [list(range(9)), grid])
    env.width, env.height = 41, 33
    assert (env.width, env.height) == (41, 33)
    assert_equal(env.reset(seed=1), make(n_agents=9, x_dim=41, y_dim=33).reset(seed=1))


@pytest.mark.parametrize(
    ("options", "written", "cause"),
    [
        ({}, {"n_agents": 8}, "max_agents=7"),
        ({}, {"n_agents": (3, 2)}, "least <= most"),
        ({}, {"n_agent": 3}, "did you mean `n_agents`"),
        ({}, {"tree_depth": 3}, "tree_depth"),
        ({}, {"nr_extra": 3}, "nr_extra"),
        ({}, {"x_dim": 5}, "do not fit"),
        ({}, {"scenario": []}, "empty"),
        ({}, {"scenario": "empty"}, "has no .pkl"),
        ({}, {"scenario": "missing.pkl"}, "missing.pkl"),
        ({}, {"scenario": "10.pkl", "x_dim": 30}, "x_dim"),
        ({}, {"scenario": "10.pkl", "n_agents": 2}, "needs `stations`"),
        ({}, {"scenario": "10.pkl", "scenario_order": "backwards"}, "sequential"),
        ({}, {"stations": {}}, "needs a `scenario`"),
        ({"scenario": "10.pkl"}, {"stations": {}}, "train_stations"),
        (
            {"scenario": "10.pkl"},
            {"stations": {"train_stations": [[((0, 1), 0)]], "city_orientations": [1]}},
            "two cit",
        ),
        ({"scenario": "10.pkl"}, {"stations": {"train_stations": [[((1, 1), 0)]], "city_orientations": [1]}}, "rails"),
        ({"scenario": "10.pkl"}, {"stations": {"train_stations": [[]], "city_orientations": [1]}}, "no station"),
        ({"observation": "global"}, {"x_dim": 31}, "max_x_dim"),
    ],
)
def test_refused_arguments_are_named_and_change_nothing(options, written, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines(".")
    Path("empty").mkdir()
    env = make(**options)
    env.reset(seed=0)
    before = env.snapshot()
    with pytest.raises((ValueError, TypeError), match=cause):
        env.episode_arguments = written
    assert env.snapshot() == before


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_curriculum_is_the_same_on_any_threads_and_after_any_snapshot(mode, tmp_path):
    maker = make(**SMALL)
    maker.reset(seed=1)
    maker.save_scenario(path := str(tmp_path / "map.pkl"))
    stages = [
        {"n_agents": (1, 4)},
        {"scenario": lines(tmp_path), "scenario_order": "random"},
        {"scenario": path, "stations": maker.stations, "n_agents": (2, 4)},
        {"x_dim": 26, "n_agents": 3},
    ]

    def run(workers, is_copied):
        options = {"skip_to_choice": True, "extra_infos": ALL_INFOS, "step_memory": 2, "tree_depth": 1}
        envs = envyard.make_parallel_vec(
            "Flatland-v0", 5, autoreset_mode=mode, workers=workers, n_agents=4, **SMALL, **options
        )
        rng, results = np.random.default_rng(0), [envs.reset(seed=0)]
        for step in range(320):
            if step % 40 == 0:
                envs.set_attr("episode_arguments", stages[step // 80])
                envs.autoreset_options = SAME_RAILS if step % 80 else None
            if is_copied and step % 10 == 0:
                envs = pickle.loads(pickle.dumps(envs))
            results.append(envs.step(rng.choice([0, 1, 2, 3], (5, 4)))[:4])
            results.append(envs.get_attr("scenario_path"))
        assert {Path(it).name for paths in results[2::2] for it in paths if it} >= {"10.pkl", "30.pkl", "map.pkl"}
        return results

    assert_equal(run(1, is_copied=False), run(3, is_copied=True))


def test_a_snapshot_is_refused_once_a_file_of_its_list_has_changed(tmp_path):
    env = make()
    env.episode_arguments = {"scenario": lines(tmp_path)}
    env.reset(seed=0)
    line(tmp_path / "30.pkl", target=31)
    with pytest.raises(envyard.SnapshotError, match="another scenario"):
        make().restore(env.snapshot())


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_snapshot_gets_new_lines_on_its_rails(version):
    restored, fresh = (envyard.make_parallel_vec("Flatland-v0", 1) for _ in range(2))
    restored.restore((STORED / f"flatland.v{version}.snapshot").read_bytes())
    fresh.reset(seed=3)
    for envs in (restored, fresh):
        envs.reset(seed=8, options=SAME_RAILS)
    assert_equal(restored.get_attr("grid"), fresh.get_attr("grid"))
    assert sorted(restored.get_attr("stations")[0]["train_stations"]) == sorted(
        fresh.envs[0].stations["train_stations"]
    )
    # Format 1 does not hold the order of the cities.
    assert version == 1 or data_equivalence(restored.get_attr("timetable"), fresh.get_attr("timetable"))


@pytest.mark.parametrize("more", [{}, {"acceleration_delta": 0.5, "braking_delta": -0.5}, {"max_episode_steps": 1}])
@pytest.mark.parametrize("seed", range(4))
def test_skipping_equals_stepping_with_the_rewards_summed(seed, more):
    options = {**BUSY, **more, "extra_infos": ALL_INFOS}
    skipping, stepping, rng = make(**options, skip_to_choice=True), make(**options), np.random.default_rng(seed)
    (seen, infos), (latest, reported) = skipping.reset(seed=seed), stepping.reset(seed=seed)
    actions, rewards, calls = None, {}, 0
    while True:
        sums = dict.fromkeys(rewards, 0.0)
        while stepping.elapsed_steps < skipping.elapsed_steps:
            assert actions is not None or not any(reported[it]["has_choice"] for it in stepping.agents)
            on_map, valid = stepping.trains["direction"] >= 0, stepping.valid_actions
            driving_on = {it: max([2, 1, 3], key=valid[it].__getitem__) * on_map[it] for it in stepping.agents}
            observations, earned, _, _, info = stepping.step(driving_on | (actions or {}))
            latest, reported, actions = latest | observations, reported | info, None
            sums = {it: total + earned.get(it, 0) for it, total in sums.items()}
        assert sums == rewards and skipping.agents == stepping.agents
        assert_equal(skipping.trains, stepping.trains)
        assert all(np.array_equal(seen[it], latest[it]) for it in skipping.agents)
        if not skipping.agents:
            break
        choosing = [it for it in skipping.agents if infos[it]["has_choice"]]
        assert choosing or "max_episode_steps" in more
        actions = {it: rng.choice(5, p=[0.05, 0.15, 0.55, 0.15, 0.1]) for it in choosing}
        (seen, rewards, _, _, infos), calls = skipping.step(actions), calls + 1
    assert skipping.score == stepping.score
    assert more or calls < skipping.elapsed_steps


def test_a_call_returns_though_no_train_will_ever_have_a_choice(tmp_path):
    facing = [((0, 1), 1, (0, 30)), ((0, 20), 3, (0, 2))]
    env = make(scenario=line(tmp_path / "line.pkl", agents_static=facing), skip_to_choice=True, max_episode_steps=10**9)
    env.reset(seed=0)
    for _ in range(5):
        before, infos = env.elapsed_steps, env.step({0: 2, 1: 2})[4]
    assert env.elapsed_steps == before + 10_000 and not infos[0]["has_choice"]


@pytest.mark.parametrize("seed", range(6))
def test_a_train_is_deadlocked_if_and_only_if_it_never_moves_again(seed):
    env = make(**BUSY | {"n_agents": 30}, observation="none", extra_infos=["deadlocked"], max_episode_steps=1500)
    rng, stuck_at, places = np.random.default_rng(seed), {}, []
    env.reset(seed=seed)
    while env.elapsed_steps < 1499:
        infos = env.step(dict(enumerate(rng.integers(1, 4, 30).tolist())))[4]
        places.append(env.trains["place"])
        stuck_at = {it: places[-1][it].tolist() for it in infos if infos[it]["deadlocked"]} | stuck_at
        assert all(infos[it]["deadlocked"] and places[-1][it].tolist() == at for it, at in stuck_at.items())
    has_stood = (np.array(places[-400:]) == places[-1]).all(axis=(0, 2)) & (env.trains["direction"] >= 0)
    assert sorted(stuck_at) == np.flatnonzero(has_stood).tolist() != []


def test_a_train_without_a_choice_has_one_way_and_nobody_in_it():
    env, rng, free = make(**BUSY, extra_infos=["has_choice"]), np.random.default_rng(0), 0
    infos = env.reset(seed=1)[1]
    while env.agents:
        trains, places, twin = env.trains, env.next_places, copy.deepcopy(env)
        driving = [it for it in env.agents if trains["action_required"][it] and not infos[it]["has_choice"]]
        actions = dict(enumerate(rng.integers(1, 4, 12).tolist()))
        infos = env.step(actions)[4]
        twin.step(actions | dict.fromkeys(driving, 2))
        assert_equal(twin.trains["place"], env.trains["place"])
        assert not any(trains["state"][it] == 3 and len(np.unique(places[it, 1:4], axis=0)) > 1 for it in driving)
        free += len(driving)
    assert free > 100
