"""The time that the PPO in Rust takes to solve CartPole, beside SB3's. The file runs anew where SB3 is installed."""

import re
import statistics
import subprocess
import sys
import time

from timing import ROOT, Tables, markdown

SEEDS = range(3)


def train_with_sb3(seed: int, with_envyard: bool) -> None:
    """SB3's PPO with the settings, the network and the rule for stopping of `ppo.rs`."""
    import envyard.sb3
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)  # The network is too small to gain from more.
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of torch, which is not training.
    started = time.perf_counter()
    envs = (envyard.sb3.make_vec if with_envyard else make_vec_env)("CartPole-v1", 16)
    network = {"activation_fn": torch.nn.ReLU}
    model = PPO("MlpPolicy", envs, 1e-3, n_steps=128, batch_size=256, policy_kwargs=network, seed=seed, device="cpu")

    def goes_on(*_: object) -> bool:
        if model.num_timesteps % (16 * 128):
            return True
        returns = [episode["r"] for episode in model.ep_info_buffer]
        return len(returns) < 100 or statistics.fmean(returns) < 475

    model.learn(500_000, callback=goes_on)
    verdict = "not solved" if goes_on() else "solved"
    print(f"SB3: {verdict} after {model.num_timesteps} steps, in {time.perf_counter() - started:.2f} s")


def solve(command: list[str], seed: int) -> tuple[int, float]:
    printed = subprocess.run([*command, str(seed)], check=True, stdout=subprocess.PIPE, text=True).stdout
    [(steps, seconds)] = re.findall(r": solved after (\d+) steps, in (\S+) s", printed)
    return int(steps), float(seconds)


def row(name: str, runs: list[tuple[int, float]]) -> list[str]:
    steps, seconds = zip(*runs)
    spread = f"{min(seconds):.1f} to {max(seconds):.1f} s"
    return [name, f"{statistics.median(steps):,}", f"**{statistics.median(seconds):.1f} s**", spread]


def tables() -> Tables:
    build = "cargo build --quiet --release -p envyard --no-default-features --features candle,classic --example ppo"
    subprocess.run(build.split(), check=True, cwd=ROOT)
    sb3 = [str(ROOT / ".venvs/trainers/bin/python"), __file__]
    trainers = {
        "`ppo.rs` on candle": ["env", "RAYON_NUM_THREADS=1", str(ROOT / "target/release/examples/ppo"), "CartPole-v1"],
        "SB3 on envyard": [*sb3, "envyard"],
        "SB3 on `DummyVecEnv`": [*sb3, "dummy"],
    }
    turns = [{name: solve(command, seed) for name, command in trainers.items()} for seed in SEEDS]
    rows = [row(name, [turn[name] for turn in turns]) for name in trainers]
    yield "ppo", markdown(["Trainer", "Steps", "Time to solve", "Range"], rows)


if __name__ == "__main__":
    train_with_sb3(int(sys.argv[2]), sys.argv[1] == "envyard")
