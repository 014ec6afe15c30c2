"""The Rust examples of `docs/moving.md`. `cluster/` has those for RLlib."""

import os
import re
import subprocess
import sys

import gymnasium as gym
from support import ROOT


def run(example, *words, python=sys.executable):
    command, env = [ROOT / "target/release/examples" / example, *words], {**os.environ, "ENVYARD_PYTHON": str(python)}
    return subprocess.check_output(command, env=env, text=True).splitlines()


def test_the_gym_client_runs_on_legacy_gym_and_on_gymnasium():
    lake = gym.make("FrozenLake-v1")
    lake.reset(seed=1002)
    # The cell on legacy Gym is the one that gym-rs's own test expects.
    for printed, library, cell in [
        (run("gym_client", "FrozenLake-v0", python=ROOT / ".venvs/gym-0.17.3"), "gym 0.17.3", 4),
        (run("gym_client"), f"gymnasium {gym.__version__}", lake.step(1)[0]),
    ]:
        assert printed[:2] == [library, "observations: Discrete(16), actions: Discrete(4)"]
        assert printed[2] == f"from cell 0 to cell {cell}"
        assert printed[3:5] == ["Some(InvalidAction)", "Some(WrongType)"] and "SFFF" in printed


def test_the_vectorized_games_end_with_each_life_and_clip_rewards_only_for_training():
    train, evaluation = ([int(it) for it in re.findall(r"\d+", line)] for line in run("vectorized_atari"))
    assert (train[0], evaluation[0]) == (3, 3)
    assert train[1] > evaluation[1] > 0 and train[2] == 1 < evaluation[2]


def test_the_pong_example_plays_and_records_five_whole_games():
    first, *games, recorded, batches = run("random_pong")
    returns = [int(game.split()[1]) for game in games]
    # A game ends at 21 points, of which a random player wins next to none.
    assert first == "6 actions" and len(games) == 5 and all(-21 <= each <= -14 for each in returns)
    assert recorded.endswith(f" {sum(returns)}")
    assert batches == "View(float32[32, 4, 84, 84]) and View(int64[32])"
