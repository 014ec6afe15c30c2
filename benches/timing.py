"""Times contenders in turns, so that a slow spell of the machine hits all of them."""

import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/benchmarks.md"
Tables = Iterator[tuple[str, str]]
"""What a suite's `tables()` yields: a marker's name and a Markdown table."""
Runner = Callable[[int], object]
"""Makes that many calls."""


def stepper(envs: Any, actions: Sequence[Any], pause: float = 0.0) -> Runner:
    """Resets a vector env, and steps it through prepared actions. The caller is busy for `pause` between steps."""
    envs.reset()
    endless, step, clock = itertools.cycle(actions), envs.step, time.perf_counter

    def run(calls: int) -> None:
        for action in itertools.islice(endless, calls):
            step(action)

    def run_with_pauses(calls: int) -> None:
        for action in itertools.islice(endless, calls):
            step(action)
            until = clock() + pause
            while clock() < until:
                pass

    return run_with_pauses if pause else run


def random_actions(envs: Any) -> list[Any]:
    """Batches of actions: too many for a branch predictor to learn."""
    envs.action_space.seed(0)
    return [envs.action_space.sample() for _ in range(max(16, min(1024, 2**16 // envs.num_envs)))]


def race(runners: Mapping[str, Runner], seconds: float = 0.1, rounds: int = 5) -> dict[str, float]:
    """Each runner's median calls a second, over turns of about `seconds`."""

    def timed(run: Runner, calls: int) -> float:
        started = time.perf_counter()
        run(calls)
        return time.perf_counter() - started

    calls = dict.fromkeys(runners, 1)
    for name, run in runners.items():
        while (taken := timed(run, calls[name])) < seconds / 4:
            calls[name] *= 2
        calls[name] = max(1, round(calls[name] * seconds / taken))
    turns = [{name: calls[name] / timed(run, calls[name]) for name, run in runners.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in runners}


def from_rust(env: str, num_envs: int, *flags: str) -> float:
    """Env-steps a second through the Rust interface, as `envyard bench` reports them."""
    command = [str(ROOT / "target/release/envyard"), "bench", env, f"--envs={num_envs}", f"--python={sys.executable}"]
    printed = subprocess.run([*command, "--seconds=0.4", "--json", *flags], check=True, stdout=subprocess.PIPE)
    return float(json.loads(printed.stdout)["steps_per_second"])


def resident_mib(process: str, kind: str) -> float:
    """`VmRSS` is the memory now and `VmHWM` its peak. The peak of `getrusage` would start at the parent's."""
    return int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def rate(per_second: float) -> str:
    """Three digits, with k or M."""
    scale, unit = (1e6, "M") if per_second >= 999_500 else (1e3, "k") if per_second >= 999.5 else (1, "")
    return f"{per_second / scale:.3g}{unit}"


def duration(seconds: float) -> str:
    """Three digits, with a unit."""
    scale, unit = next(it for it in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")] if seconds >= 0.9995 * it[0])
    return f"{seconds / scale:.3g} {unit}"


def verdict(ratio: float, target: float | None) -> list[str]:
    """The cells of a ratio and of its target."""
    shown = f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x"
    return [f"**{shown}**", "" if target is None else f"{target:g}x" + ("" if ratio >= target else " (missed)")]


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table."""
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def cells(row: str) -> list[str]:
    """The cells of one line of a table."""
    return row[2:-2].split(" | ")


def without_targets(table: str) -> str:
    """The table as the docs show it. Targets are for those who work on envyard, and only `benches/run` prints them."""
    header, _, *rows = map(cells, table.splitlines())
    kept = [column for column, name in enumerate(header) if name != "Target"]
    return markdown([header[column] for column in kept], ([row[column] for column in kept] for row in rows))
