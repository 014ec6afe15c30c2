"""Python envs in our workers, beside Gymnasium's vector envs and EnvPool's ports to C++."""

import contextlib
import os
import subprocess
import sys
from typing import Any

import envpool
import envyard
import gymnasium as gym
import numpy as np
from timing import Tables, from_rust, markdown, race, random_actions, rate, stepper, verdict

WORK = [("CartPole-v1", 8, 1.3), ("CartPole-v1", 64, 1.8), ("LunarLander-v3", 16, 1.6)]
WORK += [("Hopper-v5", 16, 1.8), ("Walker2d-v5", 16, 1.8)]
PAUSE = 500e-6


class Screen(gym.Env[Any, Any]):
    """Does nothing but show a picture of Atari's size."""

    observation_space = gym.spaces.Box(0, 255, (210, 160, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return np.zeros((210, 160, 3), np.uint8), {}

    def step(self, action: Any) -> Any:
        return np.full((210, 160, 3), action, np.uint8), 0.0, False, False, {}


def rows(env: str, num_envs: int, target: float) -> tuple[list[object], list[object]]:
    with contextlib.ExitStack() as stack:
        peers = {
            mode: stack.enter_context(contextlib.closing(gym.make_vec(env, num_envs, mode)))
            for mode in ("async", "sync")
        }
        ours = stack.enter_context(envyard.make_vec(env, num_envs, backend="python"))
        actions = random_actions(ours)
        ported = (
            {"c++": envpool.make_gymnasium(env, num_envs=num_envs)}
            if env.startswith(("Lunar", "Hopper", "Walker"))
            else {}
        )
        rates = race({name: stepper(envs, actions) for name, envs in {"ours": ours, **peers, **ported}.items()}, 0.2, 7)
        paused = race({"ours": stepper(ours, actions, PAUSE), "sync": stepper(peers["sync"], actions, PAUSE)}, 0.2)
    shown = {name: rate(calls * num_envs) for name, calls in rates.items()}
    in_rust = rate(from_rust(env, num_envs, "--backend=python"))
    ratio = verdict(rates["ours"] / max(rates["sync"], rates["async"]), target)
    busy = [rate(paused["ours"] * num_envs), rate(paused["sync"] * num_envs)]
    return (
        [env, num_envs, in_rust, shown["ours"], shown["sync"], shown["async"], *ratio, shown.get("c++", "")],
        [env, num_envs, *busy, *verdict(paused["ours"] / paused["sync"], 0.95)],
    )


def large_observations(env: str, num_envs: int) -> list[object]:
    with (
        contextlib.closing(gym.make_vec(env, num_envs, "async")) as peer,
        envyard.make_vec(env, num_envs, backend="python") as ours,
    ):
        actions = random_actions(ours)
        rates = race({"ours": stepper(ours, actions), "async": stepper(peer, actions)}, 0.2)
    return [
        env,
        num_envs,
        *(rate(calls * num_envs) for calls in rates.values()),
        *verdict(rates["ours"] / rates["async"], 1.3),
    ]


def on_busy_machine(env: str, num_envs: int) -> list[object]:
    with contextlib.ExitStack() as stack:
        peer = stack.enter_context(contextlib.closing(gym.make_vec(env, num_envs, "sync")))
        ours = stack.enter_context(envyard.make_vec(env, num_envs, backend="python"))
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        actions = random_actions(ours)
        rates = race({"ours": stepper(ours, actions), "sync": stepper(peer, actions)}, 0.3)
    speeds = [rate(calls * num_envs) for calls in rates.values()]
    return [env, num_envs, *speeds, *verdict(rates["ours"] / rates["sync"], 0.95)]


def tables() -> Tables:
    tight, busy = zip(*(rows(*work) for work in WORK))
    header = ["Env", "Envs", "From Rust", "From Python", "Sync", "Async", "Ratio", "Target", "EnvPool's C++"]
    yield "workers", markdown(header, tight)
    yield "busy-caller", markdown(["Env", "Envs", "envyard", "Sync", "Ratio", "Target"], busy)
    crowded = [on_busy_machine(env, num_envs) for env, num_envs, _ in WORK[:4]]
    yield "busy-machine", markdown(["Env", "Envs", "envyard", "Sync", "Ratio", "Target"], crowded)
    gym.register("Screen-v0", lambda **_: Screen())
    large = [large_observations(env, 16) for env in ("Screen-v0", "ale_py:PongNoFrameskip-v4")]
    yield "large-observations", markdown(["Env", "Envs", "envyard", "Async", "Ratio", "Target"], large)
