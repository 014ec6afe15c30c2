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


MOVING = 3


@pytest.mark.parametrize("seed", [1, 3, 5, 9])
def test_moves_for_planners(seed):
    """Seed 3 brakes gradually, and seed 5 has many breakdowns."""
    options = options_for(seed)
    theirs, ours = reference.generated(seed, **options), envyard.make_parallel("Flatland-v0", **options)
    ours.reset(seed=seed)
    policy, distances = reference.wander(theirs), theirs.distance_map.get()

    def place_of(agent):
        cell, heading = agent.current_configuration or agent.target_configuration or agent.initial_configuration
        return (*cell, heading)

    stays = 0
    while ours.agents:
        valid, places, remaining, trains = ours.valid_actions, ours.next_places, ours.action_distances, ours.trains
        actions, ahead = dict(enumerate(policy())), {}
        for handle in ours.agents:
            agent = theirs.agents[handle]
            assert trains["progress"][handle] == float(agent.speed_counter.distance)
            *cell, heading = place_of(agent)
            assert trains["place"][handle].tolist() == [*cell, heading]
            for action in range(5):
                move = theirs.rail.apply_action_independent(reference.RailEnvActions(action), (tuple(cell), heading))
                place = tuple(places[handle, action])
                assert valid[handle, action] == bool(move)
                assert place in ([(*move[0][0], move[0][1]), (*cell, heading)] if move else [(-1, -1, -1)])
                has_yet_to_depart = agent.state.is_off_map_state() and action in (0, 4)
                assert remaining[handle, action] == (distances[handle][place] + has_yet_to_depart if move else np.inf)
            if valid[handle, actions[handle]]:
                ahead[handle] = tuple(places[handle, actions[handle]]), place_of(agent)
        theirs.step(actions)
        ours.step(actions)
        for handle, (promised, before) in ahead.items():
            agent = theirs.agents[handle]
            if place_of(agent) != before or promised == before:
                assert place_of(agent) == promised
                stays += promised == before
            # Otherwise it is on its way there, or has been held up while it was told to drive.
            elif agent.state != MOVING:
                was_driven = trains["state"][handle] == MOVING or actions[handle] in (1, 2, 3)
                assert was_driven and trains["state"][handle] >= MOVING and not trains["malfunction"][handle]
                assert actions[handle] != 4 or "braking_delta" in options
            else:
                assert trains["state"][handle] >= MOVING and actions[handle] != 4
            # A train that goes on rolling was never promised to stay, unless it is braking.
            if agent.state == MOVING and trains["state"][handle] >= MOVING and actions[handle] != 4:
                assert promised != before
    assert stays > 100
