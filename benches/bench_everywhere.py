"""Every feature through every interface, on sizes that no other suite uses, beside what one would use otherwise.

The rows for Stable-Baselines3 come from this file, run anew where that is installed.
"""

import contextlib
import copy
import functools
import itertools
import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import envyard
import gymnasium as gym
import numpy as np
from timing import ROOT, Runner, Tables, duration, from_rust, markdown, race, random_actions, stepper, verdict

Rows = Iterator[list[object]]
MINIGRID, BREAKOUT = "minigrid:MiniGrid-DoorKey-8x8-v0", "ale_py:ALE/Breakout-v5"
HEADER = ["Interface", "Work", "Envs", "envyard", "Peer", "Which", "Ratio"]
SIZES = (1, 3, 1000, 100_000)
# Gymnasium's loop over more envs than this would take minutes to build.
MOST_IN_A_LOOP = 1000


def row(
    interface: str, work: str, envs: int, ours: Runner, peers: Mapping[str, Runner], rounds: int = 5
) -> list[object]:
    rates = race({"ours": ours, **peers}, 0.05, rounds)
    best = max(peers, key=lambda name: rates[name])
    times = [duration(1 / rates[name]) for name in ("ours", best)]
    return [interface, work, f"{envs:,}", *times, best, verdict(rates["ours"] / rates[best], None)[0]]


def repeating(call: Callable[[], object]) -> Runner:
    def run(calls: int) -> None:
        for _ in range(calls):
            call()

    return run


def makers(env: str, envs: int, mode: str = "NextStep", **kwargs: Any) -> dict[str, Callable[[], Any]]:
    """What else runs these envs."""
    found: dict[str, Callable[[], Any]] = {}
    for name, most in [("Sync", MOST_IN_A_LOOP), ("Async", 0 if env.startswith(("Cart", "Taxi", "Black")) else 12)]:
        if envs <= most:
            # MiniGrid's space of missions fits in no shared memory.
            vector = {"autoreset_mode": mode} | ({"shared_memory": False} if (name, env) == ("Async", MINIGRID) else {})
            found[name] = functools.partial(gym.make_vec, env, envs, name.lower(), vector, **kwargs)
    if mode == "NextStep" and not kwargs and env != BREAKOUT:
        import envpool

        their_id = env.removeprefix("minigrid:").replace("Taxi-v4", "Taxi-v3")
        found["EnvPool"] = functools.partial(envpool.make_gymnasium, their_id, num_envs=envs)
        if env == "CartPole-v1":
            found["Gymnasium NumPy"] = functools.partial(gym.make_vec, env, envs, "vector_entry_point")
    return found


def vector_row(
    work: str,
    ours: Any,
    peers: Mapping[str, Callable[[], Any]],
    runner: Callable[[Any, list[Any]], Runner] = stepper,
) -> list[object]:
    with contextlib.ExitStack() as stack:
        built = {name: stack.enter_context(contextlib.closing(make())) for name, make in peers.items()}
        actions = random_actions(stack.enter_context(ours))
        runners = {name: runner(peer, actions) for name, peer in built.items()}
        return row("`make_vec`", work, ours.num_envs, runner(ours, actions), runners)


def resetting_by_mask(envs: Any, actions: list[Any]) -> Runner:
    envs.reset()
    endless = itertools.cycle(actions)

    def step() -> None:
        _, _, terminated, truncated, _ = envs.step(next(endless))
        if (over := terminated | truncated).any():
            envs.reset(options={"reset_mask": over})

    return repeating(step)


def after_a_reset(call: Callable[[Any], object]) -> Callable[[Any, list[Any]], Runner]:
    def runner(envs: Any, _: list[Any]) -> Runner:
        envs.reset()
        return repeating(lambda: call(envs))

    return runner


def save_and_restore(envs: Any) -> None:
    if isinstance(envs, envyard.VecEnv):
        envs.restore(envs.snapshot())
    else:
        pickle.loads(pickle.dumps(envs.envs))


def vector_steps() -> Rows:
    for work, env, sizes, backend in [
        ("CartPole", "CartPole-v1", SIZES, "native"),
        ("Taxi: infos on every step", "Taxi-v4", SIZES, "native"),
        ("Blackjack: Tuple observations", "Blackjack-v1", (3, 1000), "native"),
        ("Breakout: images", BREAKOUT, (1, 3), "native"),
        ("LunarLander", "LunarLander-v3", (3, 300), "native"),
        ("BipedalWalker", "BipedalWalker-v3", (3, 100), "native"),
        ("Hopper", "Hopper-v5", (3, 300), "native"),
        ("Humanoid", "Humanoid-v5", (3, 30), "native"),
        ("MiniGrid: Dict observations", MINIGRID, (3, 1000), "native"),
        ("Taxi in workers: infos on every step", "Taxi-v4", (1, 3, 1000), "python"),
        ("MiniGrid in workers: Dict observations", MINIGRID, (1, 3, 100), "python"),
        ("Ant in workers", "Ant-v5", (1, 3), "python"),
    ]:
        for envs in sizes:
            peers = {name: it for name, it in makers(env, envs).items() if backend == "native" or "ync" in name}
            yield vector_row(work, envyard.make_vec(env.removeprefix("ale_py:"), envs, backend=backend), peers)


