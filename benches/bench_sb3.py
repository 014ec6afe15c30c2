"""The Stable-Baselines3 adapter beside SB3's own vector envs. The file runs anew where SB3 is installed."""

import contextlib
import re
import subprocess
import sys
from typing import Any

import numpy as np
from timing import ROOT, Tables, markdown, race, rate, stepper, verdict

PYTHON = str(ROOT / ".venvs/trainers/bin/python")
EXAMPLES = [("sb3_ppo.py", "CartPole-v1", 50_000), ("sb3_ppo.py", "LunarLander-v3", 50_000)]
EXAMPLES += [("atari_ppo.py", "PongNoFrameskip-v4", 2048)]


def stepping() -> str:
    import envyard.sb3
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

    # Forking spares each of sixteen workers the import of torch. It does not change the speed of a step.
    forked: dict[str, Any] = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}

    def row(env: str, peer: Any, name: str, target: float, **options: Any) -> list[object]:
        with contextlib.closing(peer), contextlib.closing(envyard.sb3.make_vec(env, peer.num_envs, **options)) as ours:
            actions = list(np.random.default_rng(0).integers(peer.action_space.n, size=(1024, peer.num_envs)))
            rates = race({"ours": stepper(ours, actions), "peer": stepper(peer, actions)}, 0.3)
        speeds = [rate(peer.num_envs * calls) for calls in rates.values()]
        return [env, peer.num_envs, *speeds, name, *verdict(rates["ours"] / rates["peer"], target)]

    pong = "PongNoFrameskip-v4"
    rows = [
        row("CartPole-v1", make_vec_env("CartPole-v1", 64), "DummyVecEnv", 15),
        row("LunarLander-v3", make_vec_env("LunarLander-v3", 16, **forked), "SubprocVecEnv", 3),
        row(
            pong,
            VecFrameStack(make_atari_env(f"ale_py:{pong}", 16, **forked), 4),
            "SubprocVecEnv",
            5,
            preprocess="train",
        ),
    ]
    return markdown(["Env", "Envs", "envyard", "SB3", "Which", "Ratio", "Target"], rows)


def printed(*arguments: str) -> str:
    return subprocess.run([PYTHON, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def training(example: str, env: str, steps: int) -> list[object]:
    command = [str(ROOT / "examples" / example), f"--env={env}", f"--steps={steps}"]
    runs = [printed(*command, *flags) for flags in ([], ["--without-envyard"])]
    ours, theirs = (float(re.findall(r"trained in (\S+) s", run)[0]) for run in runs)
    return [f"`{example}`", env, f"{steps:,}", f"{ours} s", f"{theirs} s", verdict(theirs / ours, None)[0]]


def tables() -> Tables:
    yield "sb3", printed(__file__)
    header = ["Example", "Env", "Steps", "With envyard", "Without", "Ratio"]
    yield "sb3-training", markdown(header, [training(*example) for example in EXAMPLES])


if __name__ == "__main__":
    sys.stdout.write(stepping())
