import multiprocessing as mp
from multiprocessing import shared_memory

import maze
import numpy as np
from pools import Probe, make

level, total, row, raw = mp.Value("i", 1), mp.Value("q", 0), mp.Array("d", 2), mp.RawArray("d", 3)
view, queue, manager = np.frombuffer(raw)[1:], mp.get_context("spawn").Queue(), mp.Manager()
notes, block = manager.dict(stage=1), shared_memory.SharedMemory(create=True, size=16)
cells, maze.LEVEL = np.ndarray(2, np.int64, block.buf), mp.Value("i", 1)


def look(env):
    for _ in range(50):
        with total.get_lock():
            total.value += 1
    queue.put(env.steps)
    by_name = shared_memory.SharedMemory(block.name)
    numbers = [level.value, row[1], view[0], notes["stage"], cells[1], block.buf[0], by_name.buf[0], maze.LEVEL.value]
    by_name.close()
    return numbers


envs = make([lambda: Probe(look, 8)] * 3)
print(envs.reset()[0].tolist())
level.value, row[1], raw[1], notes["stage"], cells[:], maze.LEVEL.value = 2, 3, 4, 5, (6, 7), 8
print(envs.step([0] * 3)[0].tolist(), total.value, sorted(queue.get() for _ in range(6)))
envs.close()
shared_memory.SharedMemory(block.name).unlink()
