"""The native MuJoCo ids, and runs of them that can be compared across processes.

As a script it prints the digests of one run: `mujoco_runs.py native|reference ID STEPS mixed|pushing`.
"""

import sys
import warnings
import zlib

import envyard
import gymnasium as gym
import numpy as np

TASKS = [
    *("InvertedPendulum", "InvertedDoublePendulum", "Reacher", "Swimmer", "Hopper", "HalfCheetah", "Walker2d"),
    *("Ant", "Humanoid", "HumanoidStandup", "Pusher"),
]
IDS = [f"{task}-{version}" for task in TASKS for version in ("v4", "v5") if (task, version) != ("Pusher", "v4")]
NUM_ENVS = 9


def mixed_actions(space, rng):
    """For a batch: of every three envs, one acts at random, one at the bounds, and one not at all."""
    actions = rng.uniform(space.low, space.high).astype(np.float32)
    actions[1::3] = np.sign(actions[1::3]) * space.high[1::3]
    actions[2::3] = 0
    return actions


def mixed_policy(space, observations, rng):
    return mixed_actions(space, rng)


def pushing_policy(space, observations, rng):
    """For a batch of Pushers: lowers the hand to the object's height, and chases the object with it, unsteadily."""
    angles, speeds, hand, target = np.split(observations[:, :20], [7, 14, 17], axis=1)
    shoulder = np.array([0, -0.6])
    (hand_x, hand_y), (x, y) = (hand[:, :2] - shoulder).T, (target[:, :2] - shoulder).T
    torques = rng.uniform(-1, 1, angles.shape) - 0.3 * speeds
    torques[:, 0] += 10 * (hand_x * y - hand_y * x) - 0.7 * speeds[:, 0]
    torques[:, 1] += 20 * (hand[:, 2] - target[:, 2]) - 0.7 * speeds[:, 1]
    torques[:, 3] += 5 * (x * x + y * y - hand_x * hand_x - hand_y * hand_y) - 0.2
    torques[:, 2] -= 2 * angles[:, 2]
    return torques.astype(np.float32)


class FloatInfos(gym.Wrapper):
    """Gymnasium's vector env would cut all envs' numbers to integers if the first env reported one."""

    def step(self, action):
        *results, info = self.env.step(action)
        return *results, {key: np.float64(value) for key, value in info.items()}


def digests(envs, steps, policy):
    """A checksum of all that each call returns, until the envs have made `steps` steps between them."""

    def digest(results):
        *arrays, infos = results
        numbers = [infos[key].astype(np.float64).tobytes() + key.encode() for key in sorted(infos)]
        return zlib.crc32(b"".join([*(array.tobytes() for array in arrays), *numbers]))

    results = envs.reset(seed=100)
    rng, found, resetting = np.random.default_rng(1), [digest(results)], 0
    while steps > 0:
        results = envs.step(policy(envs.action_space, results[0], rng))
        found.append(digest(results))
        steps, resetting = steps - envs.num_envs + resetting, (results[2] | results[3]).sum()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    side, name, steps, policy = sys.argv[1:]
    if side == "native":
        envs = envyard.make_vec(name, NUM_ENVS, backend="native", workers=1)
    else:
        envs = gym.make_vec(name, NUM_ENVS, "sync", wrappers=[FloatInfos])
    print(*digests(envs, int(steps), {"mixed": mixed_policy, "pushing": pushing_policy}[policy]))
