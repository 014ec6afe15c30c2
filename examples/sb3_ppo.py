"""Stable-Baselines3's PPO solves CartPole. One line differs from a script without envyard."""

import argparse
import time

import envyard.sb3
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--env", default="CartPole-v1")
parser.add_argument("--steps", type=int, default=50_000)
parser.add_argument("--without-envyard", action="store_true")
arguments = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.

started = time.perf_counter()
envs = make_vec_env(arguments.env, 16) if arguments.without_envyard else envyard.sb3.make_vec(arguments.env, 16)
model = PPO("MlpPolicy", envs, n_steps=128, batch_size=256, learning_rate=1e-3, seed=0, device="cpu")
model.learn(arguments.steps)
print(f"trained in {time.perf_counter() - started:.1f} s")

mean_return, _ = evaluate_policy(model, envs, n_eval_episodes=32)
print(f"mean return {mean_return:.1f}")
