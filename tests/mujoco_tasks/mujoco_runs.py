"""The native MuJoCo ids, and runs of them that can be compared across processes.

As a script it prints the digests of one run: `mujoco_runs.py native|reference ID STEPS`.
"""

import sys
import warnings
import zlib

import envyard
import gymnasium as gym
import numpy as np

TASKS = [
    *("InvertedPendulum", "InvertedDoublePendulum", "Reacher", "Swimmer", "Hopper", "HalfCheetah", "Walker2d"),
    *("Ant", "Humanoid", "HumanoidStandup"),
]
IDS = [f"{task}-{version}" for task in TASKS for version in ("v4", "v5")]
NUM_ENVS = 9


def mixed_actions(space, rng):
    """For a batch: of every three envs, one acts at random, one at the bounds, and one not at all."""
    actions = rng.uniform(space.low, space.high).astype(np.float32)
    actions[1::3] = np.sign(actions[1::3]) * space.high[1::3]
    actions[2::3] = 0
    return actions


class FloatInfos(gym.Wrapper):
    """Gymnasium's vector env would cut all envs' numbers to integers if the first env reported one."""

    def step(self, action):
        *results, info = self.env.step(action)
        return *results, {key: np.float64(value) for key, value in info.items()}


def digests(envs, steps):
    """A checksum of all that each call returns, until the envs have made `steps` steps between them."""

    def digest(results):
        *arrays, infos = results
        numbers = [infos[key].astype(np.float64).tobytes() + key.encode() for key in sorted(infos)]
        return zlib.crc32(b"".join([*(array.tobytes() for array in arrays), *numbers]))

    rng, found, resetting = np.random.default_rng(1), [digest(envs.reset(seed=100))], 0
    while steps > 0:
        results = envs.step(mixed_actions(envs.action_space, rng))
        found.append(digest(results))
        steps, resetting = steps - envs.num_envs + resetting, (results[2] | results[3]).sum()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    side, name, steps = sys.argv[1:]
    if side == "native":
        envs = envyard.make_vec(name, NUM_ENVS, backend="native", workers=1)
    else:
        envs = gym.make_vec(name, NUM_ENVS, "sync", wrappers=[FloatInfos])
    print(*digests(envs, int(steps)))
