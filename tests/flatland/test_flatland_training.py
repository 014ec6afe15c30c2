"""New lines on fixed rails, and the signals for reward shaping, against flatland-rl."""

import re
import subprocess
import sys
from collections import deque
from pathlib import Path

import envyard
import numpy as np
import pytest
from flatland_cases import options_for
from flatland_compare import assert_envs_replay

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from flatland.envs.line_generators import sparse_line_generator
from flatland.envs.persistence import RailEnvPersister
from flatland.envs.rewards import BaseECML2026Rewards
from flatland.envs.timetable_generators import timetable_generator

BLIND = {"observation": "none"}


def blind_options_for(seed):
    return {
        name: it for name, it in options_for(seed).items() if name not in ("tree_depth", "observation_radius")
    } | BLIND


def with_its_rails(seed):
    """An env of the reference, and what its rail generator returned."""
    env = reference.generated(seed, **blind_options_for(seed))
    env._seed(seed)
    with reference.quiet_scalar_sort():
        return env, env._call_rail_generator({})


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
def test_a_generated_map_has_the_stations_of_the_reference_and_keeps_them_for_any_number_of_trains(seed):
    theirs, rails = with_its_rails(seed)
    ours = envyard.make_parallel("Flatland-v0", **blind_options_for(seed), max_agents=12)
    ours.reset(seed=seed)
    assert ours.stations == rails[0]["agents_hints"]
    theirs._call_rail_generator = lambda _: rails
    for trains in (12, 1):
        theirs.number_of_agents = ours.number_of_agents = trains
        theirs.reset(random_seed=trains)
        ours.reset(trains, {"regenerate_rail": False})
        records = reference.record(theirs, None, limit=0)
        assert_envs_replay({"none": ours}, records, lambda env, it=trains: env.reset(it, {"regenerate_rail": False}))


@pytest.mark.parametrize("seed", [1, 3, 4, 5, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(10, 40))])
def test_a_file_with_stations_gets_the_lines_and_the_timetable_of_the_reference(seed, tmp_path):
    env, rails = with_its_rails(seed)
    RailEnvPersister.save(env, path := tmp_path / "map.pkl")
    options = {"line_length": 2 + seed % 2, "speed_ratios": {1.0: 0.5, 0.5: 0.5} if seed % 3 else None}
    stations = {**rails[0]["agents_hints"], "names": ["of", "no", "use"]}
    ours = envyard.make_parallel("Flatland-v0", scenario=path, stations=stations, n_agents=(2, 9), **options, **BLIND)
    for episode in (seed, 77):
        ours.reset(seed=episode)
        theirs = reference.loaded(path, **BLIND)
        theirs._call_rail_generator, theirs.timetable_generator = lambda _: rails, timetable_generator
        theirs.line_generator = sparse_line_generator(options["speed_ratios"], line_length=options["line_length"])
        theirs.number_of_agents = len(ours.agents)
        try:
            with reference.quiet_scalar_sort():
                theirs.reset(random_seed=episode)
        except IndexError:
            pytest.skip("the reference fails where a line is cut shorter than the first")
        records = reference.record(theirs, reference.wander(theirs), limit=60)
        assert_envs_replay({"none": ours}, records, lambda env, it=episode: env.reset(seed=it))


def moves_to(rail, place, waypoints):
    goals, seen, queue = {(it.position, it.direction) for it in waypoints}, {place}, deque([(place, 0)])
    while queue:
        place, moves = queue.popleft()
        if place in goals:
            return moves
        unseen = set(rail.get_successor_configurations(place)) - seen
        queue.extend((after, moves + 1) for after in unseen)
        seen |= unseen
    return np.inf


def commute_but_one(env):
    """One train never departs."""
    commute = reference.commute(env)
    return lambda: [0, *commute()[1:]]


