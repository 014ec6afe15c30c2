"""Workers die at random moments, and nothing else is disturbed."""

import gc
import logging
import os
import random
import signal
import threading

import envyard
import numpy as np
import pytest
from support import children, resident_mib, resources


@pytest.mark.parametrize(
    ("kills", "steps"), [(5, 2_000), pytest.param(200, 1_000_000, marks=[pytest.mark.full, pytest.mark.timeout(1800)])]
)
def test_killing_workers_disturbs_no_other_and_leaks_nothing(kills, steps, caplog):
    caplog.set_level(logging.ERROR, "envyard")
    rng, actions = random.Random(0), np.random.default_rng(0).integers(2, size=(997, 6))
    gc.collect()
    before, strangers = resources(), set(children())
    envs, undisturbed = (
        envyard.make_vec("CartPole-v1", 6, backend="python", workers=3, restarts=kills),
        envyard.make_vec("CartPole-v1", 6),
    )
    envs.reset(seed=0), undisturbed.reset(seed=0)
    # Envs 0 and 1 live in the first worker, which is spared.
    spared, killed, killer = strangers | {next(pid for pid in children() if pid not in strangers)}, set(), None
    due, restarts, memory = sorted(rng.sample(range(steps - 500), kills), reverse=True), 0, None

    def kill(victim):
        killed.add(victim)
        os.kill(victim, signal.SIGKILL)

    step = 0
    while step < steps or due or restarts < kills:
        # One at a time, so that every kill shows as a restart of its own.
        if due and step >= due[-1] and restarts == len(killed) and not (killer and killer.is_alive()):
            due.pop()
            killer = threading.Timer(rng.random() / 500, kill, [rng.choice(sorted(set(children()) - killed - spared))])
            killer.start()
        *ours, infos = envs.step(actions[step % 997])
        theirs = undisturbed.step(actions[step % 997])
        assert all(a[:2].tobytes() == b[:2].tobytes() for a, b in zip(ours, theirs))
        restarts += infos["restarted"].sum() // 2 if "restarted" in infos else 0
        memory = resident_mib() if step == steps // 10 else memory
        step += 1
    killer.join()
    assert restarts == kills and resident_mib() - memory < 5
    envs.close(), undisturbed.close()
    assert resources() == before
