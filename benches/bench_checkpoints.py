"""Checkpoints by replay, crash files, changes to running envs, search, and timings."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import envyard
import numpy as np
from timing import Tables, markdown, race, random_actions, stepper

STEPS = 2000


def seconds(work: Callable[[], object]) -> str:
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f} s"


def replay_row(env: str) -> list[object]:
    with envyard.make_vec(env, 2, backend="python") as envs, tempfile.TemporaryDirectory() as folder:
        run, saved, file = stepper(envs, random_actions(envs)), [], Path(folder) / "crash"
        row = [env, seconds(lambda: run(STEPS)), seconds(lambda: saved.append(envs.snapshot()))]
        row += [seconds(lambda: envs.restore(saved[0])), f"{len(saved[0]):,}"]
        try:
            envs.apply(lambda _: 1 / 0, 0)
        except envyard.EnvError as error:
            error.save(file)

        def reproduce() -> None:
            with contextlib.suppress(ZeroDivisionError):
                envyard.replay(file)

        return [*row, seconds(reproduce)]


def call_column(num_envs: int, backend: str) -> dict[str, str]:
    with contextlib.ExitStack() as stack:
        envs, timed, changed, optioned = (
            stack.enter_context(envyard.make_vec("CartPole-v1", num_envs, backend=backend, workers=1, timings=timings))
            for timings in (False, True, False, False)
        )
        changed.set_attr("gravity", 5.0)
        optioned.autoreset_options = {"low": -0.05, "high": 0.05}
        actions, half, others = random_actions(envs), np.arange(num_envs) % 2 == 0, list(range(1, num_envs))
        runners = {
            "`step`": stepper(envs, actions),
            "`step` with `timings=True`": stepper(timed, actions),
            "`step` with another `gravity`": stepper(changed, actions),
            "`step` with `autoreset_options`": stepper(optioned, actions),
        }
        data = envs.snapshot_env(0)
        calls: dict[str, Callable[[], Any]] = {
            "`step` of half the envs": lambda: envs.step(actions[0], mask=half),
            "`copy_env` to all others": lambda: envs.copy_env(0, others),
            "`snapshot_env`": lambda: envs.snapshot_env(0),
            "`restore_env`": lambda: envs.restore_env(1, data),
            "`reseed`": lambda: envs.reseed(0),
            "`set_attr`": lambda: changed.set_attr("gravity", 5.0),
        }
        if backend == "python":
            calls["`apply`"] = lambda: envs.apply(id)
        runners |= {name: lambda count, call=call: [call() for _ in range(count)] for name, call in calls.items()}
        return {name: f"{1e6 / rate:,.1f} µs" for name, rate in race(runners, seconds=0.05).items()}


def tables() -> Tables:
    heads = ["Env", f"{STEPS:,} steps", "`snapshot`", "`restore`", "Bytes", "`envyard.replay`"]
    yield "replays", markdown(heads, [replay_row(env) for env in ("HalfCheetah-v5", "LunarLander-v3")])
    pools = [(8, "native"), (1024, "native"), (8, "python")]
    columns = [call_column(*pool) for pool in pools]
    rows = [[name, *(column.get(name, "") for column in columns)] for name in columns[-1]]
    yield "changes", markdown(["Call", *(f"{count:,} {backend}" for count, backend in pools)], rows)