def test_each_penalty_the_stops_served_and_the_way_to_the_next(tmp_path):
    paid, most_served = set(), 0
    for seed, trains, policy in [(9, 3, reference.commute), (25, 2, reference.commute), (5, 3, commute_but_one)]:
        env = reference.generated(seed, **blind_options_for(seed) | {"n_agents": trains})
        # A generated timetable hardly lets a train leave early.
        env.agents[-1].waypoints_earliest_departure[1] += 300
        RailEnvPersister.save(env, path := tmp_path / f"{seed}.pkl")
        theirs, extra = reference.loaded(path, **BLIND), ["penalties", "stops_served", "next_stop_distance"]
        theirs.rewards, act = BaseECML2026Rewards(), policy(theirs)
        ours = envyard.make_parallel("Flatland-v0", scenario=path, rewards="ecml2026", extra_infos=extra, **BLIND)
        ours.reset()
        while ours.agents:
            actions = dict(enumerate(act()))
            terms, infos = theirs.step(actions)[1], ours.step(actions)[4]
            for handle, info in infos.items():
                assert {name: info.get(name.lower(), 0) for name in terms[handle]} == terms[handle]
                paid |= {name for name, term in terms[handle].items() if term}
                agent, states = theirs.agents[handle], theirs.rewards.states[handle]
                halted = {place for place in states if reference.STOPPED in states[place]}
                served = [any((it.position, it.direction) in halted for it in stop) for stop in agent.waypoints[1:-1]]
                assert info["stops_served"] == sum(served)
                most_served = max(most_served, sum(served))
                if agent.state == reference.DONE:
                    assert info["next_stop_distance"] == 0
                elif ours.elapsed_steps % 16 == 0:
                    place = agent.current_configuration or agent.initial_configuration
                    ahead = agent.waypoints[max(np.flatnonzero(served), default=-1) + 2 :]
                    ways = (moves_to(theirs.rail, place, stop) for stop in ahead)
                    assert info["next_stop_distance"] == next(filter(np.isfinite, ways), np.inf)
    assert len(paid) == 7 and most_served > 0


def test_a_builder_follows_a_curriculum():
    options = {"n_agents": 2, "max_agents": 5, "skip_to_choice": True}
    built = envyard.make_parallel("Flatland-v0", obs_builder=reference.Global(), **options)
    native = envyard.make_parallel("Flatland-v0", observation="global", **options)
    for stage in [{}, {"n_agents": (3, 5)}, {"n_agents": 1}]:
        built.episode_arguments = native.episode_arguments = stage
        theirs, ours = built.reset(seed=1)[0], native.reset(seed=1)[0]
        for _ in range(10):
            np.testing.assert_equal({handle: it["global"] for handle, it in theirs.items()}, ours)
            theirs, ours = (env.step(dict.fromkeys(env.agents, 2))[0] for env in (built, native))
            assert built.rail_env._elapsed_steps == native.elapsed_steps
            if not native.agents:
                break


@pytest.mark.full
@pytest.mark.timeout(600)
def test_the_curriculum_example_beats_shortest_paths_and_flatland_replays_its_episode(tmp_path):
    from flatland.evaluators.trajectory_evaluator import TrajectoryEvaluator
    from flatland.trajectories.trajectories import Trajectory

    example = Path(__file__).parents[2] / "examples" / "flatland_curriculum.py"
    printed = subprocess.run(
        [sys.executable, example, "0", tmp_path], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    (baseline, home), (learnt, more_home) = re.findall(r": score (.*), (\d+)% arrived", printed)
    assert float(learnt) > float(baseline) + 0.02 and int(more_home) > int(home) + 10
    trajectory = Trajectory.load_existing(tmp_path / "trajectory", "episode")
    TrajectoryEvaluator(trajectory).evaluate()
    score = trajectory.trains_arrived_lookup()["normalized_reward"]
    assert score == pytest.approx(float(re.search(r"with the score (\S+)", printed)[1]))
