"""Stops a PPO run on a Python MuJoCo env, resumes it in a new process, and ends with the same weights."""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import envyard.sb3
import numpy as np
import torch
from stable_baselines3 import PPO

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=4096, help="before the stop, and again after it")
parser.add_argument("--resume", type=Path, metavar="FOLDER")
arguments = parser.parse_args()
torch.set_num_threads(1)  # The order of a sum must not depend on the threads.


def make_envs(workers):
    return envyard.sb3.make_vec("Hopper-v5", 4, backend="python", workers=workers)


def save_checkpoint(model, folder):
    model.save(folder / "model.zip")
    states = model.env.snapshot(), torch.get_rng_state(), np.random.get_state()
    (folder / "states").write_bytes(pickle.dumps(states))


def load_checkpoint(envs, folder):
    model = PPO.load(folder / "model.zip", envs, device="cpu", force_reset=False)
    snapshot, torch_state, numpy_state = pickle.loads((folder / "states").read_bytes())
    envs.restore(snapshot)
    torch.set_rng_state(torch_state)
    np.random.set_state(numpy_state)
    return model


if arguments.resume:
    model = load_checkpoint(make_envs(workers=2), arguments.resume)
    model.learn(arguments.steps, reset_num_timesteps=False)
    torch.save(model.policy.state_dict(), arguments.resume / "weights")
    sys.exit()

with tempfile.TemporaryDirectory() as name:
    model = PPO("MlpPolicy", make_envs(workers=1), n_steps=64, n_epochs=2, seed=0, device="cpu")
    model.learn(arguments.steps)
    save_checkpoint(model, Path(name))

    # This run goes on as if nothing had happened, and another takes over from the checkpoint.
    model.learn(arguments.steps, reset_num_timesteps=False)
    subprocess.run([sys.executable, __file__, f"--steps={arguments.steps}", f"--resume={name}"], check=True)
    resumed = torch.load(Path(name) / "weights")

are_equal = all(torch.equal(resumed[key], weights) for key, weights in model.policy.state_dict().items())
print(f"after {model.num_timesteps} steps the weights are {'equal' if are_equal else 'different'}")
