"""The replay buffer's memory and its time to sample, beside SB3's. The file runs anew where SB3 is installed."""

import os
import subprocess
import sys

from timing import ROOT, Tables, duration, markdown, race, verdict

MOST_GIGABYTES = 7.5
SB3_CAPACITY = 100_000
"""A million would take 56 GB."""


def sample_with_sb3() -> None:
    """Prints the seconds for a batch of 32, and the bytes of a million transitions' observations."""
    import gymnasium
    import numpy as np
    from stable_baselines3.common.buffers import ReplayBuffer

    stacks = gymnasium.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    buffer = ReplayBuffer(SB3_CAPACITY, stacks, gymnasium.spaces.Discrete(6), device="cpu", n_envs=16)
    observations, zeros = np.stack([stacks.sample() for _ in range(16)]), np.zeros(16)
    while not buffer.full:
        buffer.add(observations, observations, zeros, zeros, zeros, [{}] * 16)

    def sample(calls: int) -> None:
        for _ in range(calls):
            buffer.sample(32)

    held = buffer.observations.nbytes + buffer.next_observations.nbytes
    print(1 / race({"SB3": sample}, rounds=9)["SB3"], held * 1e6 / SB3_CAPACITY)


def sample_with_ours(command: list[str]) -> tuple[float, float]:
    """The seconds for a batch of 32, and the process's peak memory in GB."""
    environment = {**os.environ, "ENVYARD_PYTHON": sys.executable}
    printed = subprocess.run(command, check=True, cwd=ROOT, stdout=subprocess.PIPE, env=environment)
    seconds, peak = map(float, printed.stdout.split())
    return seconds, peak / 1e9


def tables() -> Tables:
    bench = ["cargo", "bench", "--quiet", "--bench", "replay"]
    subprocess.run([*bench, "--no-run"], check=True, cwd=ROOT)
    printed = subprocess.run([ROOT / ".venvs/trainers/bin/python", __file__], check=True, stdout=subprocess.PIPE)
    theirs, their_bytes = map(float, printed.stdout.split())
    rows = [["SB3's `ReplayBuffer`", f"{their_bytes / 1e9:.1f} GB", "", duration(theirs), "", ""]]
    for name in ["Pong", "Seaquest", "noise"]:
        seconds, gigabytes = sample_with_ours(
            [*bench, "--", "Noise-v0" if name == "noise" else f"{name}NoFrameskip-v4"]
        )
        bound = f"{MOST_GIGABYTES} GB" + ("" if gigabytes < MOST_GIGABYTES else " (missed)")
        rows.append(
            [f"envyard, {name}", f"**{gigabytes:.2f} GB**", bound, duration(seconds), *verdict(theirs / seconds, 3)]
        )
    yield "replay", markdown(["Buffer", "A million transitions", "Target", "Sampling 32", "Ratio", "Target"], rows)


if __name__ == "__main__":
    sample_with_sb3()
