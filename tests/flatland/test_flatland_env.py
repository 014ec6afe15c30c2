"""What `Flatland-v0` promises apart from equality with the reference, which these tests do not need."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import envyard
import gymnasium as gym
import numpy as np
import pytest
from flatland_compare import data_file
from gymnasium.utils.env_checker import data_equivalence

SMALL = {"n_agents": 4, "malfunction_interval": 40, "malfunction_duration_min": 1, "malfunction_duration_max": 5}
OBSERVATIONS = ["normalized", "tree", "split_tree", "global", "none"]


def make(**options):
    return envyard.make_parallel("Flatland-v0", **options)


def shortest(env):
    return env.action_distances.argmin(axis=1)


def episode(env, seed):
    yield env.reset(seed=seed)
    while env.agents:
        actions = shortest(env)
        yield env.step({handle: actions[handle] for handle in env.agents})


def parts(observation):
    return observation if isinstance(observation, tuple) else (observation,)


@pytest.mark.parametrize("options", [{}, {"rail_generator": "complex"}, {"rail_generator": "random"}])
def test_pettingzoo_accepts_it(options):
    checks = pytest.importorskip("pettingzoo.test")
    checks.parallel_api_test(make(**options), num_cycles=1000)
    checks.parallel_seed_test(lambda: make(**options))


def test_the_default_spaces():
    env = make()
    assert env.possible_agents == list(range(7))
    assert env.observation_space(0) == gym.spaces.Box(-1, 1, (252,), np.float32)
    assert env.action_space(6) == gym.spaces.Discrete(5)
    assert env.backend == "native"


@pytest.mark.parametrize("steps", [1, 2, 5])
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_step_memory_holds_the_last_observations_newest_first(observation, steps):
    plain, remembering = (make(observation=observation, step_memory=k, **SMALL) for k in [None, steps])
    for seed in [5, 6]:
        history = {}
        for (seen, *_), (recalled, *_) in zip(episode(plain, seed), episode(remembering, seed), strict=True):
            assert seen.keys() == recalled.keys()
            for handle, newest in seen.items():
                history[handle] = [parts(newest), *history.get(handle, [parts(newest)] * steps)][:steps]
                for index, stack in enumerate(parts(recalled[handle])):
                    assert np.array_equal(stack, [frame[index] for frame in history[handle]])
        assert plain.observation_space(handle).contains(newest)
        assert remembering.observation_space(handle).contains(recalled[handle])
        assert len(seen) < len(history), "no train arrived early"


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_a_batch_equals_lone_envs_across_resets(workers):
    envs = envyard.make_parallel_vec("Flatland-v0", 6, workers=workers, **SMALL)
    lone = [make(**SMALL) for _ in range(6)]
    observations, _ = envs.reset(seed=20)
    assert np.array_equal(observations, [list(env.reset(seed=20 + i)[0].values()) for i, env in enumerate(lone)])
    endings = 0
    for _ in range(450):
        actions = np.array([shortest(env) for env in lone])
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        for i, env in enumerate(lone):
            if env.agents:
                seen, *results, info = env.step(dict(enumerate(actions[i])))
            else:
                (seen, info), results = env.reset(), [{}] * 3
            assert np.flatnonzero(infos["present"][i]).tolist() == list(seen)
            assert np.flatnonzero(infos["live"][i]).tolist() == env.agents
            assert infos["over"][i] == (not env.agents)
            assert np.array_equal(observations[i], [seen.get(handle, np.zeros(252)) for handle in range(4)])
            for column, result in zip([rewards, terminated, truncated], results, strict=True):
                assert column[i].tolist() == [result.get(handle, 0) for handle in range(4)]
            assert all(infos[key][i, handle] == info[handle][key] for handle in seen for key in ["state", "speed"])
        endings += infos["over"].sum()
    assert endings >= 6


@pytest.mark.parametrize("options", [{"step_memory": 3, "predict_conflicts": True}, {"observation": "global"}])
def test_a_snapshot_replays_across_an_ending_in_another_process(options):
    options = {**SMALL, **options, "x_dim": 20, "y_dim": 20, "max_rail_pairs_in_city": 1, "rewards": "ecml2026"}
    script = """if True:
        import pickle, sys, zlib, numpy as np, envyard
        options, snapshot, workers = pickle.load(sys.stdin.buffer)
        envs = envyard.make_parallel_vec("Flatland-v0", 3, workers=workers, **options)
        if snapshot is None:
            envs.reset(seed=1)
            for _ in range(30):
                observations, *_, infos = envs.step(np.full((3, 4), 2))
            snapshot = envs.snapshot()
        else:
            observations, infos = envs.restore(snapshot)
        def digest(observations, *results):
            return zlib.crc32(b"".join(part.tobytes() for part in observations)), *results
        rng = np.random.default_rng(0)
        steps = [digest(*envs.step(rng.integers(1, 4, (3, 4)))) for _ in range(300)]
        pickle.dump((snapshot, [digest(observations, infos), *steps]), sys.stdout.buffer)
    """

    def run(*given):
        done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(given), stdout=subprocess.PIPE)
        return pickle.loads(done.stdout)

    snapshot, original = run(options, None, 1)
    assert any(infos["over"].any() for *_, infos in original)
    assert data_equivalence(run(options, snapshot, 2)[1], original, exact=True)


def test_a_snapshot_of_another_configuration_is_refused():
    env, other = make(), make(n_cities=3)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="n_cities"):
        other.restore(env.snapshot())


def test_unseeded_envs_differ():
    envs = envyard.make_parallel_vec("Flatland-v0", 4, x_dim=60, y_dim=60)
    envs.reset()
    assert len({grid.tobytes() for grid in envs.get_attr("grid")}) == 4


def test_every_reset_replays_a_scenario_and_a_seed_changes_only_the_malfunctions():
    env = make(scenario=data_file("ecml2026_level_0_scenario_1.pkl"), observation="none")

    def play(seed):
        breakdowns = [env.trains["malfunction"] for _ in episode(env, seed)]
        return [env.grid, env.level_free, env.timetable], breakdowns

    first, one, two, one_again = (play(seed) for seed in [None, 1, 2, 1])
    assert len(env.level_free) == 35
    assert data_equivalence(first[0], two[0], exact=True)
    assert data_equivalence(one, one_again, exact=True)
    assert not data_equivalence(one[1], two[1])


@pytest.mark.parametrize(
    "name", ["Test_00_Level_8/serialised_state/Test_00_Level_8.pkl", "ecml2026_level_0_scenario_1.pkl"]
)
def test_no_malfunction_interval_ends_all_breakdowns_of_a_scenario(name):
    path = data_file(name)
    for options, breaks in [({}, True), ({"malfunction_interval": None}, False)]:
        env = make(scenario=path, **options)
        assert any(env.trains["malfunction"].any() for _ in episode(env, 0)) == breaks


def test_one_distance_map_equals_its_slice_of_all():
    env = make()
    env.reset(seed=0)
    assert np.array_equal(env.call("distance_map", 5), env.distance_map[5])


LARGEST = {"x_dim": 1024, "y_dim": 1024}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rail_generator": "maze"}, "sparse, complex or random"),
        ({"observation": "local"}, "split_tree"),
        ({"x_dim": 10, "y_dim": 10}, "two cities do not fit"),
        ({"x_dim": 10**6}, "1 to 1024"),
        ({"n_agents": 0}, "n_agents"),
        ({"max_agents": 3}, "max_agents=3"),
        ({"max_agents": 10**9}, "max_agents"),
        ({"extra_infos": ["luck"]}, "deadlocked"),
        ({"observation": "global", "max_x_dim": 20}, "max_x_dim"),
        ({"n_agents": -3}, "n_agents"),
        ({"n_agent": 3}, "did you mean `n_agents`"),
        ({"nr_extra": 3}, "nr_extra"),
        ({"rail_generator": "complex", "min_dist": 500}, "min_dist=500"),
        ({"speed_ratios": {1.0: 0.5}}, "sum to 1"),
        ({"speed_ratios": {2.0: 1}}, "at most 1"),
        ({"malfunction_duration_min": 60}, "malfunction_duration_max"),
        ({"braking_delta": 1}, "braking_delta"),
        ({"rewards": {"collision_factor": -1}}, "collision_factor"),
        ({"tree_depth": 30}, "tree_depth"),
        ({"n_agents": 10**9}, "1 to 32767"),
        ({"n_agents": 30_000, "tree_depth": 8}, "4 GiB"),
        ({**LARGEST, "n_agents": 200, "rail_generator": "random"}, "n_agents must be at most 128"),
        ({**LARGEST, "nr_extra": 10**5, "rail_generator": "complex"}, "nr_extra must be at most 128"),
        ({**LARGEST, "n_agents": 1000, "n_cities": 1000, "line_length": 1000}, "line_length must be at most"),
        ({**LARGEST, "predict_conflicts": True, "predictor_depth": 1000}, "below 256"),
        ({"step_memory": 0}, "step_memory"),
        ({"env_kwargs": {"max_episode_steps": 0}}, "max_episode_steps"),
        ({"env_kwargs": {"max_episode_steps": 9}, "max_episode_steps": 8}, "max_episode_steps"),
        ({"step_memory": 10**12}, "4 GiB"),
        ({"scenario": "missing.pkl"}, "missing.pkl"),
        ({"scenario": __file__}, "neither a pickle nor"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make(**options)


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "trap.pkl").write_bytes(pickle.dumps({"grid": Trap()}))
    with pytest.raises(ValueError, match=r"io\.open"):
        make(scenario=tmp_path / "trap.pkl")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("side", "trains", "cities"), [(158, 425, 41), pytest.param(314, 6256, 627, marks=pytest.mark.full)]
)
def test_the_largest_competition_maps_run_to_their_end(side, trains, cities):
    options = {"x_dim": side, "y_dim": side, "n_agents": trains, "n_cities": cities, "max_rail_pairs_in_city": 2}
    envs = envyard.make_parallel_vec("Flatland-v0", 1, **options)
    _, infos = envs.reset(seed=51)
    endings = np.zeros((1, trains), int)
    while not infos["over"][0]:
        _, _, terminated, truncated, infos = envs.step(np.full((1, trains), 2))
        endings += terminated | truncated
    assert (endings == 1).all()


def printed_by(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *arguments], cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_command_line_plays_it():
    settings = ["--set", "n_agents=3", "--set", "rewards=ecml2026"]
    result = json.loads(printed_by("-m", "envyard", "run", "Flatland-v0", "--episodes", "4", "--json", *settings))
    assert (result["backend"], result["episodes"]) == ("native", 4)
    assert result["mean_return"] < -100


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_it_passes_the_conformance_check(observation):
    report = envyard.check("Flatland-v0", observation=observation, n_agents=2)
    assert report.passed, report


def test_the_planner_example_brings_most_trains_home():
    assert int(re.search(r"(\d+)% of all trains arrived", printed_by("examples/flatland_planner.py"))[1]) >= 75


def test_the_example_of_a_custom_observation_steers_trains_home():
    shown = re.search(r"shape \(3, 29\), score (.*)", printed_by("examples/flatland_custom_observation.py"))
    assert float(shown[1]) > 0.9
