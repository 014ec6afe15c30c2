"""Brings Flatland's trains home without deadlocks.

One after another, each train books the earliest run along its shortest path that meets no earlier booking.
Breakdowns spoil the times, so the trains keep only to the order in which they booked each cell.
"""

from collections import defaultdict, deque

import envyard
import numpy as np
from numpy.typing import NDArray

Place = tuple[int, int, int]  # row, column, heading
Cell = tuple[int, int]
Booking = tuple[int, int, int]  # first step, last step, train

STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]
LEFT, FORWARD, RIGHT, STOP = 1, 2, 3, 4


def shortest_path(grid: NDArray[np.uint16], distances: NDArray[np.float32], start: Place) -> list[Place]:
    """Goes downhill on the distance map."""
    path = [start]
    while 0 < distances[path[-1]] < np.inf:
        row, col, heading = path[-1]
        ways = [way for way in range(4) if grid[row, col] >> (15 - 4 * heading - way) & 1]
        path.append(
            min(((row + STEPS[way][0], col + STEPS[way][1], way) for way in ways), key=lambda it: distances[it])
        )
    return path


def plan(env: envyard.ParallelEnv) -> tuple[dict[int, deque[Place]], dict[Cell, deque[int]]]:
    """Each train's path, and for each cell the trains in the order in which they may enter it."""
    grid, distances, timetable, speeds = env.grid, env.distance_map, env.timetable, env.trains["max_speed"]
    paths: dict[int, deque[Place]] = {}
    bookings: dict[Cell, list[Booking]] = defaultdict(list)
    for train in np.argsort(timetable["latest_arrival"]).tolist():
        path, pace = shortest_path(grid, distances[train], tuple(timetable["start"][train])), round(1 / speeds[train])
        # Every booking on the path rules out a range of departures.
        ruled_out = sorted(
            (first - (index + 1) * pace, last - index * pace)
            for index, place in enumerate(path)
            for first, last, _ in bookings[place[:2]]
        )
        departure = timetable["earliest_departure"][train]
        for first, last in ruled_out:
            if first <= departure <= last:
                departure = last + 1
        if len(path) > 1:
            paths[train] = deque(path)
            for index, place in enumerate(path):
                bookings[place[:2]].append((departure + index * pace, departure + (index + 1) * pace, train))
    return paths, {cell: deque(train for *_, train in sorted(booked)) for cell, booked in bookings.items()}


def play(env: envyard.ParallelEnv, seed: int) -> int:
    """Plays one episode, and returns how many trains arrived."""
    env.reset(seed=seed)
    paths, queues = plan(env)
    while env.agents:
        trains, actions = env.trains, {}
        for train, path in list(paths.items()):
            if tuple(trains["place"][train]) != path[0]:
                queues[path.popleft()[:2]].popleft()
            if len(path) == 1:
                queues[paths.pop(train)[0][:2]].popleft()
        for train, path in paths.items():
            is_on_map = trains["direction"][train] >= 0
            must_wait = queues[path[int(is_on_map)][:2]][0] != train
            if not must_wait or (is_on_map and not trains["action_required"][train]):
                actions[train] = {1: RIGHT, 3: LEFT}.get((path[1][2] - path[0][2]) % 4, FORWARD)
            elif is_on_map:
                actions[train] = STOP
        env.step(actions)
    return int(np.sum(env.trains["arrival_time"] >= 0))


env = envyard.make_parallel("Flatland-v0", x_dim=40, y_dim=40, n_agents=10, n_cities=3, observation="none")
arrived = 0
for seed in range(10):
    home = play(env, seed)
    arrived += home
    print(f"seed {seed}: {home} of {len(env.possible_agents)} trains arrived, score {env.score:.3f}")
print(f"{arrived / (10 * len(env.possible_agents)):.0%} of all trains arrived")
