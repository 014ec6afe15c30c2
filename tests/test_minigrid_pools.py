"""Native MiniGrid envs under the pool's options, and what was stored while they ran in Python."""

import itertools
import pickle

import envyard
import gymnasium as gym
import minigrid
import numpy as np
import pytest
from support import MODES, ROOT, assert_same, assert_same_run, reference, run_script

gym.register_envs(minigrid)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["MiniGrid-GoToDoor-6x6-v0", "minigrid:BabyAI-GoToLocalS5N2-v0"])
def test_pools_equal_gymnasiums(make_vec, name, mode):
    pools = [make_vec(name, 5, autoreset_mode=mode, workers=workers) for workers in (1, 2)]
    assert pools[0].backend == "native"
    assert assert_same_run(pools, reference(name, 5, mode), 150) > 20


def test_a_pool_hands_out_the_attributes_of_its_envs(make_vec):
    ours, theirs = (make("BabyAI-PutNextS5N2Carrying-v1", 2) for make in (make_vec, gym.make_vec))
    play(ours, 3, seed=0), play(theirs, 3, seed=0)
    for name in ("agent_dir", "mission", "hash", "grid"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    loads = [[load and load.encode() for load in envs.get_attr("carrying")] for envs in (ours, theirs)]
    assert loads[0] == loads[1] and any(loads[0])


def test_each_env_can_have_its_own_arguments(make_vec):
    each = [{"size": 5}, {"size": 9, "max_steps": 20}]
    theirs = gym.vector.SyncVectorEnv([lambda own=own: gym.make("MiniGrid-DoorKey-6x6-v0", **own) for own in each])
    ours = make_vec("MiniGrid-DoorKey-6x6-v0", 2, env_kwargs=each)
    assert_same(play(ours, 60, seed=0), play(theirs, 60, seed=0))


def play(envs, steps, seed=None):
    if seed is not None:
        envs.reset(seed=seed)
    actions = np.random.default_rng(steps).integers(envs.single_action_space.n, size=(steps, envs.num_envs))
    return [envs.step(each)[:4] for each in actions]


@pytest.mark.parametrize(
    "name",
    [
        *("MiniGrid-Dynamic-Obstacles-6x6-v0", "MiniGrid-ObstructedMaze-1Dlhb-v0", "MiniGrid-RedBlueDoors-6x6-v0"),
        *("BabyAI-MiniBossLevel-v0", "BabyAI-GoToSeqS5R2-v0", "BabyAI-PutNextS5N2Carrying-v1"),
    ],
)
def test_snapshots_and_pickles_go_on_exactly(make_vec, name):
    envs, other = make_vec(name, 16), make_vec(name, 16, workers=2)
    last = play(envs, 150, seed=0)[-1][0]
    assert_same(other.restore(envs.snapshot())[0], last)
    with pickle.loads(pickle.dumps(envs)) as copied:
        expected = play(envs, 400)
        assert_same([play(other, 400), play(copied, 400)], [expected, expected])


def test_a_mission_stays_the_same_object_until_it_changes(make_vec):
    envs = make_vec("BabyAI-GoToLocal-v0", 8)
    missions = [step[0]["mission"] for step in play(envs, 200, seed=0)]
    pairs = [pair for before, after in itertools.pairwise(missions) for pair in zip(before, after)]
    assert {before is after for before, after in pairs if before == after} == {True}
    assert any(before != after for before, after in pairs)


def test_filters_and_first_ready_batches_carry_the_mission(make_vec):
    name = "BabyAI-GoToObjS4-v0"
    expected = play(make_vec(name, 4), 30, seed=0)
    scaled = play(make_vec(name, 4, filters=[{"name": "dtype", "keys": ["image"]}]), 30, seed=0)
    for (got, *_), (wanted, *_) in zip(scaled, expected, strict=True):
        assert_same(got, {**wanted, "image": wanted["image"].astype(np.float32)})
    envs = make_vec(name, 4, batch_size=4)
    envs.reset(seed=0)
    for actions, (wanted, *_) in zip(np.random.default_rng(30).integers(7, size=(30, 4)), expected):
        envs.send(actions)
        got, *_, infos = envs.recv()
        assert got["mission"] == tuple(wanted["mission"][env] for env in infos["env_id"])


@pytest.mark.parametrize("name", ["MiniGrid-Playground-v0", "BabyAI-MiniBossLevel-v0"])
def test_the_conformance_check_passes(name):
    report = envyard.check(name, backend="native")
    assert report.passed, report


SCRIPT = """
    import envyard, zlib
    envs = envyard.make_vec("BabyAI-BossLevel-v0", 8)
    envs.reset(seed=0), envs.action_space.seed(0)
    for _ in range(500):
        observations = envs.step(envs.action_space.sample())[0]
        assert observations in envs.observation_space
        print(zlib.crc32(observations["image"]), observations["mission"][0])
"""


def test_neither_simd_nor_minigrid_is_needed(tmp_path):
    without = "\n    import sys; sys.modules['minigrid'] = None" + SCRIPT
    usual, bare = run_script(tmp_path, SCRIPT)[0], run_script(tmp_path, without, {"ENVYARD_SIMD": "off"})[0]
    assert usual.endswith(bare) and len(set(bare.splitlines())) > 100


# Release 0.1.0 made these files of two envs, after `play(envs, 30, seed=3)`.
STORED = "BabyAI-GoToLocalS5N2-v0"


def expected_after_the_stored_moment():
    envs = gym.make_vec(STORED, 2, "sync")
    play(envs, 30, seed=3)
    return play(envs, 80)


def test_a_pool_that_was_pickled_in_python_comes_back_there():
    with pickle.loads((ROOT / "tests/data/babyai.v1.pickle").read_bytes()) as envs:
        assert envs.backend == "python"
        assert_same(play(envs, 80), expected_after_the_stored_moment())


def test_a_snapshot_of_python_envs_opens_on_their_backend(make_vec):
    snapshot = (ROOT / "tests/data/babyai.v1.snapshot").read_bytes()
    with pytest.raises(envyard.SnapshotError, match='backend="python"'):
        make_vec(STORED, 2).restore(snapshot)
    envs = make_vec(STORED, 2, backend="python")
    envs.restore(snapshot)
    assert_same(play(envs, 80), expected_after_the_stored_moment())
