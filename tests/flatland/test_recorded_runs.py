"""The Flatland Association's recorded runs, replayed from their logs."""

import ast
import csv
import re
from collections import defaultdict

import envyard
import pytest
from flatland_compare import data_file


def log(run, name):
    """The rows of a log by step and train."""
    rows = defaultdict(dict)
    with open(data_file(f"{run}/event_logs/{name}.tsv")) as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rows[int(row["env_time"])][int(row["agent_id"])] = row
    return rows


def replay(run, steps):
    env = envyard.make_parallel("Flatland-v0", scenario=data_file(f"{run}/serialised_state/{run}.pkl"))
    actions = log(run, "ActionEvents.discrete_action")
    env.reset()
    for time in range(steps):
        # In a recording, a missing action means forward.
        chosen = {handle: int(row["action"]) for handle, row in actions[time].items()}
        yield time + 1, env, env.step({handle: chosen.get(handle, 2) for handle in env.agents})


@pytest.mark.parametrize(("run", "steps"), [("Test_00_Level_8", 173), ("olten", 1211)])
def test_positions(run, steps):
    positions = log(run, "TrainMovementEvents.trains_positions")
    assert max(positions) == steps
    for time, env, _ in replay(run, steps):
        trains = env.trains
        assert len(positions[time]) == len(env.possible_agents)
        for handle, row in positions[time].items():
            cell, heading = ast.literal_eval(row["position"])
            expected = [*cell, heading] if cell else [-1, -1, -1]
            assert [*trains["position"][handle], trains["direction"][handle]] == expected, (time, handle)


def test_rewards_endings_states_and_malfunctions():
    results = log("Test_00_Level_8", "TrainMovementEvents.trains_rewards_dones_infos")
    for time, env, (_, rewards, *_) in replay("Test_00_Level_8", 173):
        trains = env.trains
        for handle, row in results[time].items():
            info = ast.literal_eval(re.sub(r"<TrainState\.\w+: (\d)>", r"\1", row["info"]))
            assert rewards.get(handle, 0) == float(row["reward"])
            assert (handle not in env.agents) == (row["done"] == "True")
            assert (trains["state"][handle], trains["malfunction"][handle]) == (info["state"], info["malfunction"])
    assert not env.agents
