"""The time that the PPO in Rust takes to learn, beside SB3's. The file runs anew where SB3 is installed."""

import re
import statistics
import subprocess
import sys
import time
from typing import Any

from timing import ROOT, Tables, markdown, verdict

SEEDS = range(3)
GOALS = {"CartPole-v1": 475, "Hopper-v5": 1500}
OURS, THEIRS = "`ppo.rs` on candle", "SB3 on `DummyVecEnv`"
Run = tuple[int, float]
"""The steps and the seconds that one training has taken."""


def train_with_sb3(env: str, seed: int, with_envyard: bool) -> None:
    """SB3's PPO with the settings, the network and the rule for stopping of `ppo.rs`."""
    import envyard.sb3
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)  # The network is too small to gain from more.
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of torch, which is not training.
    started = time.perf_counter()
    envs = (envyard.sb3.make_vec if with_envyard else make_vec_env)(env, 16)
    settings: dict[str, Any] = {"learning_rate": 1e-3, "n_steps": 128, "batch_size": 256}
    if env == "Hopper-v5":
        settings |= {"n_epochs": 5, "learning_rate": 5e-4, "gamma": 0.995, "gae_lambda": 0.97}
        envs = VecNormalize(envs, gamma=settings["gamma"])
    network = {"activation_fn": torch.nn.ReLU}
    model = PPO("MlpPolicy", envs, policy_kwargs=network, seed=seed, device="cpu", **settings)

    def is_solved() -> bool:
        returns = [episode["r"] for episode in model.ep_info_buffer]
        return len(returns) == 100 and statistics.fmean(returns) >= GOALS[env]

    model.learn(1_000_000, callback=lambda *_: model.num_timesteps % (16 * 128) > 0 or not is_solved())
    outcome = "solved" if is_solved() else "not solved"
    print(f"SB3: {outcome} after {model.num_timesteps} steps, in {time.perf_counter() - started:.2f} s")


def solve(command: list[str], env: str, seed: int) -> Run:
    printed = subprocess.run([*command, env, str(seed)], check=True, stdout=subprocess.PIPE, text=True).stdout
    [(steps, seconds)] = re.findall(r": solved after (\d+) steps, in (\S+) s", printed)
    return int(steps), float(seconds)


def table(env: str, trainers: dict[str, list[str]], target: float | None) -> str:
    turns = [{name: solve(command, env, seed) for name, command in trainers.items()} for seed in SEEDS]
    medians = {name: statistics.median(turn[name][1] for turn in turns) for name in trainers}

    def row(name: str) -> list[str]:
        steps, seconds = zip(*(turn[name] for turn in turns))
        each = [", ".join(f"{count / 1000:.0f}k" for count in steps), ", ".join(f"{it:.1f}" for it in seconds)]
        ratio = verdict(medians[THEIRS] / medians[name], target if name == OURS else None)
        return [name, *each, f"**{medians[name]:.1f} s**", *(ratio if name != THEIRS else ["", ""])]

    return markdown(["Trainer", "Steps", "Seconds", "Median", "Ratio", "Target"], map(row, trainers))


def tables() -> Tables:
    build = (
        "cargo build --quiet --release -p envyard --no-default-features --features candle,classic,mujoco --example ppo"
    )
    subprocess.run(build.split(), check=True, cwd=ROOT)
    ours = ["env", "RAYON_NUM_THREADS=1", str(ROOT / "target/release/examples/ppo")]
    sb3 = [str(ROOT / ".venvs/trainers/bin/python"), __file__]
    yield "ppo", table("CartPole-v1", {OURS: ours, "SB3 on envyard": [*sb3, "envyard"], THEIRS: [*sb3, "dummy"]}, None)
    yield "ppo-hopper", table("Hopper-v5", {OURS: ours, THEIRS: [*sb3, "dummy"]}, 3)


if __name__ == "__main__":
    train_with_sb3(sys.argv[2], int(sys.argv[3]), sys.argv[1] == "envyard")
