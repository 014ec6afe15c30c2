"""How a snapshot knows its scenario, and snapshots that envyard 0.1.0 wrote."""

import pickle
from pathlib import Path

import envyard
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

STORED = Path(__file__).parents[1] / "data"
OFTEN = {"malfunction_interval": 9, "malfunction_duration_min": 1, "malfunction_duration_max": 2}


def line(path, protocol=4, target=38, **more):
    """A file with one train on a line between two dead ends."""
    grid = [[0x0004, *[0x0401] * 38, 0x0100]]
    state = {"grid": grid, "agents_static": [((0, 1), 1, (0, target))], "max_episode_steps": 90, **more}
    Path(path).write_bytes(pickle.dumps(state, protocol))
    return path


def started(steps=10, **options):
    envs = envyard.make_parallel_vec("Flatland-v0", 2, **OFTEN, **options)
    envs.reset(seed=3)
    forwards(envs, steps)
    return envs


def forwards(envs, steps=120):
    return [envs.step(np.full(envs.action_space.shape, 2)) for _ in range(steps)]


@pytest.mark.parametrize("edit", [{"max_episode_steps": 89}, {"target": 37}, {"elapsed_steps": 1}])
def test_a_snapshot_of_an_edited_file_is_refused(edit, tmp_path):
    snapshot = started(scenario=line(tmp_path / "line.pkl")).snapshot()
    edited, twin = (started(5, scenario=line(tmp_path / "line.pkl", **edit)) for _ in range(2))
    with pytest.raises(envyard.SnapshotError, match="another scenario"):
        edited.restore(snapshot)
    assert data_equivalence(forwards(edited), forwards(twin), exact=True)


@pytest.mark.parametrize(
    "spelling", [lambda path: {"scenario": path}, lambda path: {"env_kwargs": [{"scenario": path}] * 2}]
)
def test_a_snapshot_restores_on_the_same_scenario_in_another_file(spelling, tmp_path):
    original = started(**spelling(line(tmp_path / "here.pkl")))
    moved = started(0, **spelling(line(tmp_path / "there.pkl", protocol=3, note="saved again")))
    moved.restore(original.snapshot())
    assert data_equivalence(forwards(moved), forwards(original), exact=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("flatland_limit", {"scenario": "line.pkl", "max_episode_steps": 25}),
        ("flatland_scenarios", {"env_kwargs": [{"scenario": "line.pkl"}] * 2}),
    ],
)
def test_a_snapshot_of_format_1_goes_on_with_its_file_and_no_other(name, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snapshot = (STORED / f"{name}.v1.snapshot").read_bytes()
    line("line.pkl")
    restored = started(0, **options)
    restored.restore(snapshot)
    assert data_equivalence(forwards(restored), forwards(started(**options)), exact=True)
    for edit in [{"max_episode_steps": 89}, {"target": 37}]:
        line("line.pkl", **edit)
        with pytest.raises(envyard.SnapshotError, match="another scenario"):
            started(0, **options).restore(snapshot)