def vector_features() -> Rows:
    statistics = gym.wrappers.vector.RecordEpisodeStatistics
    for backend, envs in [("native", 3), ("native", 1000), ("python", 3), ("python", 1000)]:
        name, ours = (
            "CartPole" + " in workers" * (backend == "python"),
            functools.partial(envyard.make_vec, "CartPole-v1", envs, backend=backend),
        )
        peers = {
            name: it
            for name, it in makers("CartPole-v1", envs).items()
            if name != "EnvPool" and (backend == "native" or name == "Sync")
        }
        yield vector_row(f"{name}: same-step", ours(autoreset_mode="SameStep"), makers("CartPole-v1", envs, "SameStep"))
        masked = makers("CartPole-v1", envs, "Disabled")
        yield vector_row(f"{name}: masked resets", ours(autoreset_mode="Disabled"), masked, resetting_by_mask)
        yield vector_row(f"{name}: timings", ours(timings=True), peers)
        counted = {name: functools.partial(lambda make: statistics(make()), it) for name, it in peers.items()}
        yield vector_row(f"{name}: episode statistics", ours(episode_statistics=True), counted)
        seeded = after_a_reset(lambda envs: envs.reset(seed=1))
        yield vector_row(f"{name}: a seeded reset", ours(), {"Sync": peers["Sync"]}, seeded)
        yield vector_row(
            f"{name}: snapshot and restore", ours(), {"Sync, pickled": peers["Sync"]}, after_a_reset(save_and_restore)
        )
    taxis = makers("Taxi-v4", 3)["Sync"]
    yield vector_row(
        "Taxi in workers: snapshot and restore",
        envyard.make_vec("Taxi-v4", 3, backend="python"),
        {"Sync, pickled": taxis},
        after_a_reset(save_and_restore),
    )
    drawn = {"render_mode": "rgb_array"}
    for name, env, backend in [("CartPole", "CartPole-v1", "native"), ("MiniGrid in workers", MINIGRID, "python")]:
        yield vector_row(
            f"{name}: render",
            envyard.make_vec(env, 3, backend=backend, **drawn),
            makers(env, 3, **drawn),
            after_a_reset(lambda envs: envs.render()),
        )


def start_and_close() -> Rows:
    def life(make: Callable[[], Any]) -> Runner:
        def live() -> None:
            envs = make()
            envs.reset()
            envs.close()

        return repeating(live)

    for name, env, sizes, backend in [
        ("CartPole", "CartPole-v1", SIZES, "native"),
        ("Breakout", BREAKOUT, (1, 3), "native"),
        ("LunarLander", "LunarLander-v3", (3, 300), "native"),
        ("Ant", "Ant-v5", (3, 100), "native"),
        ("MiniGrid", MINIGRID, (3, 300), "native"),
        ("Ant in workers", "Ant-v5", (3, 100), "python"),
    ]:
        for envs in sizes:
            ours = functools.partial(envyard.make_vec, env.removeprefix("ale_py:"), envs, backend=backend)
            is_in_envpool = backend == "native" and envs < 100_000
            peers = {name: life(it) for name, it in makers(env, envs).items() if name != "EnvPool" or is_in_envpool}
            yield row("`make_vec`", f"{name}: start, reset, close", envs, life(ours), peers, 3)


def single() -> Rows:
    def playing(env: Any) -> Runner:
        env.reset(seed=0)
        env.action_space.seed(0)
        endless = itertools.cycle([env.action_space.sample() for _ in range(999)])

        def step() -> None:
            _, _, terminated, truncated, _ = env.step(next(endless))
            if terminated or truncated:
                env.reset()

        return repeating(step)

    for work, env in [
        ("Pendulum", "Pendulum-v1"),
        ("Taxi", "Taxi-v4"),
        ("Breakout", BREAKOUT),
        ("MiniGrid", MINIGRID),
        ("LunarLander", "LunarLander-v3"),
        ("HalfCheetah", "HalfCheetah-v5"),
        ("CarRacing, in Python", "CarRacing-v3"),
    ]:
        with envyard.make(env.removeprefix("ale_py:")) as ours, gym.make(env) as peer:
            yield row("`make`", work, 1, playing(ours), {"Gymnasium": playing(peer)})
    with envyard.make("Taxi-v4") as ours, gym.make("Taxi-v4") as peer:
        ours.reset(), peer.reset()
        yield row(
            "`make`",
            "Taxi: `deepcopy`",
            1,
            repeating(lambda: copy.deepcopy(ours)),
            {"Gymnasium": repeating(lambda: copy.deepcopy(peer))},
        )


