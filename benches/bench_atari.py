"""Atari with `preprocess="ale"` beside AtariVectorEnv and EnvPool, then the other recipes, and starting up.

The peers take most of the time, in loading their ROMs. So only 16 envs are timed on all of Atari-57, and 64
on a sample, unless ENVYARD_BENCH_GAMES=all.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

import envpool
import envyard
import gymnasium
from ale_py.vector_env import AtariVectorEnv
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from timing import Tables, markdown, race, random_actions, rate, stepper, verdict

ATARI_57 = """
    Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider Berzerk Bowling Boxing Breakout
    Centipede ChopperCommand CrazyClimber Defender DemonAttack DoubleDunk Enduro FishingDerby Freeway Frostbite Gopher
    Gravitar Hero IceHockey Jamesbond Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman NameThisGame Phoenix Pitfall
    Pong PrivateEye Qbert Riverraid RoadRunner Robotank Seaquest Skiing Solaris SpaceInvaders StarGunner Surround Tennis
    TimePilot Tutankham UpNDown Venture VideoPinball WizardOfWor YarsRevenge Zaxxon
""".split()
SAMPLE = ["Pong", "Seaquest", "UpNDown"]
MEAN_TARGET, WORST_TARGET = 5, 3.5
PEERS = ("AtariVectorEnv", "EnvPool")

START_UP = """
import time, envyard
def resident(): return int(open('/proc/self/statm').read().split()[1]) * 4096 / 2**20
before, started = resident(), time.perf_counter()
envs = envyard.make_vec('ALE/Pong-v5', 64, preprocess='ale')
envs.reset(seed=0)
seconds = time.perf_counter() - started
for _ in range(300): envs.step(envs.action_space.sample())
print(seconds, resident() - before)
"""


def ours(game: str, num_envs: int, threads: int, translator: str = "on", **options: Any) -> Any:
    """Without sticky actions, as the peers are by default."""
    options = {"preprocess": "ale", "repeat_action_probability": 0.0, **options}
    with mock.patch.dict(os.environ, ENVYARD_TRANSLATOR=translator):
        return envyard.make_vec(f"ALE/{game}-v5", num_envs, workers=threads, **options)


def speeds(contenders: Mapping[str, Any]) -> dict[str, float]:
    """Env-steps a second. The first contender is ours, which gets a moment to translate."""
    first = next(iter(contenders.values()))
    actions = random_actions(first)
    runners = {name: stepper(envs, actions) for name, envs in contenders.items()}
    next(iter(runners.values()))(6400 // first.num_envs)
    calls = race(runners, seconds=0.04, rounds=3)
    for envs in contenders.values():
        envs.close()
    return {name: per_second * first.num_envs for name, per_second in calls.items()}


def beside_peers(game: str, num_envs: int, threads: int) -> dict[str, float]:
    rom = gymnasium.spec(f"ALE/{game}-v5").kwargs["game"]
    return speeds(
        {
            "envyard": ours(game, num_envs, threads),
            "interpreted": ours(game, num_envs, threads, translator="off"),
            "AtariVectorEnv": AtariVectorEnv(rom, num_envs, num_threads=threads),
            "EnvPool": envpool.make_gymnasium(f"{game}-v5", num_envs=num_envs, num_threads=threads),
        }
    )


def ratio(measured: Mapping[str, float], name: str = "envyard") -> float:
    return measured[name] / max(measured[peer] for peer in PEERS)


def summary(num_envs: int, threads: int, games: Mapping[str, Mapping[str, float]]) -> list[object]:
    ratios = {game: ratio(measured) for game, measured in games.items()}
    worst = min(ratios, key=ratios.__getitem__)
    interpreted = [ratio(measured, "interpreted") for measured in games.values()]
    return [
        num_envs,
        threads,
        len(games),
        rate(statistics.geometric_mean(measured["envyard"] for measured in games.values())),
        *verdict(statistics.geometric_mean(ratios.values()), MEAN_TARGET),
        worst,
        *verdict(ratios[worst], WORST_TARGET),
        f"{statistics.geometric_mean(interpreted):.1f}x, {min(interpreted):.1f}x",
    ]


def other_observations() -> Iterator[list[object]]:
    def gymnasium_envs(recipe: str | None, obs_type: str) -> Any:
        def make() -> Any:
            skip = 1 if recipe else 4
            env = gymnasium.make("ALE/Seaquest-v5", repeat_action_probability=0.0, frameskip=skip, obs_type=obs_type)
            return FrameStackObservation(AtariPreprocessing(env), 4) if recipe else env

        return gymnasium.vector.SyncVectorEnv([make] * 4)

    # Under a recipe Gymnasium throws its env's observation away, so it gets the cheapest picture.
    cases = [("gymnasium", "grayscale"), ("train", "grayscale"), (None, "rgb"), (None, "grayscale"), (None, "ram")]
    for recipe, obs_type in cases:
        envs = ours("Seaquest", 4, 1, preprocess=recipe, obs_type=obs_type)
        measured = speeds({"envyard": envs, "Gymnasium": gymnasium_envs(recipe, obs_type)})
        name = f'`preprocess="{recipe}"`' if recipe else f'`obs_type="{obs_type}"`'
        yield [name, *map(rate, measured.values()), verdict(measured["envyard"] / measured["Gymnasium"], None)[0]]


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def clock_readings(game: str, translator: str, steps: int) -> list[float]:
    """Seconds since before 16 new envs were made, after each step. No translated code is left from earlier."""
    started, readings = time.perf_counter(), []
    envs = ours(game, 16, 1, translator)
    envs.reset(seed=0)
    for action in (random_actions(envs) * 3)[:steps]:
        envs.step(action)
        readings.append(time.perf_counter() - started)
    envs.close()
    return readings


def warming_up() -> Iterator[list[object]]:
    """Solaris has the most code to translate."""
    for game in ("Pong", "Solaris"):
        for cores in (2, 1):
            with on_cores(cores):
                on, off = clock_readings(game, "on", 2000), clock_readings(game, "off", 1000)
            spans = [later - earlier for earlier, later in zip(on, on[50:])]
            final = statistics.median(spans[-500:])
            warm = next(reading for reading, span in zip(on, spans) if span <= final / 0.9)
            yield [game, cores, f"{warm:.2f} s", *(f"{off[n - 1] / on[n - 1]:.2f}x" for n in (1, 10, 100, 1000))]


def tables() -> Tables:
    printed = subprocess.run([sys.executable, "-c", START_UP], check=True, stdout=subprocess.PIPE).stdout
    seconds, mebibytes = map(float, printed.split())
    rows = [["Start and reset", f"{seconds:.2f} s", "1.5 s"], ["Memory added", f"{mebibytes:.0f} MiB", "60 MiB"]]
    yield "atari-start", markdown(["64 Pongs", "Measured", "Target"], rows)
    runs = [f"Gain over {steps:,} step{'s' * (steps > 1)}" for steps in (1, 10, 100, 1000)]
    yield "atari-warm-up", markdown(["Game", "Cores", "90% of final speed", *runs], warming_up())
    yield "atari-observations", markdown(["Observation", "envyard", "Gymnasium", "Ratio"], other_observations())

    games = {game: beside_peers(game, 16, 1) for game in ATARI_57}
    rows = [
        [game, *(rate(measured[name]) for name in ("envyard", *PEERS)), f"{ratio(measured):.1f}x"]
        for game, measured in games.items()
    ]
    yield "atari-games", markdown(["Game", "envyard", *PEERS, "Ratio"], rows)

    sample = ATARI_57 if os.environ.get("ENVYARD_BENCH_GAMES") == "all" else SAMPLE
    summaries = [summary(16, 1, games)]
    for setting, names in [((16, 2), ATARI_57), ((64, 1), sample), ((64, 2), sample)]:
        summaries.append(summary(*setting, {game: beside_peers(game, *setting) for game in names}))
    header = ["Envs", "Threads", "Games", "Steps a second", "Mean", "Target", "Worst game", "Its ratio", "Target"]
    yield "atari", markdown([*header, "Interpreter alone: mean, worst"], summaries)
