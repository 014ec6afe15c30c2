"""Replays what the reference recorded on one of our envs, and demands the same bytes."""

import gzip
import os
import pickle
from pathlib import Path

import envyard
import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data" / "flatland"
DONE = 6


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{DATA / name} is absent")
    return DATA / name


def cached(name, record):
    """Keeps the reference's slow episodes in the directory ENVYARD_FLATLAND_TRACES, if that is set."""
    if "ENVYARD_FLATLAND_TRACES" not in os.environ:
        return list(record())
    path = Path(os.environ["ENVYARD_FLATLAND_TRACES"]) / f"{name}.gz"
    if not path.exists():
        path.write_bytes(gzip.compress(pickle.dumps(list(record())), compresslevel=1))
    return pickle.loads(gzip.decompress(path.read_bytes()))


def assert_same_scene(env, scene):
    np.testing.assert_array_equal(env.grid, scene["grid"], strict=True)
    assert sorted(env.level_free.tolist()) == scene["level_free"]
    assert env.max_steps == scene["max_steps"]
    assert env.trains["max_speed"].tolist() == scene["max_speed"]
    timetable = env.timetable
    for column in ["start", "target", "earliest_departure", "latest_arrival"]:
        assert timetable[column].tolist() == scene[column], column
    windows = {(train, stop): window for train, stop, _, _, _, *window in timetable["stops"].tolist()}
    assert {key: window for key, window in windows.items() if window != [-1, -1]} == {
        (train, stop): window for train, stops in enumerate(scene["stop_windows"]) for stop, window in enumerate(stops)
    }
    np.testing.assert_array_equal(env.distance_map, scene["distance_map"], strict=True)


def assert_same_arrays(ours, theirs, where):
    assert type(ours) is type(theirs)
    for mine, expected in zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]:
        if mine.shape != expected.shape or mine.tobytes() != expected.tobytes():
            np.testing.assert_array_equal(mine, expected, err_msg=where, strict=True)
            pytest.fail(f"{where}: equal values with different bytes")


def assert_same_episode(records, seed, kinds=("tree", "normalized", "split_tree"), **options):
    """Returns the last record."""
    envs = {kind: envyard.make_parallel("Flatland-v0", **{**options, "observation": kind}) for kind in kinds}
    return assert_envs_replay(envs, records, lambda env: env.reset(seed=seed))


def assert_envs_replay(envs, records, start):
    """`envs` has one env for each kind of observation, and `start` resets one."""
    records = iter(records)
    scene = next(records)
    for time, expected in enumerate(records):
        for kind, env in envs.items():
            where = f"step {time}, {kind}"
            if time == 0:
                observations, infos = start(env)
                assert_same_scene(env, scene)
            else:
                observations, rewards, terminated, truncated, infos = env.step(expected["actions"])
                assert rewards == expected["rewards"], where
                assert terminated == expected["dones"], where
                assert truncated == dict.fromkeys(rewards, False), where
                assert env.agents == [handle for handle, done in expected["dones"].items() if not done]
                if not env.agents:
                    assert {info.pop("score") for info in infos.values()} == {expected["score"]}
            assert infos == expected["infos"], where
            assert observations.keys() == expected["observations"].keys(), where
            for handle, observation in observations.items():
                assert_same_arrays(observation, expected["observations"][handle][kind], f"{where}, train {handle}")
        trains = env.trains
        assert trains["state"].tolist() == expected["states"], where
        assert np.column_stack([trains["position"], trains["direction"]]).tolist() == expected["places"], where
    return expected
