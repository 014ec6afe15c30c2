"""Turn-based games, and many agents under SB3.

Every contender replays random legal moves that it has played before, so choosing them is not timed.
"""

import importlib.util
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import envyard
import numpy as np
import pettingzoo  # type: ignore[import-untyped]
from timing import ROOT, Runner, Tables, markdown, race, rate, verdict

BOARD_GAMES = {"connect_four-v3": ("ConnectFour-v1", "connect_four"), "tictactoe-v3": ("TicTacToe-v1", "tic_tac_toe")}


def replay(reset: Callable[[], Any], step: Callable[[Any], Any], masks_of: Callable[[Any], Any], moves: int) -> Runner:
    """Each call plays the same `moves` batches of moves from the same start."""
    rng, played, result = np.random.default_rng(0), [], reset()
    for _ in range(moves):
        masks = np.asarray(masks_of(result))
        played.append((masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1))
        result = step(played[-1])

    def run(calls: int) -> None:
        for _ in range(calls):
            reset()
            for actions in played:
                result = step(actions)
            np.asarray(masks_of(result))

    return run


def ours(name: str, games: int, moves: int, **options: Any) -> Runner:
    envs = envyard.make_aec_vec(f"classic/{name}", games, **options)
    return replay(lambda: envs.reset(seed=0), envs.step, lambda result: result[0]["action_mask"], moves)


def envpool_runner(name: str, games: int, moves: int, threads: int) -> Runner:
    import envpool

    envs = envpool.make_gymnasium(name, num_envs=games, num_threads=threads)
    return replay(envs.reset, envs.step, lambda result: result[-1]["legal_action_mask"].reshape(games, -1), moves)


def pgx_runner(name: str, games: int, moves: int) -> Runner:
    import jax  # type: ignore[import-untyped, import-not-found, unused-ignore]
    import pgx  # type: ignore[import-untyped, import-not-found, unused-ignore]
    from pgx.experimental import auto_reset  # type: ignore[import-untyped, import-not-found, unused-ignore]

    env, keys = pgx.make(name), jax.random.split(jax.random.PRNGKey(0), games)
    first, move = jax.jit(jax.vmap(env.init))(keys), jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    state = first

    def step(actions: Any) -> Any:
        nonlocal state
        state = first if actions is None else move(state, actions, keys)
        return state

    return replay(lambda: step(None), step, lambda state: state.legal_action_mask, moves)


def plain_loop(name: str, games: int, moves: int) -> Runner:
    """Games are reset in the step that ends them."""
    envs = [pettingzoo.make("aec", f"classic/{name}") for _ in range(games)]

    def reset() -> list[Any]:
        for seed, env in enumerate(envs):
            env.reset(seed=seed)
        return [env.last()[0] for env in envs]

    def move(env: Any, action: int) -> Any:
        env.step(action)
        while env.agents:
            observation, _, terminated, truncated, _ = env.last()
            if not (terminated or truncated):
                return observation
            env.step(None)
        env.reset()
        return env.last()[0]

    def step(actions: Any) -> list[Any]:
        return list(map(move, envs, actions))

    return replay(reset, step, lambda seen: [each["action_mask"] for each in seen], moves)


def row(work: str, runners: dict[str, Runner], steps: int, target: float, seconds: float) -> list[str]:
    rates = race(runners, seconds, rounds=3)
    own, peer = rates.pop("envyard"), max(rates, key=rates.__getitem__)
    return [work, rate(own * steps), f"{rate(rates[peer] * steps)} ({peer})", *verdict(own / rates[peer], target)]


def sb3_row(worlds: int = 16) -> list[str]:
    import supersuit  # type: ignore[import-untyped]
    from mpe2 import simple_spread_v4

    pools = {"envyard": envyard.sb3.make_parallel_vec("mpe2.simple_spread_v4", worlds)}
    for cpus in (0, 2):
        world = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env())
        pools[f"SuperSuit, num_cpus={cpus}"] = supersuit.concat_vec_envs_v1(world, worlds, cpus, "stable_baselines3")
    episode = np.random.default_rng(0).integers(5, size=(25, 3 * worlds))

    def runner(envs: Any) -> Runner:
        envs.reset()
        return lambda calls: [envs.step(actions) for _ in range(calls) for actions in episode]

    cells = row(f"SB3 on MPE, {worlds} worlds", {name: runner(it) for name, it in pools.items()}, 25 * worlds, 2, 0.3)
    for envs in pools.values():
        envs.close()
    return cells


def rows() -> Iterator[list[str]]:
    # SB3 is installed only for the trainers.
    command = [str(ROOT / ".venvs/trainers/bin/python"), "-W", "ignore", __file__]
    yield json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    for name, moves in [("chess-v6", 40), ("texas_holdem-v4", 150)]:
        runners = {
            "envyard": ours(name, 16, moves, autoreset_mode="SameStep"),
            "plain loop": plain_loop(name, 16, moves),
        }
        yield row(f"{name}, 16 games in workers", runners, 16 * moves, 1.8, 0.4)
    for name, (in_envpool, in_pgx) in BOARD_GAMES.items():
        runners = {"envyard": ours(name, 256, 400)}
        runners |= {f"EnvPool, {count} threads": envpool_runner(in_envpool, 256, 400, count) for count in (1, 2)}
        if importlib.util.find_spec("pgx"):
            runners["Pgx"] = pgx_runner(in_pgx, 256, 400)
        yield row(f"{name}, 256 native games", runners, 256 * 400, 10, 0.15)


def tables() -> Tables:
    yield "turns", markdown(["Work", "envyard, steps/s", "Fastest peer", "Ratio", "Target"], rows())


if __name__ == "__main__":
    sys.stdout.write(json.dumps(sb3_row()))
