"""Scenarios and trajectories that we save, in flatland-rl's hands, and files as its evaluators play them."""

import pickle

import envyard
import numpy as np
import pytest
from flatland_cases import SHAPES, options_for
from flatland_compare import assert_envs_replay, data_file

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from flatland.core.effects_generator import make_multi_effects_generator
from flatland.envs import malfunction_effects_generators as effects
from flatland.envs.persistence import RailEnvPersister
from flatland.envs.rewards import ECML2026Rewards
from flatland.evaluators.trajectory_evaluator import TrajectoryEvaluator
from flatland.trajectories.trajectories import Trajectory

ECML = "ecml2026_level_0_scenario_1.pkl"
WORLDS = {
    "stops": options_for(9) | {"speed_ratios": {1.0: 0.5, 0.3: 0.5}, "malfunction_interval": 40},
    "complex": {"rail_generator": "complex", "n_agents": 4, "nr_extra": 10, "malfunction_interval": 40},
    "random": {"rail_generator": "random", "n_agents": 4, "x_dim": 12, "y_dim": 10},
}


def make(**options):
    return envyard.make_parallel("Flatland-v0", **options | {"observation": "none"})


def play(env, steps=10_000):
    """Shortest paths, with a few other actions."""
    rng = np.random.default_rng(0)
    while env.agents and env.elapsed_steps < steps:
        best = 1 + env.action_distances[:, 1:4].argmin(axis=1)
        env.step(dict(enumerate(np.where(rng.random(len(best)) < 0.1, rng.integers(5, size=len(best)), best))))


def assert_plays_as(env, theirs, start, steps):
    records = reference.record(theirs, reference.wander(theirs), theirs._elapsed_steps + steps)
    return assert_envs_replay({"none": env}, records, start)


def assert_file_goes_on_as(env, path, steps=60):
    """In flatland-rl, and in an env of ours that loads it."""
    env.save_scenario(path)
    snapshot = env.snapshot()

    def as_it_stands(env):
        observations, infos = env.restore(snapshot)
        return {handle: observations[handle] for handle in env.agents}, {handle: infos[handle] for handle in env.agents}

    assert_plays_as(env, reference.loaded(path, observation="none"), as_it_stands, steps)
    assert_plays_as(make(scenario=path), reference.loaded(path, observation="none"), lambda env: env.reset(), steps)


@pytest.mark.parametrize("steps", [0, 30])
@pytest.mark.parametrize("options", WORLDS.values(), ids=WORLDS)
def test_a_saved_world_goes_on_as_it_would_have(options, steps, tmp_path):
    env = make(**options)
    env.reset(seed=3)
    play(env, steps)
    assert_file_goes_on_as(env, tmp_path / "world.pkl")


def file_with_effects(path):
    """With conditional malfunctions, level-free crossings and a table of random numbers that is in use."""
    theirs = reference.generated(4, observation="none", **SHAPES[4], malfunction_interval=30)
    theirs.malfunction_generator.generate(theirs.np_random)
    on_map = effects.ConditionalMalfunctionEffectsGenerator(0.2, 1, 3, 5, 4, effects.on_map_state_condition)
    at_stops = effects.IntermediateStopMalfunctionEffectsGenerator(0.5, 2, 4)
    theirs.effects_generator = make_multi_effects_generator(on_map, at_stops, theirs.effects_generator)
    assert theirs.resource_map.level_free_positions
    RailEnvPersister.save(theirs, path)
    return path


def file_with_a_spelt_out_table(path):
    saved = pickle.loads(file_with_effects(path).read_bytes())
    del saved["effects_generator"], saved["malfunction_cached_random_state"]
    path.write_bytes(pickle.dumps(saved | {"malfunction_cached_rand": np.random.RandomState(0).rand(10**6)}))
    return path


@pytest.mark.parametrize("write", [file_with_effects, file_with_a_spelt_out_table])
def test_a_files_malfunctions_are_saved_again(write, tmp_path):
    env = make(scenario=write(tmp_path / "first.pkl"))
    env.reset()
    assert_file_goes_on_as(env, tmp_path / "second.pkl")


def test_an_episode_that_is_over_is_saved_from_its_start(tmp_path):
    env = make()
    env.reset(seed=1)
    env.save_scenario(tmp_path / "start.pkl")
    play(env)
    env.call("save_scenario", path=tmp_path / "end.pkl")
    assert (tmp_path / "start.pkl").read_bytes() == (tmp_path / "end.pkl").read_bytes()
    with pytest.raises(ValueError, match=r"ends in \.pkl"):
        env.save_scenario(tmp_path / "world.mpk")


