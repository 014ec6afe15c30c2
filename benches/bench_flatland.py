"""Flatland beside flatland-rl 4.3.0, over whole episodes with their resets, and on the largest maps.

flatland-rl needs NumPy 1, so each row is measured by this file, run anew in the environment that has it.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import envyard
import numpy as np
from timing import ROOT, Tables, markdown, rate, resident_mib, verdict

# The side, the trains and the cities; then the worlds in a batch, and the reference's episodes in a round.
MAPS = [(30, 7, 2, 512, 3), (50, 20, 5, 256, 1), (100, 100, 15, 64, 1)]
LARGEST = [(158, 425, 41), (314, 6256, 627)]
ROUNDS = 3
SIGNALS = ["penalties", "stops_served", "next_stop_distance", "deadlocked", "has_choice"]
ACTION_SHARES = [0.05, 0.1, 0.7, 0.1, 0.05]

Player = Callable[[], int]
"""Plays whole episodes, and returns their steps."""


def options_of(side: int, trains: int, cities: int) -> dict[str, Any]:
    return {"x_dim": side, "y_dim": side, "n_agents": trains, "n_cities": cities}


def actions(*shape: int) -> Any:
    return np.random.default_rng(0).choice(5, size=(97, *shape), p=ACTION_SHARES)


def action_dicts(trains: int) -> Any:
    return itertools.cycle([dict(enumerate(row)) for row in actions(trains).tolist()])


def reference(options: dict[str, Any], episodes: int) -> Player:
    """With its plain trees, which cost it less than the flattened and normalised ones that we return."""
    from flatland.env_generation.env_generator import env_generator
    from flatland.envs.observations import TreeObsForRailEnv
    from flatland.envs.predictions import ShortestPathPredictorForRailEnv

    trees = TreeObsForRailEnv(max_depth=2, predictor=ShortestPathPredictorForRailEnv(30))
    env, chosen = env_generator(seed=0, obs_builder_object=trees, **options)[0], action_dicts(options["n_agents"])

    def play() -> int:
        steps = 0
        for _ in range(episodes):
            env.reset()
            while not env.dones["__all__"]:
                env.step(next(chosen))
                steps += 1
        return steps

    return play


def dicts(options: dict[str, Any]) -> Player:
    env, chosen = envyard.make_parallel("Flatland-v0", **options), action_dicts(options["n_agents"])
    env.reset(seed=0)

    def play() -> int:
        steps, until = 0, time.perf_counter() + 0.5
        while time.perf_counter() < until:
            env.reset()
            while env.agents:
                env.step(next(chosen))
                steps += 1
        return steps

    return play


def arrays(options: dict[str, Any], worlds: int, threads: int) -> Player:
    envs = envyard.make_parallel_vec("Flatland-v0", worlds, workers=threads, **options)
    chosen = itertools.cycle(list(actions(worlds, options["n_agents"])))
    envs.reset(seed=0)
    calls = max(envs.get_attr("max_steps"))

    def play() -> int:
        # The call after an ending is a reset, and no step.
        return sum(worlds - int(np.count_nonzero(envs.step(next(chosen))[4]["over"])) for _ in range(calls))

    return play


def timed(play: Player) -> float:
    started = time.perf_counter()
    return play() / (time.perf_counter() - started)


def race_on(side: int, trains: int, cities: int, worlds: int, episodes: int) -> list[object]:
    options = options_of(side, trains, cities)
    players = [reference(options, episodes), dicts(options), arrays(options, worlds, 1), arrays(options, worlds, 2)]
    rates: list[list[float]] = [[] for _ in players]
    for turn, index in itertools.product(range(ROUNDS), range(len(players))):
        # One episode of the reference on the largest map takes about a minute.
        if index > 0 or trains < 100 or turn == 1:
            rates[index].append(timed(players[index]))
    theirs, one, batch, threaded = map(statistics.median, rates)
    cells = [rate(one), *verdict(one / theirs, 40), worlds, rate(batch), *verdict(batch / theirs, 100)]
    return [f"{side}x{side}, {trains}, {cities}", rate(theirs), *cells, *verdict(threaded / batch, 1.8)]


def one_episode(side: int, trains: int, cities: int) -> list[object]:
    chosen = itertools.cycle(list(actions(1, trains)))
    before, started = resident_mib("self", "VmRSS"), time.perf_counter()
    envs = envyard.make_parallel_vec("Flatland-v0", max_rail_pairs_in_city=2, **options_of(side, trains, cities))
    infos, steps = envs.reset(seed=0)[1], 0
    ready = time.perf_counter()
    while not infos["over"][0]:
        infos, steps = envs.step(next(chosen))[4], steps + 1
    seconds = time.perf_counter() - ready
    times = [f"{1e3 * (ready - started):,.0f} ms", f"{steps:,}", f"{seconds:.2f} s", rate(steps / seconds)]
    added = resident_mib("self", "VmHWM") - before
    return [f"{side}x{side}, {trains:,}, {cities}", *times, f"{added:,.0f} MiB"]


def world_steps_a_second(autoreset_options: dict[str, Any] | None = None, **options: Any) -> tuple[float, float]:
    """Also the steps of a world in one call."""
    envs = envyard.make_parallel_vec("Flatland-v0", 64, workers=1, **options)
    envs.autoreset_options = autoreset_options
    chosen = itertools.cycle(list(actions(64, len(envs.possible_agents))))
    envs.reset(seed=0)
    steps, calls, started = 0, 0, time.perf_counter()
    while time.perf_counter() < started + 1:
        over = envs.step(next(chosen))[4]["over"].nonzero()[0]
        steps, calls = steps + sum(envs.envs[world].elapsed_steps for world in over), calls + 64
    seconds = time.perf_counter() - started
    running = np.ones(64, bool)
    running[over] = False
    steps += int(np.array(envs.get_attr("elapsed_steps"))[running].sum())
    return steps / seconds, steps / calls


def training_features() -> list[list[object]]:
    options = options_of(*MAPS[1][:3])
    with tempfile.TemporaryDirectory() as folder:
        maker = envyard.make_parallel("Flatland-v0", **options)
        for seed in range(64):
            maker.reset(seed=seed)
            maker.save_scenario(last := f"{folder}/{seed}.pkl")
        new_lines = {"stations": maker.stations, "n_agents": 20, "speed_ratios": {1 / n: 0.25 for n in range(1, 5)}}
        features = {
            "New maps": options,
            "New lines on each world's rails": {**options, "autoreset_options": {"regenerate_rail": False}},
            "New lines on a file's rails": {"scenario": last, **new_lines},
            "A folder of 64 scenarios": {"scenario": folder, "scenario_order": "random"},
            "10 to 30 trains": {**options, "n_agents": (10, 30)},
            "All `extra_infos`": {**options, "extra_infos": SIGNALS},
            "`skip_to_choice`": {**options, "skip_to_choice": True},
        }
        results = {name: world_steps_a_second(**given) for name, given in features.items()}
    usual = results["New maps"][0]
    return [[name, rate(speed), f"{speed / usual:.2f}x", f"{each:.1f}"] for name, (speed, each) in results.items()]


def measured(row: Callable[..., list[object]], arguments: tuple[int, ...]) -> Any:
    command = [str(ROOT / ".venvs/flatland/bin/python"), __file__, row.__name__, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def tables() -> Tables:
    header = ["Map, trains, cities", "flatland-rl", "`make_parallel`", "Ratio", "Target", "Worlds"]
    header += ["`make_parallel_vec`", "Ratio", "Target", "Two threads", "Target"]
    yield "flatland", markdown(header, [measured(race_on, work) for work in MAPS])
    header = ["Map, trains, cities", "Build and reset", "Steps", "Episode", "Steps/s", "Added peak memory"]
    yield "flatland-largest", markdown(header, [measured(one_episode, work) for work in LARGEST])
    yield "flatland-training", markdown(["Episodes", "Steps/s", "Ratio", "Steps in a call"], training_features())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))
