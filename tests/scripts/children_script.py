import dataclasses
import multiprocessing as mp
import time

from pools import Probe, make, show

OFFSET = 0


@dataclasses.dataclass
class Answer:
    value: int


def prepare(offset):
    global OFFSET
    OFFSET = offset


def solve(number):
    return Answer(number * number + OFFSET)


def look(_):
    found = []
    for method in ("fork", "spawn"):
        with mp.get_context(method).Pool(1, prepare, (100,)) as pool:
            found.append(pool.apply(solve, (3,)).value)
    sleeper = mp.get_context("fork").Process(target=time.sleep, args=(600,))
    sleeper.start(), sleeper.terminate(), sleeper.join()
    return [*found, sleeper.exitcode]


if __name__ == "__main__":
    show(make([lambda: Probe(look, 3)] * 2), steps=0)
