"""The step limit, the options of a reset and writes to attributes, against flatland-rl."""

import copy
from fractions import Fraction

import envyard
import numpy as np
import pytest
from flatland_cases import options_for
from flatland_compare import assert_envs_replay, assert_same_episode

pytest.importorskip("flatland.envs", reason="scripts/test runs these in .venvs/flatland, which has flatland-rl")
import flatland_reference as reference
from flatland.envs.persistence import RailEnvPersister

BLIND = {"observation": "none"}


def make(**options):
    return envyard.make_parallel("Flatland-v0", **{**BLIND, **options})


def write(env, name, value):
    env._pool.set_attr(0, name, value)


def idle(env):
    return lambda: [0] * len(env.agents)


@pytest.mark.parametrize("policy", [idle, reference.wander])
@pytest.mark.parametrize("limit", [1, 50, 500])
def test_max_episode_steps_is_the_limit_of_the_scene(limit, policy):
    options = {**BLIND, "rewards": "ecml2026"}
    theirs = reference.generated(1, **options)
    assert 50 < theirs._max_episode_steps < 500
    theirs._max_episode_steps = limit
    assert_same_episode(reference.record(theirs, policy(theirs)), 1, ["none"], max_episode_steps=limit, **options)
    assert theirs._elapsed_steps == limit


@pytest.mark.parametrize("limit", [10, 60])
def test_the_limit_of_a_file_saved_during_an_episode_counts_from_its_start(limit, tmp_path):
    env = reference.generated(1, **BLIND)
    list(reference.record(env, reference.wander(env), limit=30))
    RailEnvPersister.save(env, path := tmp_path / "scenario.pkl")
    theirs = reference.loaded(path, **BLIND)
    theirs._max_episode_steps = limit
    records = reference.record(theirs, reference.wander(theirs))
    assert_same_episode(records, None, ["none"], scenario=path, max_episode_steps=limit)
    assert theirs._elapsed_steps == max(limit, 31)


def test_every_episode_of_a_batch_has_its_limit_and_none_is_truncated():
    limits = [{"max_episode_steps": 4}, {"max_episode_steps": 9}]
    for options, expected in [({"max_episode_steps": 4}, [4, 4]), ({"env_kwargs": limits}, [4, 9])]:
        envs = envyard.make_parallel_vec("Flatland-v0", 2, autoreset_mode="SameStep", **options)
        envs.reset(seed=0)
        for step in range(1, 20):
            _, _, terminated, truncated, _ = envs.step(np.zeros((2, 7), int))
            assert terminated.tolist() == [[step % limit == 0] * 7 for limit in expected]
            assert not truncated.any()


def test_a_limit_of_minus_one_leaves_the_scene_its_own():
    env = make(max_episode_steps=-1)
    env.reset(seed=1)
    assert env.max_steps == reference.generated(1, **BLIND)._max_episode_steps


@pytest.mark.parametrize("no", [False, None, 0])
@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_a_reset_that_regenerates_nothing_is_the_post_seed_of_the_reference(seed, no):
    options = {**options_for(seed), **BLIND}
    theirs, ours = reference.generated(seed, post_seed=77, **options), make(**options)
    ours.reset(seed=seed)
    for _ in range(60):
        ours.step(dict.fromkeys(ours.agents, 2))
    kept = {"regenerate_rail": no, "regenerate_schedule": no}
    records = reference.record(theirs, reference.wander(theirs), limit=120)
    assert_envs_replay({"none": ours}, records, lambda env: env.reset(seed=77, options=kept))


@pytest.mark.parametrize("next_seed", [None, 77])
@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_a_reset_that_keeps_the_rails_draws_the_lines_of_the_reference(seed, next_seed):
    options = {**options_for(seed), **BLIND}
    theirs, ours = reference.generated(seed, **options), make(**options)
    ours.reset(seed=seed)
    # The reference forgets its cities and fails here, so it gets its own rail generator's result again.
    theirs._seed(seed)
    with reference.quiet_scalar_sort():
        rails = theirs._call_rail_generator({})
    theirs._call_rail_generator = lambda _: rails
    theirs.reset()
    theirs.reset(random_seed=next_seed)
    ours.reset(next_seed, {"regenerate_rail": False})
    ours = copy.deepcopy(ours)
    theirs.reset(random_seed=next_seed)
    records = reference.record(theirs, reference.wander(theirs), limit=120)
    assert_envs_replay({"none": ours}, records, lambda env: env.reset(next_seed, {"regenerate_rail": False}))


@pytest.mark.parametrize("generator", ["complex", "random"])
def test_the_generators_of_2019_keep_their_rails_too(generator):
    env = make(rail_generator=generator)
    env.reset(seed=0)
    grid, timetable = env.grid, env.timetable
    env.reset(options={"regenerate_rail": False})
    assert np.array_equal(env.grid, grid)
    assert not np.array_equal(env.timetable["latest_arrival"], timetable["latest_arrival"])
    assert np.array_equal(env.timetable["start"], timetable["start"]) == (generator == "complex")