def replayed_score(folder, ep_id="episode", **arguments):
    """flatland-rl checks every position, reward and info on the way."""
    trajectory = Trajectory.load_existing(folder, ep_id)
    evaluator = TrajectoryEvaluator(trajectory)
    theirs = evaluator.evaluate(ignoring_action_required=False, tqdm_kwargs={"disable": True}, **arguments)
    rows = trajectory.trains_rewards_dones_infos.query("episode_id == @ep_id")
    limits = {"num_agents": len(theirs.agents), "max_episode_steps": theirs._max_episode_steps}
    score = theirs.rewards.normalize(*rows["reward"], **limits)
    assert not theirs.dones["__all__"] or trajectory.trains_arrived_lookup()["normalized_reward"] == pytest.approx(
        score
    )
    return pytest.approx(score, abs=1e-12)


@pytest.mark.parametrize("options", WORLDS.values(), ids=WORLDS)
def test_flatland_replays_a_trajectory_to_the_same_score(options, tmp_path):
    env = make(**options | {"rewards": ECML2026Rewards()})
    env.reset(seed=2)
    play(env, 20)
    env.save_trajectory(tmp_path, "begun")
    assert env.score == replayed_score(tmp_path, "begun", rewards=ECML2026Rewards(), end_step=20)
    env = pickle.loads(pickle.dumps(env))
    env._max_episode_steps = 120
    play(env)
    env.save_trajectory(tmp_path)
    assert env.score == replayed_score(tmp_path, rewards=ECML2026Rewards())


def test_a_batch_saves_an_episode_that_an_autoreset_started(tmp_path):
    envs = envyard.make_parallel_vec("Flatland-v0", 2, n_agents=2, max_episode_steps=40)
    envs.reset(seed=0)
    for _ in range(81):
        infos = envs.step(np.full((2, 2), 2))[4]
    envs.envs[1].save_trajectory(tmp_path, ep_id="second")
    assert infos["score"][1] == replayed_score(tmp_path, "second")


def test_a_trajectory_has_the_steps_that_were_skipped(tmp_path):
    env = make(n_agents=3, max_agents=5, skip_to_choice=True, speed_ratios={})
    env.reset(seed=1)
    play(env)
    env.save_trajectory(tmp_path)
    assert env.score == replayed_score(tmp_path)


def test_what_could_not_be_replayed_is_refused(tmp_path):
    env = make(braking_delta=-0.1)
    env.reset(seed=1)
    with pytest.raises(ValueError, match="braking_delta=-1"):
        env.save_trajectory(tmp_path)
    play(env, 100)
    env.braking_delta = -1
    with pytest.raises(RuntimeError, match="changed while it ran"):
        env.save_trajectory(tmp_path)
    env.reset()
    for ep_id in ["7", "NA", "a\tb", "../up", "-A1", ""]:
        with pytest.raises(ValueError, match="ep_id must be"):
            env.save_trajectory(tmp_path, ep_id)
    assert not list(tmp_path.iterdir())
    env.save_trajectory(tmp_path)
    with pytest.raises(ValueError, match="already"):
        env.save_trajectory(tmp_path)


def file_that_a_reset_changes(path):
    """Saved after some steps, with one heading at a target, and with times that contradict their lists."""
    theirs = reference.loaded(file_with_effects(path), observation="none")
    for _ in range(10):
        theirs.step({})
    for agent in theirs.agents:
        agent.waypoints[-1], agent.earliest_departure, agent.latest_arrival = agent.waypoints[-1][:1], 3, 5
    RailEnvPersister.save(theirs, path)
    return path


@pytest.mark.parametrize("evaluator", ["online", "offline"])
@pytest.mark.parametrize(
    "write",
    [
        file_that_a_reset_changes,
        file_with_a_spelt_out_table,
        pytest.param(lambda _: data_file(ECML), marks=pytest.mark.full),
    ],
)
def test_a_file_is_played_as_the_evaluator_plays_it(write, evaluator, tmp_path):
    path = write(tmp_path / "scenario.pkl")
    theirs = reference.loaded(path, observation="none")
    theirs.reset(regenerate_rail=True, regenerate_schedule=True, random_seed=1001)
    if evaluator == "offline":
        theirs = Trajectory.create_empty(tmp_path / "run", theirs).load_env(obs_builder=reference.Nothing())
    env = make(scenario=path, evaluator=evaluator)
    assert_plays_as(env, theirs, lambda env: env.reset(seed=1001), 100)
    assert len(env.level_free) == 0


def test_the_online_score_does_not_limit_a_trains_loss(tmp_path):
    path, scores = file_with_effects(tmp_path / "scenario.pkl"), {}
    for evaluator in "online", "offline":
        env, total = make(scenario=path, evaluator=evaluator, max_episode_steps=5), 0
        env.reset(seed=1001)
        while env.agents:
            total += sum(env.step({})[1].values())
        scores[evaluator] = env.score
    assert scores == {"online": pytest.approx(1 + total / (5 * len(env.possible_agents))), "offline": 0}
    with pytest.raises(ValueError, match="needs a `scenario`"):
        make(evaluator="online")
