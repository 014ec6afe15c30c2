"""Native classic envs beside EnvPool and Gymnasium's NumPy CartPole."""

from typing import Any

import envpool
import envyard
import gymnasium as gym
from timing import Tables, from_rust, markdown, race, random_actions, rate, stepper, verdict

CART_POLE_TARGETS = {8: 25, 64: 12, 4096: 3}
OTHERS = [
    *("Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "FrozenLake-v1"),
    *("FrozenLake8x8-v1", "Blackjack-v1", "Taxi-v4", "CliffWalking-v1", "CliffWalkingSlippery-v1"),
]


def row(env: str, num_envs: int, target: float) -> list[object]:
    ours = envyard.make_vec(env, num_envs)
    # EnvPool has only the earlier Taxi, which differs in the rainy and fickle modes alone.
    peer_id = env.replace("Taxi-v4", "Taxi-v3")
    peers: dict[str, Any] = {
        f"EnvPool, {name}": envpool.make_gymnasium(peer_id, num_envs=num_envs, **options)
        for name, options in {"1 thread": {"num_threads": 1}, "all cores": {}}.items()
    }
    if env == "CartPole-v1":
        peers["Gymnasium NumPy"] = gym.make_vec(env, num_envs, "vector_entry_point")
    actions = random_actions(ours)
    rates = race({name: stepper(envs, actions) for name, envs in {"ours": ours, **peers}.items()}, seconds=0.06)
    best = max(peers, key=lambda name: rates[name])
    figures = [rate(from_rust(env, num_envs)), rate(rates["ours"] * num_envs), rate(rates[best] * num_envs)]
    return [env, num_envs, *figures, best, *verdict(rates["ours"] / rates[best], target)]


def tables() -> Tables:
    header = ["Env", "Envs", "From Rust", "From Python", "Best peer", "Which", "Ratio", "Target"]
    rows = [row("CartPole-v1", num_envs, target) for num_envs, target in CART_POLE_TARGETS.items()]
    rows += [row(env, num_envs, 6) for env in OTHERS for num_envs in (8, 64, 512, 4096)]
    yield "classic", markdown(header, rows)
