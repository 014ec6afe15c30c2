"""`envyard.flatland.RailEnv` beside flatland-rl's, under the same code."""

import copy
import pickle
import random
from fractions import Fraction

import envyard
import numpy as np
import pytest
from doc_samples import for_each_page, python_samples, run_python
from flatland_cases import options_for
from flatland_compare import data_file
from flatland_user_code import Features, WholeEnv, YieldingPolicy, follow_features

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from envyard.flatland import NativeTreeObs, RailEnv
from flatland.envs import observations, predictions, rail_env, rewards
from flatland.envs.line_generators import sparse_line_generator
from flatland.envs.malfunction_generators import MalfunctionParameters, NoMalfunctionGen, ParamMalfunctionGen
from flatland.envs.persistence import RailEnvPersister
from flatland.envs.rail_env_action import RailEnvActions
from flatland.envs.rail_env_policies import ShortestPathPolicy
from flatland.envs.rail_generators import rail_from_grid_transition_map, sparse_rail_generator

FIELDS = {
    "": "handle initial_configuration current_configuration old_configuration target_configuration targets moving "
    "earliest_departure latest_arrival waypoints waypoints_earliest_departure waypoints_latest_arrival "
    "arrival_time state",
    "speed_counter": "speed max_speed distance is_cell_entry",
    "malfunction_handler": "malfunction_down_counter in_malfunction malfunction_counter_complete",
    "state_machine": "state previous_state next_state",
    "action_saver": "saved_action is_action_saved",
}


def readings(env):
    """All that changes in an episode."""

    def of_agent(agent):
        parts = ((part, getattr(agent, part, agent)) for part in FIELDS)
        fields = {(part, name): getattr(holder, name) for part, holder in parts for name in FIELDS[part].split()}
        leaves = [agent.speed_counter.is_cell_exit(speed) for speed in (Fraction(1, 5), Fraction(2))]
        breakdowns = agent.state != 6 and agent.malfunction_handler.num_malfunctions
        return fields, leaves, breakdowns, agent.get_current_delay(env._elapsed_steps, env.distance_map)

    return {
        "agents": list(map(of_agent, env.agents)),
        "steps": (env._elapsed_steps, env._max_episode_steps, env.dones, env.get_info_dict()),
        "positions": env.agent_positions.tolist(),
        "paths": env.distance_map.get_shortest_paths(max_depth=4),
        "conflicts": (env.motion_check.stopped, env.motion_check.deadlocked),
    }


def pair(seed, builder, **options):
    """flatland-rl's env and ours, both reset."""
    theirs = reference.generated(seed, observation="none", **options)
    theirs.obs_builder = builder()
    theirs.obs_builder.reset(theirs)
    theirs._get_observations()
    ours = RailEnv(obs_builder=builder(), record_steps=True, **options)
    ours.reset(random_seed=seed)
    return theirs, ours


def without_tree_options(seed):
    return {name: it for name, it in options_for(seed).items() if name not in ("tree_depth", "observation_radius")}


def assert_same_steps(theirs, ours, policy, limit=10_000, read=readings):
    while not theirs.dones["__all__"] and theirs._elapsed_steps < limit:
        assert read(ours) == read(theirs), theirs._elapsed_steps
        actions = dict(enumerate(policy()))
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))
    assert read(ours) == read(theirs)


@pytest.mark.parametrize("seed", [1, 3, 5, *(pytest.param(it, marks=pytest.mark.full) for it in range(6, 40))])
def test_every_field_follows_the_episode(seed):
    theirs, ours = pair(seed, Features, **without_tree_options(seed))
    policy = (reference.commute if seed % 4 == 1 else reference.wander)(theirs)
    assert_same_steps(theirs, ours, policy, limit=150 if seed < 6 else 10_000)
    assert ours.cur_episode == theirs.cur_episode
    assert ours.malfunction_process_data[1:] == theirs.malfunction_process_data[1:]
    assert ours.resource_map.level_free_positions == set(theirs.resource_map.level_free_positions)


def test_agents_that_are_first_read_late_are_right():
    theirs, ours = pair(5, WholeEnv, malfunction_interval=20)
    for _ in range(60):
        for env in theirs, ours:
            env.step(dict.fromkeys(range(7), RailEnvActions.MOVE_FORWARD))
    assert "agents" not in vars(ours) and "rail" not in vars(ours)
    assert readings(ours) == readings(theirs)


