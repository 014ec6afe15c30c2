import random
from random import gauss

import numpy as np
from pools import Probe, make


def eager(_):
    return [np.random.rand(), np.random.normal(), random.random(), gauss(0, 1)]


def late(env):
    return eager(env) if env.steps > 50 else [0] * 4


for look in (eager, late):
    envs = make([lambda look=look: Probe(look, 4)] * 4)
    # As trainers do, this seeds after the envs are built.
    np.random.seed(1), random.seed(2)
    envs.reset(seed=0)
    snapshot = envs.snapshot()
    runs = []
    for _ in range(2):
        runs.append([envs.step([0] * 4)[0].tolist() for _ in range(53)][-3:])
        envs.restore(snapshot)
    assert runs[0] == runs[1] and len(np.unique(runs[0])) == 3 * 4 * 4
    assert (np.random.rand(), random.random()) == (np.random.RandomState(1).rand(), random.Random(2).random())
    print(runs[0])
    envs.close()
