"""Trains one policy for all of Flatland's trains through a curriculum, and tests it on maps that it has not seen.

The policy gives each option of a train a weighted sum of a few features, and takes the best. The cross-entropy method
finds the weights: in each round, many candidates play the same maps in one batch, and the best ones shape the next.

    python examples/flatland_curriculum.py [SEED] [FOLDER]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import envyard
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Policy = Callable[[Array, Array, Array], Array]
"""From the trees, the states and the worlds of the trains that have a choice, to their actions."""

STAGES = [
    {"n_agents": (3, 5), "x_dim": 30, "y_dim": 20, "n_cities": 2},
    {"n_agents": (5, 8), "x_dim": 32, "y_dim": 32, "n_cities": 3},
    {"n_agents": (8, 10), "x_dim": 36, "y_dim": 36, "n_cities": 4},
]
SETTINGS = {"observation": "tree", "skip_to_choice": True, "max_agents": 10}
ROUNDS, CANDIDATES, ELITE, MAPS, TEST_MAPS = 6, 24, 6, 12, 100

# The rows of a tree of depth 2 that hold the branches left, forward and right, and those of their children.
BRANCHES = np.array([1, 6, 11])
CHILDREN = BRANCHES[:, None] + np.arange(1, 5)
# Its columns.
NEAREST_TRAIN, LENGTH, REMAINING, SAME_WAY, ONCOMING = 2, 5, 6, 7, 8
FEATURES, MOVING, STOP = 11, 3, 4


def distances(trees: Array) -> Array:
    """The way to the target through each branch, or infinity."""
    return np.abs(trees[:, BRANCHES, LENGTH]) + np.abs(trees[:, BRANCHES, REMAINING])


def features(trees: Array, states: Array) -> Array:
    """`[train, branch, feature]`. Stopping has none, so a train stops if no branch has a sum above zero."""
    branches, ways = trees[:, BRANCHES], np.minimum(distances(trees), 1000)
    detour = np.minimum(ways - ways.min(axis=1, keepdims=True), 40) / 20
    is_oncoming, after = branches[..., ONCOMING] > 0, trees[:, CHILDREN, ONCOMING]
    has_no_way_on = (after > 0).any(axis=2) & ~(after == 0).any(axis=2)
    is_off_map = np.broadcast_to(states[:, None] < MOVING, ways.shape)
    columns = [np.ones_like(ways), detour, ways >= 1000, is_oncoming, has_no_way_on, (after > 0).any(axis=2)]
    columns += [branches[..., SAME_WAY] > 0, np.abs(branches[..., NEAREST_TRAIN]) < 4]
    columns += [is_off_map, is_off_map & is_oncoming, is_off_map & (after > 0).any(axis=2)]
    return np.stack(columns, axis=2)


def weighted(weights: Array) -> Policy:
    """`weights` has a row for each world."""

    def act(trees: Array, states: Array, worlds: Array) -> Array:
        sums = np.einsum("tbf,tf->tb", features(trees, states), weights[worlds])
        sums[trees[:, BRANCHES, LENGTH] < 0] = -np.inf
        return np.where(sums.max(axis=1) > 0, 1 + sums.argmax(axis=1), STOP)

    return act


def shortest_path(trees: Array, states: Array, worlds: Array) -> Array:
    return 1 + distances(trees).argmin(axis=1)


def play(envs: envyard.ParallelVecEnv, policy: Policy, seeds: list[int]) -> Array:
    """Plays one episode in each world, and returns the scores."""
    trees, infos = envs.reset(seed=seeds)
    playing = np.ones(envs.num_envs, bool)
    while playing.any():
        choosing = infos["has_choice"].nonzero()
        actions = np.zeros(infos["has_choice"].shape, int)  # a train without a choice drives on
        actions[choosing] = policy(trees[choosing], infos["state"][choosing], choosing[0])
        trees, _, _, _, infos = envs.step(actions, mask=playing)
        playing &= ~infos["over"]
    return np.array(envs.get_attr("score"))


def train(rng: np.random.Generator) -> Array:
    envs = envyard.make_parallel_vec("Flatland-v0", CANDIDATES * MAPS, autoreset_mode="Disabled", **SETTINGS)
    mean, spread = np.zeros(FEATURES), np.ones(FEATURES)
    for stage in STAGES:
        envs.set_attr("episode_arguments", stage)
        for _ in range(ROUNDS):
            candidates = rng.normal(mean, spread, (CANDIDATES, FEATURES))
            seeds = rng.integers(TEST_MAPS, 2**32, MAPS).tolist() * CANDIDATES
            scores = play(envs, weighted(candidates.repeat(MAPS, axis=0)), seeds).reshape(CANDIDATES, MAPS).mean(axis=1)
            elite = candidates[scores.argsort()[-ELITE:]]
            mean, spread = elite.mean(axis=0), elite.std(axis=0) + 0.15
        print(f"{stage}: mean score {scores.mean():.3f}")
    return mean


def main(seed: int, folder: Path) -> None:
    weights = train(np.random.default_rng(seed))

    # The test's scenarios are files of larger maps, from seeds that training never draws.
    (folder / "scenarios").mkdir(parents=True, exist_ok=True)
    maker = envyard.make_parallel("Flatland-v0", n_agents=10, x_dim=40, y_dim=40, n_cities=4)
    for number in range(TEST_MAPS):
        maker.reset(seed=number)
        maker.save_scenario(folder / "scenarios" / f"{number:03}.pkl")
    envs = envyard.make_parallel_vec(
        "Flatland-v0", TEST_MAPS, scenario=folder / "scenarios", autoreset_mode="Disabled", **SETTINGS
    )
    for name, policy in {"shortest path": shortest_path, "learnt": weighted(np.tile(weights, (TEST_MAPS, 1)))}.items():
        scores = play(envs, policy, list(range(TEST_MAPS)))
        print(f"{name}: score {scores.mean():.3f}, {np.mean(envs.get_attr('share_arrived')):.0%} arrived")

    envs.envs[0].save_trajectory(folder / "trajectory")
    print(f"an episode with the score {scores[0]} is in {folder / 'trajectory'}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0, Path(sys.argv[2] if sys.argv[2:] else tempfile.mkdtemp()))
