"""Whole episodes on generated maps, against a freshly built flatland-rl env."""

import random

import envyard
import numpy as np
import pytest
from flatland_cases import options_for
from flatland_compare import DONE, assert_same_episode, assert_same_scene, cached

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference


def seeds(short, total):
    return [pytest.param(seed, marks=[] if seed < short else pytest.mark.full) for seed in range(total)]


def play(seed, policy, limit=None, **options):
    env = reference.generated(seed, **options)
    return reference.record(env, getattr(reference, policy)(env, seed), limit)


@pytest.mark.parametrize("policy", ["wander", "commute"])
@pytest.mark.parametrize("seed", seeds(10, 210))
def test_episode(seed, policy):
    options = options_for(seed)
    assert_same_episode(cached(f"{seed}-{policy}", lambda: play(seed, policy, **options)), seed, **options)


def test_an_episode_ends_when_all_trains_have_arrived():
    last = assert_same_episode(play(7, "commute", **options_for(7)), 7, **options_for(7))
    assert set(last["states"]) == {DONE}


def test_defaults_and_a_seed_above_64_bits():
    assert_same_episode(play(2**70 + 5, "wander", limit=60), 2**70 + 5)


@pytest.mark.parametrize("seed", seeds(2, 40))
def test_global_observation(seed):
    options = {"n_agents": 6, "x_dim": 26, "y_dim": 30, "n_cities": 5, "max_rail_pairs_in_city": 1}
    options |= {"p_level_free": 1, "malfunction_interval": 100, "observation": "global"}
    assert_same_episode(play(seed, "commute", **options), seed, kinds=["global"], **options)


@pytest.mark.parametrize("seed", seeds(2, 40))
def test_predicted_conflicts_are_those_of_the_mended_reference(seed):
    options = {**options_for(seed), "predict_conflicts": True, "predictor_depth": [30, 7, 70, 1][seed % 4]}
    with reference.working_conflicts():
        records = list(play(seed, ["wander", "commute"][seed % 2], limit=250, **options))
    assert_same_episode(records, seed, **options)
    trees = [seen["tree"] for record in records[1:] for seen in record["observations"].values()]
    assert seed > 1 or any(np.isfinite(tree[1:, 3]).any() for tree in trees)


@pytest.mark.parametrize("seed", seeds(6, 160))
def test_map_of_any_shape(seed):
    draw = random.Random(seed)
    pairs = draw.choice([1, 1, 2, 2, 3, 4, 6, 8])
    options = {
        "n_agents": draw.randint(1, 5),
        "x_dim": draw.randint(4 * pairs + 14, 100),
        "y_dim": draw.randint(2 * pairs + 8, 100),
        "n_cities": draw.choice([2, 3, 7, 18, 30, 70]),
        "max_rail_pairs_in_city": pairs,
        "max_rails_between_cities": draw.choice([1, 2, 2, 3, 5]),
        "grid_mode": draw.random() < 0.4,
        "p_level_free": draw.choice([0, 0.33, 1]),
    }
    assert_same_episode(play(seed, "wander", limit=1, **options), seed, kinds=["tree"], **options)


def test_an_unseeded_reset_draws_the_map_that_the_reference_draws_next():
    theirs, ours = reference.generated(3), envyard.make_parallel("Flatland-v0")
    ours.reset(seed=3)
    for _ in range(100):
        theirs.step({})
        ours.step({})
    with reference.quiet_scalar_sort():
        theirs.reset()
    ours.reset()
    assert_same_scene(ours, reference.scene_of(theirs))


def test_moves_for_planners():
    theirs, ours = reference.generated(9, **options_for(9)), envyard.make_parallel("Flatland-v0", **options_for(9))
    ours.reset(seed=9)
    policy, distances = reference.wander(theirs), theirs.distance_map.get()
    while ours.agents:
        valid, places, remaining, trains = ours.valid_actions, ours.next_places, ours.action_distances, ours.trains
        for handle in ours.agents:
            agent = theirs.agents[handle]
            assert trains["progress"][handle] == float(agent.speed_counter.distance)
            place = agent.current_configuration or agent.initial_configuration
            assert trains["place"][handle].tolist() == [*place[0], place[1]]
            for action in range(5):
                move = theirs.rail.apply_action_independent(reference.RailEnvActions(action), place)
                expected = (*move[0][0], move[0][1]) if move else (-1, -1, -1)
                assert valid[handle, action] == bool(move)
                assert tuple(places[handle, action]) == expected
                assert remaining[handle, action] == (distances[handle][expected] if move else np.inf)
        actions = dict(enumerate(policy()))
        theirs.step(actions)
        ours.step(actions)
