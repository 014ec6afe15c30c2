"""One pool on 1 thread, 2, 4 and so on up to all cores, beside EnvPool and beside what the machine allows.

The machine's limit is the same envs split among processes that never wait for each other. It is below the number of
cores where those share execution units, caches or a power budget.
"""

import multiprocessing
import os
import time
from typing import Any, NamedTuple

import envyard
from timing import Tables, duration, markdown, race, random_actions, rate, stepper, verdict

CORES = len(os.sched_getaffinity(0))
THREADS = sorted({*(2**power for power in range(CORES.bit_length())), CORES})
TARGET_SHARE = 13 / 16
"""Of a speed-up by the number of cores."""
SETTLING_SECONDS = 0.3
"""Atari's code is translated meanwhile, and episodes that started together drift apart."""


class Work(NamedTuple):
    name: str
    env: str
    num_envs: int
    options: dict[str, Any]
    peer: str | None

    def make(self, num_envs: int, workers: int) -> Any:
        return envyard.make_vec(self.env, num_envs, workers=workers, **self.options)


PONG = {"preprocess": "ale", "repeat_action_probability": 0.0}
WORK = [
    Work("CartPole", "CartPole-v1", 16_384, {}, "CartPole-v1"),
    Work("CartPole", "CartPole-v1", 262_144, {}, None),
    Work("Pong", "ALE/Pong-v5", 64, PONG, "Pong-v5"),
    Work("Pong", "ALE/Pong-v5", 512, PONG, None),
    Work("LunarLander", "LunarLander-v3", 256, {}, "LunarLander-v3"),
    Work("LunarLander", "LunarLander-v3", 4096, {}, "LunarLander-v3"),
    Work("Ant", "Ant-v5", 64, {}, "Ant-v5"),
    Work("Ant", "Ant-v5", 1024, {}, "Ant-v5"),
    Work("Acrobot in workers", "Acrobot-v1", 64, {"backend": "python"}, None),
    Work("Acrobot in workers", "Acrobot-v1", 1024, {"backend": "python"}, None),
]


def calls_within(run: Any, seconds: float) -> float:
    """Calls a second."""
    calls, started = 0, time.perf_counter()
    while (taken := time.perf_counter() - started) < seconds:
        run(4)
        calls += 4
    return calls / taken


def settled(envs: Any, actions: list[Any]) -> Any:
    run = stepper(envs, actions)
    calls_within(run, SETTLING_SECONDS)
    return run


def play_apart(work: Work, together: Any, rates: Any) -> None:
    with work.make(work.num_envs // CORES, 0 if "backend" in work.options else 1) as envs:
        run = settled(envs, random_actions(envs))
        together.wait()
        rates.put(calls_within(run, 0.5) * envs.num_envs)
        # The others are still being timed.
        calls_within(run, 0.1)


def unconnected(work: Work) -> float:
    """Env-steps a second of one process for each core, each with its share of the envs."""
    context = multiprocessing.get_context("spawn")
    together, rates = context.Barrier(CORES), context.Queue()
    processes = [context.Process(target=play_apart, args=(work, together, rates)) for _ in range(CORES)]
    for process in processes:
        process.start()
    total: float = sum(rates.get(timeout=120) for _ in processes)
    for process in processes:
        process.join()
    return total


def row(work: Work) -> list[object]:
    # Not at the top, where every process of `unconnected` would pay for it.
    import envpool

    pools = {str(threads): work.make(work.num_envs, threads) for threads in THREADS}
    actions = random_actions(pools["1"])
    if work.peer:
        pools["peer"] = envpool.make_gymnasium(work.peer, num_envs=work.num_envs, num_threads=CORES)
    calls = race({name: settled(envs, actions) for name, envs in pools.items()})
    for envs in pools.values():
        envs.close()
    one, best = calls["1"], calls[str(CORES)]
    between = [f"{calls[str(threads)] / one:.1f}x" for threads in THREADS[1:-1]]
    limit = f"{unconnected(work) / work.num_envs / one:.1f}x"
    peer = [rate(calls["peer"] * work.num_envs), verdict(best / calls["peer"], None)[0]] if work.peer else ["", ""]
    scaled = verdict(best / one, CORES * TARGET_SHARE)
    return [
        work.name,
        f"{work.num_envs:,}",
        duration(1 / one),
        *between,
        *scaled,
        limit,
        rate(best * work.num_envs),
        *peer,
    ]


def tables() -> Tables:
    speed_ups = [f"{threads} threads" for threads in THREADS[1:-1]]
    header = ["Env", "Envs", "A step on 1 thread", *speed_ups, f"{CORES} threads", "Target", "The machine's limit"]
    yield "cores", markdown([*header, "envyard", "EnvPool", "Ratio"], map(row, WORK))
