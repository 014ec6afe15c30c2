"""Whole runs of code that was written for flatland-rl, on its env and on `envyard.flatland.RailEnv`.

flatland-rl needs NumPy 1, so the rows are measured by this file, run anew in the environment that has it.
"""

import importlib
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from timing import ROOT, Tables, duration, markdown, verdict

# The side, the trains and the cities.
MAPS = [(30, 7, 2), (50, 20, 5)]
ROUNDS = 3
SEED = 2


def rows() -> list[list[str]]:
    from envyard.flatland import NativeTreeObs, RailEnv
    from flatland.env_generation.env_generator import env_generator
    from flatland.envs.observations import TreeObsForRailEnv
    from flatland.envs.predictions import ShortestPathPredictorForRailEnv

    sys.path.append(str(ROOT / "tests/flatland"))
    code = importlib.import_module("flatland_user_code")

    def theirs(builder: Any, options: dict[str, int]) -> Any:
        return env_generator(seed=SEED, obs_builder_object=builder, **options)[:2]

    def ours(builder: Any, options: dict[str, Any]) -> Any:
        env = RailEnv(obs_builder=builder, **options)
        return env, env.reset(random_seed=SEED)[0]

    def run(make: Callable[..., Any], builder: Any, act: Callable[[Any], Any], options: Any) -> tuple[float, Any]:
        started, returns = time.perf_counter(), []
        env, observations = make(builder(), options)
        while not env.dones["__all__"]:
            observations, rewards, _, _ = env.step(act(observations))
            returns.append(sum(rewards.values()))
        return time.perf_counter() - started, returns

    def plan(observations: Any) -> Any:
        return code.YieldingPolicy().act_many(list(observations), observations)

    def forward(observations: Any) -> Any:
        return dict.fromkeys(observations, 2)

    def trees() -> Any:
        return TreeObsForRailEnv(2, ShortestPathPredictorForRailEnv(30))

    work = {
        "A policy that plans on shortest paths": (code.WholeEnv, code.WholeEnv, plan),
        "A builder of 12 features": (code.Features, code.Features, code.follow_features),
        "`TreeObsForRailEnv`": (trees, trees, forward),
        "The same, with `NativeTreeObs` in envyard": (trees, lambda: NativeTreeObs(2), forward),
    }
    table = []
    for name, (their_builder, our_builder, act) in work.items():
        for side, trains, cities in MAPS:
            options = {"x_dim": side, "y_dim": side, "n_agents": trains, "n_cities": cities}
            sides = (theirs, their_builder), (ours, our_builder)
            runs = [[run(make, builder, act, options) for make, builder in sides] for _ in range(ROUNDS)]
            (slow, expected), (fast, returns) = map(min, zip(*runs))
            assert returns == expected
            times = [duration(slow), duration(fast), verdict(slow / fast, None)[0]]
            table.append([name, f"{side}x{side}, {trains}, {cities}", *times])
    return table


def tables() -> Tables:
    printed = subprocess.run([ROOT / ".venvs/flatland/bin/python", __file__], check=True, stdout=subprocess.PIPE)
    header = ["Code", "Map, trains, cities", "flatland-rl", "`RailEnv`", "Ratio"]
    yield "flatland-rl", markdown(header, json.loads(printed.stdout))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(rows()))