def parallel() -> Rows:
    from mpe2 import simple_spread_v4

    def playing(worlds: list[Any]) -> Runner:
        def step() -> None:
            for world in worlds:
                world.step(dict.fromkeys(world.agents, 1)) if world.agents else world.reset()

        for world in worlds:
            world.reset(seed=0)
        return repeating(step)

    make, work = simple_spread_v4.parallel_env, "MPE's simple_spread in workers"
    with contextlib.closing(envyard.make_parallel(make, workers=1)) as world:
        yield row("`make_parallel`", work, 1, playing([world]), {"PettingZoo": playing([make()])})
    for count in (3, 100):
        with envyard.make_parallel_vec(make, count) as worlds:
            peer = playing([make() for _ in range(count)])
            yield row(
                "`make_parallel_vec`",
                work,
                count,
                stepper(worlds, random_actions(worlds)),
                {"PettingZoo, in a loop": peer},
            )


def games() -> Rows:
    import pettingzoo  # type: ignore[import-untyped]

    def playing(game: Any) -> Runner:
        def play() -> None:
            game.reset(seed=0)
            for _ in game.agent_iter():
                seen, _, terminated, truncated, _ = game.last()
                game.step(None if terminated or truncated else int(seen["action_mask"].argmax()))

        return repeating(play)

    for work, name in [
        ("Connect Four", "classic/connect_four-v3"),
        ("Chess, in Python", "classic/chess-v6"),
    ]:
        with contextlib.closing(envyard.make_aec(name)) as ours:
            peers = {"PettingZoo": playing(pettingzoo.make("aec", name))}
            yield row("`make_aec`", f"{work}: a whole game", 1, playing(ours), peers)


def stable_baselines3() -> Rows:
    import envyard.sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    normalising = ["normalize_observation", "normalize_reward"]
    for work, env, sizes, filters in [
        ("CartPole", "CartPole-v1", (1, 3, 1000), None),
        ("FrozenLake: infos on every step", "FrozenLake-v1", (3, 300), None),
        ("Pendulum: normalised", "Pendulum-v1", (3, 1000), normalising),
        ("BipedalWalker", "BipedalWalker-v3", (1, 3), None),
        ("Hopper", "Hopper-v5", (1, 30), None),
    ]:
        for envs in sizes:
            peer = make_vec_env(env, envs)
            with contextlib.closing(envyard.sb3.make_vec(env, envs, filters=filters)) as ours:
                actions = [np.array([ours.action_space.sample() for _ in range(envs)]) for _ in range(64)]
                peers = (
                    {"VecNormalize": stepper(VecNormalize(peer), actions)}
                    if filters
                    else {"DummyVecEnv": stepper(peer, actions)}
                )
                yield row("SB3", work, envs, stepper(ours, actions), peers)


def rust() -> Rows:
    """`envyard bench` times itself, so its figure stands beside a peer's that is taken just after."""
    for name, env, sizes in [
        ("CartPole", "CartPole-v1", SIZES),
        ("Taxi: infos on every step", "Taxi-v4", (3, 100_000)),
        ("LunarLander", "LunarLander-v3", (30,)),
        ("Walker2d", "Walker2d-v5", (30,)),
        ("MiniGrid", MINIGRID, (30,)),
    ]:
        for envs in sizes:
            ours, peers = from_rust(env, envs) / envs, {name: make() for name, make in makers(env, envs).items()}
            actions = random_actions(envyard.make_vec(env, envs))
            rates = race({name: stepper(peer, actions) for name, peer in peers.items()}, 0.05, 3)
            best = max(rates, key=lambda name: rates[name])
            yield [
                "Rust",
                name,
                f"{envs:,}",
                duration(1 / ours),
                duration(1 / rates[best]),
                best,
                verdict(ours / rates[best], None)[0],
            ]


def command_line() -> Rows:
    script = (
        "import gymnasium as gym, sys; envs = gym.make_vec(sys.argv[1], int(sys.argv[2])); envs.reset()\n"
        "for _ in range(int(sys.argv[3])): envs.step(envs.action_space.sample())"
    )

    def running(*words: object) -> Runner:
        return repeating(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True))

    for name, env, envs, steps in [
        ("CartPole", "CartPole-v1", 1, 100),
        ("CartPole", "CartPole-v1", 100_000, 100),
        ("Ant", "Ant-v5", 3, 3000),
        ("Ant in workers", "Ant-v5", 3, 3000),
    ]:
        ours = running(
            ROOT / "target/release/envyard",
            "run",
            env,
            f"--envs={envs}",
            f"--steps={steps}",
            f"--backend={'python' if 'workers' in name else 'native'}",
            f"--python={sys.executable}",
        )
        peer = running(sys.executable, "-c", script, env, envs, steps)
        yield row("`envyard run`", f"{name}: all of {steps:,} steps", envs, ours, {"A Gymnasium script": peer}, 3)


def tables() -> Tables:
    trainers = subprocess.run([ROOT / ".venvs/trainers/bin/python", __file__], check=True, stdout=subprocess.PIPE)
    parts = [
        vector_steps(),
        vector_features(),
        start_and_close(),
        single(),
        parallel(),
        games(),
        json.loads(trainers.stdout),
        rust(),
        command_line(),
    ]
    yield "everywhere", markdown(HEADER, itertools.chain(*parts))


if __name__ == "__main__":
    json.dump(list(stable_baselines3()), sys.stdout)
