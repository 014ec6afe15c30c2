"""Native MiniGrid and BabyAI beside EnvPool, and the partial RGB view beside minigrid's own wrapper."""

import itertools
import statistics
from collections.abc import Iterator
from typing import Any

import envpool
import envyard
import gymnasium as gym
import numpy as np
from minigrid.utils.baby_ai_bot import BabyAIBot
from minigrid.wrappers import RGBImgPartialObsWrapper
from timing import Runner, Tables, duration, markdown, race, random_actions, stepper, verdict

NUM_ENVS = 64
TARGETS = {"MiniGrid": 40, "BabyAI": 35}
# EnvPool's resets of this id hang.
LEFT_OUT = {"BabyAI-SynthS5R2-v0"}


def seconds_per_step(name: str) -> tuple[float, float]:
    """Ours and EnvPool's, each with one thread."""
    with envyard.make_vec(name, NUM_ENVS, workers=1) as ours:
        theirs = envpool.make_gymnasium(name, num_envs=NUM_ENVS, num_threads=1)
        actions = random_actions(ours)[:256]
        rates = race({"ours": stepper(ours, actions), "theirs": stepper(theirs, actions)}, seconds=0.025, rounds=3)
        theirs.close()
    return 1 / (rates["ours"] * NUM_ENVS), 1 / (rates["theirs"] * NUM_ENVS)


def suite_rows(suite: str) -> Iterator[list[object]]:
    shared = set(envyard.native_ids()) & set(envpool.list_all_envs()) - LEFT_OUT
    times = {name: seconds_per_step(name) for name in sorted(shared) if name.startswith(suite)}
    ours, theirs = map(statistics.geometric_mean, zip(*times.values()))
    label = f"{suite}: geometric mean of {len(times)} ids"
    yield [label, duration(ours), duration(theirs), *verdict(theirs / ours, TARGETS[suite])]
    worst, (ours, theirs) = min(times.items(), key=lambda item: item[1][1] / item[1][0])
    yield [f"The least gain, `{worst}`", duration(ours), duration(theirs), *verdict(theirs / ours, 20)]


def pixels_row() -> list[object]:
    name = "MiniGrid-DoorKey-8x8-v0"
    ours = envyard.make_vec(name, NUM_ENVS, workers=1, observation_wrappers=["RGBImgPartialObsWrapper"])
    theirs = gym.make_vec(name, NUM_ENVS, "sync", wrappers=[RGBImgPartialObsWrapper])
    actions = random_actions(ours)
    rates = race({"ours": stepper(ours, actions), "theirs": stepper(theirs, actions)})
    times = [duration(1 / (rate * NUM_ENVS)) for rate in rates.values()]
    return ["The partial RGB view, beside minigrid's wrapper", *times, *verdict(rates["ours"] / rates["theirs"], 200)]


def bots_actions(name: str, seed: int) -> Iterator[int]:
    """Episode after episode, with a spare action for each step that autoreset takes."""
    env = gym.make(name)
    env.reset(seed=seed)
    while True:
        bot: Any = BabyAIBot(env)  # type: ignore[no-untyped-call]
        is_over = False
        while not is_over:
            yield (action := int(bot.replan()))
            is_over = any(env.step(action)[2:4])
        yield 0
        env.reset()


def replayer(envs: Any, actions: Any, seeds: list[int]) -> Runner:
    envs.reset(seed=seeds)
    start = envs.snapshot()

    def run(calls: int) -> None:
        for _ in range(calls):
            envs.restore(start)
            for action in actions:
                envs.step(action)

    return run


def bot_row(name: str, seeds: int = 4, steps: int = 600) -> list[object]:
    """The bot is slow, so its actions are recorded for a few seeds, which the envs share."""
    played = np.array([list(itertools.islice(bots_actions(name, seed), steps)) for seed in range(seeds)])
    each_seed = [env % seeds for env in range(NUM_ENVS)]
    actions = list(np.ascontiguousarray(played[each_seed].T))
    with envyard.make_vec(name, NUM_ENVS, workers=1) as envs:
        envs.reset(seed=each_seed)
        wins = sum(np.count_nonzero(envs.step(action)[1]) for action in actions)
        replays = race({"ours": replayer(envs, actions, each_seed)})["ours"]
    return [f"`{name}`", round(steps * NUM_ENVS / wins), duration(1 / (replays * steps * NUM_ENVS))]


def tables() -> Tables:
    rows = [*suite_rows("MiniGrid"), *suite_rows("BabyAI"), pixels_row()]
    yield "minigrid", markdown(["Work", "envyard", "Peer", "Ratio", "Target"], rows)
    rows = [bot_row(f"BabyAI-{level}-v0") for level in ("GoToLocal", "GoTo", "BossLevel")]
    yield "minigrid-bot", markdown(["Id", "Steps for each win", "envyard"], rows)
