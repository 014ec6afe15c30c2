"""What scripts/check-install runs in each new venv: `installed.py package`, or `installed.py footprint WHEEL`."""

import importlib.metadata
import os
import re
import sys
import time
from pathlib import Path

import envyard

MAX_WHEEL_MB = 10
MAX_START_SECONDS = 1
MAX_ADDED_MIB = 110


def package() -> None:
    """The package is the venv's own, is whole, and plays the same episode natively and in a worker."""
    folder = Path(envyard.__file__).parent
    assert folder.is_relative_to(sys.prefix), folder
    assert (folder / "py.typed").exists() and (folder / "_native.pyi").exists()
    needs = {re.split(r"[^\w-]", line)[0] for line in importlib.metadata.requires("envyard") or []}
    assert needs == {"numpy", "gymnasium", "cloudpickle", "typing-extensions"}, needs
    assert {"LICENSE-MIT", "LICENSE-APACHE"} <= {file.name for file in importlib.metadata.files("envyard") or []}

    def play(backend: str) -> list[bytes]:
        envs = envyard.make_vec("CartPole-v1", 2, backend=backend)
        envs.reset(seed=0)
        return [envs.step([0, 1])[0].tobytes() for _ in range(30)]

    assert play("native") == play("python")


def resident_mib(pid: int) -> float:
    """Of a process and all below it. Pages that they share count for each."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    children = [child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(resident_mib(int(child)) for child in children)


def start_workers() -> tuple[float, float]:
    """The seconds and the memory that 64 CartPoles take to their first observation. The limits are for two cores."""
    before, started = resident_mib(os.getpid()), time.perf_counter()
    envs = envyard.make_vec("CartPole-v1", 64, backend="python", workers=2)
    envs.reset(seed=0)
    taken = time.perf_counter() - started, resident_mib(os.getpid()) - before
    envs.close()
    return taken


def footprint(wheel: str) -> None:
    """The best of five starts counts, since a busy machine says nothing about us."""
    megabytes = os.path.getsize(wheel) / 1e6
    seconds, added = zip(*(start_workers() for _ in range(5)))
    print(f"the wheel has {megabytes:.1f} MB; 64 CartPoles start in {min(seconds):.2f} s and add {max(added):.0f} MiB")
    assert megabytes < MAX_WHEEL_MB and min(seconds) < MAX_START_SECONDS and max(added) < MAX_ADDED_MIB


if __name__ == "__main__":
    package() if sys.argv[1] == "package" else footprint(sys.argv[2])
