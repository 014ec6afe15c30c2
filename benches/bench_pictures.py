"""Native pictures beside Gymnasium's pygame, Flatland's, and `envyard run --record`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import envyard
import gymnasium as gym
from timing import ROOT, Runner, Tables, markdown, race, rate, verdict

CLASSIC = [
    *("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0"),
    *("FrozenLake-v1", "Blackjack-v1", "Taxi-v4", "CliffWalking-v1"),
]
MAPS = [(30, 7, 2), (158, 425, 41), (314, 6256, 627)]
FILMS = [("CartPole-v1", 1, 2000), ("CartPole-v1", 16, 100), ("ALE/Pong-v5", 1, 2000), ("Flatland-v0", 1, 1000)]


def filming(env: Any, step: Callable[[], bool]) -> Runner:
    """Steps and renders. `step` returns whether the episode is over."""
    env.reset(seed=0)

    def run(frames: int) -> None:
        for _ in range(frames):
            if step():
                env.reset()
            env.render()

    return run


def shape(env: Any) -> str:
    return "{1}x{0}".format(*env.render().shape)


def classic_row(env_id: str) -> list[object]:
    def runner(env: Any) -> Runner:
        env.action_space.seed(0)
        return filming(env, lambda: any(env.step(env.action_space.sample())[2:4]))

    ours = envyard.make(env_id, render_mode="rgb_array", backend="native")
    theirs = gym.make(env_id, render_mode="rgb_array")
    rates = race({"ours": runner(ours), "theirs": runner(theirs)})
    figures = [shape(theirs), rate(rates["theirs"]), rate(rates["ours"])]
    return [env_id, *figures, *verdict(rates["ours"] / rates["theirs"], 3)]


def flatland_row(side: int, trains: int, cities: int) -> list[object]:
    sizes = {"x_dim": side, "y_dim": side, "n_agents": trains, "n_cities": cities, "max_rail_pairs_in_city": 2}
    env = envyard.make_parallel("Flatland-v0", observation="none", render_mode="rgb_array", **sizes)
    env.reset(seed=1)
    for _ in range(env.max_steps // 3):
        env.step(dict.fromkeys(env.agents, 2))
    size, on_map = shape(env), (env.trains["direction"] >= 0).sum()
    rates = race({"ours": lambda frames: all(env.render() is not None for _ in range(frames))})
    return [f"{side}x{side}", f"{on_map} of {trains}", size, rate(rates["ours"])]


def film_row(env_id: str, num_envs: int, steps: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        film = Path(folder) / "film.gif"
        flags = [f"--envs={num_envs}", f"--steps={steps}", "--seed=0", f"--record={film}", "--json"]
        command = [str(ROOT / "target/release/envyard"), "run", env_id, f"--python={sys.executable}", *flags]
        seconds = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["seconds"]
        data = film.read_bytes()
    size = "x".join(str(int.from_bytes(data[at : at + 2], "little")) for at in (6, 8))
    return [env_id, num_envs, size, rate(steps / seconds), f"{len(data) / steps / 1000:.1f} kB"]


def tables() -> Tables:
    header = ["Env", "Gymnasium's size", "Gymnasium", "envyard", "Ratio", "Target"]
    yield "pictures", markdown(header, map(classic_row, CLASSIC))
    header = ["Map", "Trains on it", "Size", "Frames a second"]
    yield "pictures-flatland", markdown(header, (flatland_row(*sizes) for sizes in MAPS))
    header = ["Env", "Envs", "Size", "Frames a second", "A frame takes"]
    yield "pictures-film", markdown(header, (film_row(*film) for film in FILMS))
