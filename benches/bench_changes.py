"""Changing, copying and asking envs while they run, beside the same job on the envs of Gymnasium's `SyncVectorEnv`."""

import contextlib
import copy
import pickle
from collections.abc import Callable
from typing import Any

import envyard
import gymnasium as gym
import numpy as np
from bench_everywhere import HEADER, Rows, repeating, row
from timing import Tables, markdown, random_actions

Job = tuple[Callable[[], object], Callable[[], object]]


def jobs(ours: Any, peer: Any) -> dict[str, Job]:
    """For each job, our call and what does the same in Gymnasium."""
    count, actions = ours.num_envs, random_actions(ours)[0]
    half, others, gravities = np.arange(count) % 2 == 0, range(1, count), list(np.linspace(9, 10, count).tolist())

    def step_half() -> None:
        for index in np.flatnonzero(half):
            if any(peer.envs[index].step(actions[index])[2:4]):
                peer.envs[index].reset()

    def reseed() -> None:
        for seed, env in enumerate(peer.envs):
            env.unwrapped.np_random = np.random.default_rng(seed)

    found: dict[str, Job] = {
        "a step of half the envs": (lambda: ours.step(actions, mask=half), step_half),
        "`copy_env` to all others": (
            lambda: ours.copy_env(0, others),
            lambda: [copy.deepcopy(peer.envs[0]) for _ in others],
        ),
        "`snapshot_env` and `restore_env`": (
            lambda: ours.restore_env(1, ours.snapshot_env(0)),
            lambda: pickle.loads(pickle.dumps(peer.envs[0])),
        ),
        "`reseed`": (lambda: ours.reseed(0), reseed),
        "`set_attr`": (lambda: ours.set_attr("gravity", gravities), lambda: peer.set_attr("gravity", gravities)),
        "`get_attr`": (lambda: ours.get_attr("gravity"), lambda: peer.get_attr("gravity")),
    }
    if ours.backend == "python":
        found["`apply`"] = (lambda: ours.apply(str), lambda: list(map(str, peer.envs)))
    return found


def rows() -> Rows:
    for backend, count in [("native", 5), ("native", 700), ("python", 5), ("python", 70)]:
        name = "CartPole" + " in workers" * (backend == "python")
        with (
            envyard.make_vec("CartPole-v1", count, backend=backend) as ours,
            contextlib.closing(gym.make_vec("CartPole-v1", count, "sync")) as peer,
        ):
            ours.reset(seed=0), peer.reset(seed=0)
            for job, (call, theirs) in jobs(ours, peer).items():
                yield row("`make_vec`", f"{name}: {job}", count, repeating(call), {"Sync": repeating(theirs)}, 3)


def tables() -> Tables:
    yield "changes", markdown(HEADER, rows())
