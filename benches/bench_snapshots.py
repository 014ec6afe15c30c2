"""The time to snapshot and to restore."""

import envyard
from timing import Tables, markdown, race

WORK = [("CartPole-v1", 1, "native"), ("CartPole-v1", 4096, "native"), ("Taxi-v4", 4096, "native")]
WORK += [("CartPole-v1", 16, "python"), ("MiniGrid-Empty-8x8-v0", 16, "python")]


def row(env: str, num_envs: int, backend: str) -> list[object]:
    with envyard.make_vec(env, num_envs, backend=backend) as envs:
        envs.reset(seed=0)
        data = envs.snapshot()
        rates = race(
            {
                "snapshot": lambda calls: [envs.snapshot() for _ in range(calls)],
                "restore": lambda calls: [envs.restore(data) for _ in range(calls)],
            }
        )
    return [env, num_envs, backend, f"{len(data):,}", *(f"{1e6 / per_second:,.0f} µs" for per_second in rates.values())]


def tables() -> Tables:
    yield (
        "snapshots",
        markdown(["Env", "Envs", "Backend", "Bytes", "Snapshot", "Restore"], [row(*work) for work in WORK]),
    )