def test_the_rails_and_the_distances_answer_alike():
    theirs, ours = pair(4, WholeEnv, **without_tree_options(4))
    assert isinstance(ours, rail_env.RailEnv) and (ours.height, ours.width) == (theirs.height, theirs.width)
    np.testing.assert_array_equal(ours.distance_map.get(), theirs.distance_map.get(), strict=True)
    assert ours.distance_map.get_shortest_paths() == theirs.distance_map.get_shortest_paths()

    def answers(rail, cell):
        places = [(cell, heading) for heading in range(4)]
        of_places = rail.get_transitions, rail.is_valid_configuration, rail.get_predecessor_configurations
        return (
            [rail.get_full_transitions(*cell), rail.is_dead_end(cell), rail.get_valid_directions_on_grid(*cell)],
            [[ask(place) for ask in of_places] + list(rail.get_successor_configurations(place)) for place in places],
            [rail.get_transition(place, exit) for place in places for exit in range(4)],
            [rail.apply_action_independent(action, place) for place in places for action in RailEnvActions],
        )

    for cell in [(0, 0), *map(tuple, np.argwhere(theirs.rail.grid).tolist())]:
        assert answers(ours.rail, cell) == answers(theirs.rail, cell)


@pytest.mark.parametrize("name", ["ecml2026_level_0_scenario_1.pkl", "benchmark_30x30_10_trains.pkl"])
def test_a_scenario_is_ready_as_after_load_new(name):
    theirs = reference.loaded(data_file(name), observation="none")
    theirs.obs_builder = Features()
    theirs.obs_builder.reset(theirs)
    ours = RailEnv(scenario=data_file(name), obs_builder=Features())
    assert_same_steps(theirs, ours, reference.wander(theirs), limit=5)


class Subclass(observations.TreeObsForRailEnv):
    def get(self, handle=0):
        return super().get(handle).childs["F"], self.predictions.get(handle), list(self.env.dev_obs_dict[handle])


BUILDERS = {
    "tree": lambda: observations.TreeObsForRailEnv(2, predictions.ShortestPathPredictorForRailEnv(10)),
    "subclass": lambda: Subclass(1, predictions.ShortestPathPredictorForRailEnv(5)),
    "global": observations.GlobalObsForRailEnv,
}


@pytest.mark.parametrize("builder", BUILDERS.values(), ids=BUILDERS)
def test_stock_builders_run_unchanged(builder):
    theirs, ours = pair(2, builder, n_agents=3, malfunction_interval=50)
    assert_same_steps(theirs, ours, reference.commute(theirs), limit=50, read=lambda env: dict(env.dev_pred_dict))


def test_native_trees_are_the_stock_builders():
    theirs, ours = pair(2, BUILDERS["tree"], n_agents=3, speed_ratios={1: 0.5, 1 / 3: 0.5})
    ours.obs_builder = NativeTreeObs(2)
    ours.obs_builder.reset(ours)
    while not theirs.dones["__all__"]:
        actions = YieldingPolicy().act_many(range(3), [theirs])
        assert ours.step(actions) == theirs.step(actions)
    assert any(agent.state == 6 for agent in ours.agents)


def test_a_predictor_may_move_trains_and_put_them_back():
    envs = pair(1, WholeEnv)
    for _ in range(40):
        predicted = []
        for env in envs:
            env.step(dict.fromkeys(range(7), 2))
            predictor = predictions.DummyPredictorForRailEnv(3)
            predictor.reset(env)
            predicted.append(predictor.get())
        np.testing.assert_equal(*predicted)
    assert predicted[0]


@pytest.mark.parametrize("policy", [YieldingPolicy, ShortestPathPolicy])
def test_policies_play_the_same_episode(policy):
    def play(env):
        player, steps, handles = policy(), [], env.get_agent_handles()
        while not env.dones["__all__"]:
            _, earned, dones, infos = env.step(player.act_many(handles, [env] * len(handles)))
            steps.append((earned, dict(dones), infos))
        return steps

    theirs, ours = map(play, pair(3, WholeEnv, n_agents=4))
    assert ours == theirs and 6 in ours[-1][2]["state"].values()


