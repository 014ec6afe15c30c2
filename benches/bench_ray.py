"""Ray shards beside a local pool, and beside Gymnasium in Ray actors. The file runs anew where Ray is, offline."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import envyard
import gymnasium
import numpy as np
from dict_env import DictEnv
from timing import ROOT, Tables, markdown, race, random_actions, rate, stepper, verdict

WORK = [("ALE/Pong-v5", 64, {"preprocess": "train"}, 0.7), ("CartPole-v1", 4096, {}, None)]
SIZES: list[tuple[Any, int]] = [("CartPole-v1", num_envs) for num_envs in (1, 3, 1000, 100_000)]
SIZES += [("FrozenLake-v1", 1000), (DictEnv, 3), (DictEnv, 1000)]


def beside_local() -> str:
    rows = []
    for env, num_envs, options, target in WORK:
        local = envyard.make_vec(env, num_envs, workers=2, **options)
        with local, envyard.ray.make_vec(env, num_envs, shards=2, workers=1, **options) as shards:
            actions = random_actions(local)
            runners = {"local": stepper(local, actions), "shards": stepper(shards, actions)}
            for run in runners.values():
                run(1000)  # Each process translates the game for itself.
            rates = race(runners, seconds=0.3)
        speeds = [rate(num_envs * calls) for calls in rates.values()]
        rows.append([env, num_envs, *speeds, *verdict(rates["shards"] / rates["local"], target)])
    return markdown(["Env", "Envs", "Local pool", "Two shards", "Ratio", "Target"], rows)


class Actors:
    """What one writes without envyard: two actors with Gymnasium's best vector env. Their results are not joined."""

    def __init__(self, env: Any, num_envs: int) -> None:
        import ray

        class Actor:
            def __init__(self, count: int) -> None:
                is_id = isinstance(env, str)
                self.envs = gymnasium.make_vec(env, count) if is_id else gymnasium.vector.SyncVectorEnv([env] * count)

            def call(self, method: str, *arguments: Any) -> Any:
                return getattr(self.envs, method)(*arguments)

        self.ray, parts = ray, np.array_split(range(num_envs), min(2, num_envs))
        self.actors = [ray.remote(Actor).options(num_cpus=0).remote(len(part)) for part in parts]

    def reset(self) -> None:
        self.ray.get([actor.call.remote("reset") for actor in self.actors])

    def step(self, actions: Any) -> None:
        parts = np.array_split(actions, len(self.actors))
        self.ray.get([actor.call.remote("step", part) for actor, part in zip(self.actors, parts)])

    def close(self) -> None:
        self.ray.get([actor.call.remote("close") for actor in self.actors])
        for actor in self.actors:
            self.ray.kill(actor)


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def size_row(env: Any, num_envs: int) -> list[object]:
    pair: list[Any] = []

    def start(make: Callable[[Any, int], Any]) -> None:
        pair.append(make(env, num_envs))
        pair[-1].reset()

    def settled(make: Callable[[Any, int], Any]) -> float:
        time.sleep(0.5)  # Ray is starting idle processes for the next actors.
        return seconds(lambda: start(make))

    starts = [settled(make) for make in (envyard.ray.make_vec, Actors)]
    actions = random_actions(pair[0])
    ours, theirs = race({name: stepper(envs, actions) for name, envs in zip("ab", pair)}, rounds=3).values()
    closes = [seconds(envs.close) for envs in pair]
    times = [" / ".join(f"{1000 * each:,.0f}" for each in both) for both in (starts, closes)]
    speeds = [rate(num_envs * ours), rate(num_envs * theirs), verdict(ours / theirs, None)[0]]
    return [env if isinstance(env, str) else "Dict, in Python", f"{num_envs:,}", *speeds, *times]


def beside_actors() -> str:
    header = ["Env", "Envs", "envyard", "Actors", "Ratio", "Start-up, ms", "Close, ms"]
    return markdown(header, [size_row(*size) for size in SIZES])


TABLES = {"ray": beside_local, "ray-sizes": beside_actors}


def offline_tables(script: str, names: Iterable[str]) -> Tables:
    """Each table as the script prints it where Ray is installed, and no other host can be reached."""
    for name in names:
        command = [str(ROOT / "scripts/offline"), str(ROOT / ".venvs/trainers/bin/python"), script, name]
        yield name, subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def tables() -> Tables:
    return offline_tables(__file__, TABLES)


if __name__ == "__main__":
    import ray

    ray.init(log_to_driver=False, include_dashboard=False)
    print(TABLES[sys.argv[1]]())
