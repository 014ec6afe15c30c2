"""Time and memory against the number of envs and of steps. Each figure comes from this file, run anew."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import envyard
import numpy as np
from timing import Tables, duration, markdown, resident_mib

EVERYTHING = {
    "autoreset_mode": "SameStep",
    "episode_statistics": True,
    "filters": ["frame_stack", "normalize_observation"],
}
# A name, an env, its options, and the smallest number of envs and of steps.
WORK: list[tuple[str, str, dict[str, Any], int, int]] = [
    ("CartPole", "CartPole-v1", {}, 100_000, 50),
    ("CartPole", "CartPole-v1", {}, 1_000_000, 50),
    ("CartPole: same-step, statistics, filters", "CartPole-v1", EVERYTHING, 10_000, 50),
    ("Taxi", "Taxi-v4", {}, 10_000, 100),
    ("CartPole in workers", "CartPole-v1", {"backend": "python"}, 300, 50),
    ("Pong", "ALE/Pong-v5", {"preprocess": "train"}, 10, 100),
    ("Flatland", "Flatland-v0", {}, 100, 100),
]


def live(env: str, options: dict[str, Any], num_envs: int, steps: int) -> tuple[float, float]:
    """The seconds from start to close, and the peak memory that they add in MiB, with the workers' own."""

    before, started = resident_mib("self", "VmRSS"), time.perf_counter()
    make = envyard.make_parallel_vec if env == "Flatland-v0" else envyard.make_vec
    with make(env, num_envs, **options) as envs:
        envs.reset(seed=0)
        actions = np.ones((num_envs, *(envs.single_action_space.shape or ())), np.int64)
        for _ in range(steps):
            envs.step(actions)
        workers = [pid for listing in Path("/proc/self/task").glob("*/children") for pid in listing.read_text().split()]
        peak = sum(resident_mib(process, "VmHWM") for process in ["self", *workers])
    return time.perf_counter() - started, peak - before


def measured(*work: Any) -> list[float]:
    runs = [
        subprocess.run([sys.executable, __file__, json.dumps(work)], check=True, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    return list(np.median([json.loads(run.stdout) for run in runs], axis=0))


def row(name: str, env: str, options: dict[str, Any], envs: int, steps: int) -> list[object]:
    seconds, memory = measured(env, options, envs, steps)
    grown = [measured(env, options, *sizes) for sizes in [(10 * envs, steps), (envs, 10 * steps)]]
    growth = [f"{more / seconds:.1f}x, {larger / memory:.1f}x" for more, larger in grown]
    return [name, f"{envs:,}", steps, f"{duration(seconds)}, {memory:.0f} MiB", *growth]


def tables() -> Tables:
    header = ["Work", "Envs", "Steps", "Time, memory", "Ten times the envs", "Ten times the steps"]
    yield "scaling", markdown(header, [row(*work) for work in WORK])


if __name__ == "__main__":
    json.dump(live(*json.loads(sys.argv[1])), sys.stdout)