def test_a_builder_for_flatland_4_2_finds_its_names():
    class Older:
        def set_env(self, env):
            self.world = env

        def reset(self):
            self.starts = [(agent.initial_position, agent.initial_direction) for agent in self.world.agents]

        def get(self, handle):
            agent = self.world.agents[handle]
            return self.starts[handle], agent.position, agent.direction, agent.old_position, agent.target

    theirs, ours = reference.generated(1, observation="none"), RailEnv(obs_builder=Older())
    ours.reset(random_seed=1)
    for _ in range(50):
        theirs.step(dict.fromkeys(range(7), 2))
        for agent, seen in zip(theirs.agents, ours.step(dict.fromkeys(range(7), "MOVE_FORWARD"))[0].values()):
            now, old = (it or (None, None) for it in (agent.current_configuration, agent.old_configuration))
            assert seen == (agent.initial_configuration, *now, old[0], min(agent.targets)[0])


def test_the_references_constructor_gives_its_episode():
    def arguments():
        return {
            "rail_generator": sparse_rail_generator(max_num_cities=3, grid_mode=True),
            "line_generator": sparse_line_generator({Fraction(3, 10): 0.5, 1.0: 0.5}),
            "malfunction_generator": ParamMalfunctionGen(MalfunctionParameters(1 / 30, 2, 5)),
            "rewards": rewards.ECML2026Rewards(),
            "acceleration_delta": Fraction(3, 20),
            "number_of_agents": 3,
            "obs_builder_object": Features(),
        }

    for given in dict, arguments:
        with reference.quiet_scalar_sort():
            theirs, ours = (kind(35, 30, random_seed=7, **given()) for kind in (rail_env.RailEnv, RailEnv))
            np.testing.assert_equal(ours.reset(), theirs.reset())
        assert_same_steps(theirs, ours, reference.wander(theirs), limit=60 if given is arguments else 3)
    assert ours.acceleration_delta == Fraction(3, 20) and ours.rewards.collision_factor == 250


def test_a_seed_also_seeds_pythons_generator():
    RailEnv().reset(random_seed=5)
    assert random.random() == random.Random(5).random()


def test_writes_take_effect_as_in_the_reference():
    theirs, ours = pair(2, Features, malfunction_interval=20)
    for env in theirs, ours:
        env.rewards.cancellation_factor = 3
        env._max_episode_steps = 50
        env.braking_delta = Fraction(-1, 4)
        env.agents[0].note = env.note = "mine"
    generators, policy = [theirs.np_random, ours.np_random], reference.wander(theirs)

    def drawing_policy():
        assert generators[0].normal() == generators[1].normal()
        return policy()

    assert_same_steps(theirs, ours, drawing_policy)
    assert ours._elapsed_steps == 50 and ours.agents[0].note == ours.note == "mine"


@pytest.mark.parametrize(
    "write",
    [
        "env.agents[0].earliest_departure = 0",
        "env.agents[0].position = (1, 1)",
        "env.agents[0].state = 3",
        "env.agents[0].malfunction_handler.malfunction_down_counter = 5",
        "env.agents[0].speed_counter._speed = 0",
        "env.agents[0].waypoints.pop()",
        "env.agents[0].current_configuration = ((1, 1), 0); env.step({})",
        "env.add_agent(env.agents[0])",
        "env.reset_agents()",
        "env.agents = []",
        "env.rail.grid[0, 0] = 1",
        "env.rail.set_transitions((0, 0), 1)",
        "env.distance_map.get()[0] = 0",
        "env.distance_map.set(None)",
        "env.resource_map.level_free_positions = set()",
        "env.malfunction_generator = None",
        "env._elapsed_steps = 5",
    ],
)
def test_other_writes_raise(write):
    env = RailEnv()
    env.reset(random_seed=1)
    with pytest.raises((AttributeError, ValueError), match=r"cannot be|read-only"):
        exec(write)


def test_held_objects_follow_a_reset_that_keeps_the_schedule():
    env = RailEnv(obs_builder=WholeEnv())
    assert env.agents == [] and env.rail is None
    env.reset(random_seed=1)
    agent, distances, first = env.agents[0], env.distance_map, env.distance_map.get()
    while agent.position is None:
        env.step({0: 2})
    env.reset(False, False)
    assert agent is env.agents[0] and agent.position is None and agent.state == 0
    env.reset(random_seed=2)
    assert not np.array_equal(distances.get(), first)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_its_own_way_with_the_same_future(clone):
    env = RailEnv(obs_builder=Features(), malfunction_interval=30)
    seen = env.reset(random_seed=1)[0]
    for _ in range(40):
        seen = env.step(follow_features(seen))[0]
    other = clone(env)
    futures = [[copy.deepcopy(it.step(follow_features(seen))) for _ in range(20)] for it in (other, env)]
    np.testing.assert_equal(*futures)
    assert readings(other) == readings(env) and other.obs_builder.env is other