@pytest.mark.parametrize("options", [{"regenerate_schedule": False}, {"regenerate_rail": True, "random_seed": None}])
def test_new_rails_always_get_a_new_schedule(options):
    theirs, ours = reference.generated(1, **BLIND), make()
    ours.reset(seed=1)
    with reference.quiet_scalar_sort():
        theirs.reset(**options)
    records = reference.record(theirs, reference.wander(theirs), limit=20)
    assert_envs_replay({"none": ours}, records, lambda env: env.reset(options=options))


def test_a_masked_reset_keeps_the_rails_of_its_world():
    envs = envyard.make_parallel_vec("Flatland-v0", 2)
    envs.reset(seed=0)
    grids = envs.get_attr("grid")
    envs.step(np.zeros((2, 7), int))
    envs.reset(options={"reset_mask": np.array([False, True]), "regenerate_rail": False})
    assert np.array_equal(envs.get_attr("grid"), grids)
    assert envs.get_attr("elapsed_steps") == (1, 0)


def test_a_file_saved_during_an_episode_starts_over_if_nothing_is_regenerated(tmp_path):
    env = reference.generated(1, **BLIND)
    list(reference.record(env, idle(env), limit=30))
    RailEnvPersister.save(env, path := tmp_path / "scenario.pkl")
    theirs, kept = (
        reference.generated(1, post_seed=8, **BLIND),
        {"regenerate_rail": False, "regenerate_schedule": False},
    )
    records = reference.record(theirs, reference.wander(theirs), limit=100)
    assert_envs_replay({"none": make(scenario=path)}, records, lambda env: env.reset(seed=8, options=kept))


def test_the_first_reset_has_nothing_to_keep():
    theirs, kept = reference.generated(4, **BLIND), {"regenerate_rail": False, "regenerate_schedule": False}
    records = reference.record(theirs, reference.wander(theirs), limit=20)
    assert_envs_replay({"none": make()}, records, lambda env: env.reset(seed=4, options=kept))


@pytest.mark.parametrize("options", [{"random_seed": 3}, {"regenerate_rails": False}, {"regenerate_rail": "no"}])
def test_a_reset_option_that_cannot_take_effect_is_named_and_changes_nothing(options):
    env = make()
    env.reset(seed=0)
    env.step({})
    with pytest.raises((ValueError, TypeError), match=f"`{next(iter(options))}`"):
        env.reset(options=options)
    env.step({})
    assert env.elapsed_steps == 2


WRITES = [
    ("_max_episode_steps", 70, 70),
    ("_max_episode_steps", 20, 20),
    ("_max_episode_steps", 480, 480),
    ("rewards", "ecml2026", reference.reward_function("ecml2026")),
    ("rewards", {"collision_factor": 3}, reference.reward_function({"collision_factor": 3})),
    ("acceleration_delta", 0.2, Fraction(1, 5)),
    ("braking_delta", "-1/7", Fraction(-1, 7)),
]


@pytest.mark.parametrize("moment", [0, 40])
@pytest.mark.parametrize(("name", "value", "their_value"), WRITES)
def test_a_write_takes_effect_as_in_the_reference_and_survives_a_copy(name, value, their_value, moment):
    theirs, ours = reference.generated(1, **BLIND), make()
    policy = reference.wander(theirs)
    if moment == 0:
        write(ours, name, value)
    ours.reset(seed=1)
    while ours.agents:
        if theirs._elapsed_steps == moment:
            setattr(theirs, name, copy.deepcopy(their_value))
            if moment:
                write(ours, name, value)
            ours = copy.deepcopy(ours)
        actions = dict(enumerate(policy()))
        _, earned, dones, infos = theirs.step(actions)
        _, rewards, terminated, _, _ = ours.step(actions)
        assert rewards == {handle: float(earned[handle]) for handle in rewards}
        assert terminated == {handle: dones[handle] for handle in rewards}
        assert ours.trains["speed"].tolist() == [float(speed) for speed in infos["speed"].values()]
    assert ours.max_steps == theirs._max_episode_steps
    written = ours.call(name)
    ours.reset()
    assert ours.call(name) == written != make().call(name)


@pytest.mark.parametrize("is_reset", [False, True])
def test_every_other_attribute_of_the_reference_refuses_a_write(is_reset):
    envs = envyard.make_parallel_vec("Flatland-v0", 1)
    if is_reset:
        envs.reset(seed=0)
    for name in vars(reference.generated(0, **BLIND)).keys() - {
        "np_random",
        "number_of_agents",
        *(it[0] for it in WRITES),
    }:
        with pytest.raises(ValueError, match=f"`{name}` cannot be set: "):
            envs.set_attr(name, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("_max_episode_steps", 0),
        ("_max_episode_steps", None),
        ("rewards", reference.reward_function("ecml2026")),
        ("rewards", {"collision_factor": -1}),
        ("braking_delta", 1),
        ("max_steps", 5),
    ],
)
def test_a_refused_write_is_named_and_changes_nothing(name, value):
    env = make()
    env.reset(seed=0)
    before = env.snapshot()
    with pytest.raises((ValueError, TypeError), match=name):
        write(env, name, value)
    assert env.snapshot() == before
