"""Checkpoints by replay, and crash files."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import envyard
from timing import Tables, markdown, random_actions, stepper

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


def tables() -> Tables:
    heads = ["Env", f"{STEPS:,} steps", "`snapshot`", "`restore`", "Bytes", "`envyard.replay`"]
    yield "replays", markdown(heads, [replay_row(env) for env in ("HalfCheetah-v5", "LunarLander-v3")])