def test_the_references_persister_saves_our_env(tmp_path):
    theirs, ours = pair(1, Features, malfunction_interval=30)
    assert_same_steps(theirs, ours, reference.wander(theirs), limit=40, read=lambda env: None)
    for name, env in {"theirs": theirs, "ours": ours}.items():
        RailEnvPersister.save(env, tmp_path / f"{name}.pkl")
    loaded = [reference.loaded(tmp_path / f"{name}.pkl", observation="none") for name in ("theirs", "ours")]
    assert_same_steps(*loaded, reference.wander(theirs), limit=80)


@for_each_page(lambda page: python_samples(page, "flatland"))
def test_the_pages_samples_run(page, tmp_path):
    run_python(page, tmp_path, "flatland")


def first_steps(env, action=2):
    return [env.reset(seed=1), *(env.step(dict.fromkeys(env.agents, action)) for _ in range(60))]


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"rewards": rewards.ECML2026Rewards()}, {"rewards": "ecml2026"}),
        ({"rewards": rewards.DefaultRewards(collision_factor=2)}, {"rewards": {"collision_factor": 2}}),
        ({"speed_ratios": {Fraction(3, 20): Fraction(1)}}, {"speed_ratios": {"3/20": 1}}),
        ({"malfunction_generator": NoMalfunctionGen()}, {"malfunction_interval": None}),
        ({"observation": BUILDERS["tree"]()}, {"observation": "tree"}),
        ({"obs_builder": observations.GlobalObsForRailEnv()}, {"observation": "global"}),
        (
            {"env_kwargs": {"obs_builder": reference.flatten.FlattenedNormalizedTreeObsForRailEnv(5, max_depth=1)}},
            {"tree_depth": 1, "observation_radius": 5},
        ),
    ],
)
def test_stock_values_stay_native(given, plain):
    env = envyard.make_parallel("Flatland-v0", max_episode_steps=60, **given)
    expected = first_steps(envyard.make_parallel("Flatland-v0", max_episode_steps=60, **plain))
    assert isinstance(env, envyard.ParallelEnv) and env.backend == "native"
    assert pickle.dumps(first_steps(env, RailEnvActions.MOVE_FORWARD)) == pickle.dumps(expected)


def test_a_batch_takes_stock_values():
    envs = envyard.make_parallel_vec("Flatland-v0", 2, obs_builder=BUILDERS["tree"](), n_agents=2)
    plain = envyard.make_parallel_vec("Flatland-v0", 2, observation="tree", n_agents=2, braking_delta="-3/20")
    envs.set_attr("braking_delta", Fraction(-3, 20))
    envs.envs[1].rewards = rewards.ECML2026Rewards()
    assert [each["collision_factor"] for each in envs.get_attr("rewards")] == [0, 250] and envs.backend == "native"
    envs.reset(seed=0), plain.reset(seed=0)
    for actions in np.random.default_rng(0).choice([2, 2, 4], (80, 2, 2)).tolist():
        named = [list(map(RailEnvActions, row)) for row in actions]
        np.testing.assert_array_equal(envs.step(named)[0], plain.step(actions)[0])


def test_make_parallel_gives_the_stock_trees_as_nodes():
    theirs = pair(1, BUILDERS["tree"])[0]
    env = envyard.make_parallel("Flatland-v0", obs_builder=BUILDERS["tree"]())
    assert env.reset(seed=1)[0] == theirs._get_observations()


def test_a_batch_gives_a_subclass_of_the_tree_as_rows():
    class Trees(observations.TreeObsForRailEnv):
        pass

    envs = envyard.make_parallel_vec("Flatland-v0", 2, obs_builder=Trees(2), workers=0)
    native = envyard.make_parallel_vec("Flatland-v0", 2, observation="tree")
    np.testing.assert_array_equal(envs.reset(seed=0)[0], native.reset(seed=0)[0], strict=True)


class Shaped(rewards.DefaultRewards):
    pass


@pytest.mark.parametrize(
    "given",
    [
        {"rewards": Shaped()},
        {"rewards": rewards.PunctualityRewards()},
        {"observation": Features()},
        {"rail_generator": rail_from_grid_transition_map(None)},
        {"effects_generator": object()},
        {"n_cities": object()},
    ],
)
def test_other_objects_are_refused_by_name(given):
    with pytest.raises(TypeError, match=f"`{next(iter(given))}`: Flatland-v0 runs in Rust"):
        envyard.make_parallel("Flatland-v0", **given)
