"""Trees of `Node`s, to and from the rows of the observation `"tree"`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._library import Node

if TYPE_CHECKING:
    from ._rail_env import RailEnv

FEATURES = 12
_SPEED = 10
_CHILDREN = "LFRB"


def node_count(depth: int) -> int:
    return (1 << 2 * depth + 2) // 3


def rows_of(node: Any, count: int) -> list[Any]:
    """The `count` rows of a tree, in pre-order."""
    if not hasattr(node, "childs"):
        return [[-math.inf] * FEATURES] * count
    children = (rows_of(node.childs.get(side), count // 4) for side in _CHILDREN if count > 1)
    return [node[:FEATURES], *(row for rows in children for row in rows)]


class NativeTreeObs:
    """Gives the `Node`s of flatland-rl's `TreeObsForRailEnv(max_depth, predictor)`, which it computes in Rust.

    It takes no predictor, since none changes a tree in 4.3.0, and leaves `env.dev_obs_dict` empty.
    """

    def __init__(self, max_depth: int) -> None:
        self.max_depth = max_depth

    def reset(self, env: RailEnv) -> None:
        """Attaches the builder to one of our envs."""
        self.env = env

    def get(self, handle: int = 0) -> Any:
        """One train's tree."""
        return self.get_many([handle])[handle]

    def get_many(self, handles: Iterable[int] | None = None) -> dict[int, Any]:
        """The trees of these trains."""
        trees = self.env._call("_trees", self.max_depth)
        # Rust rounds the speeds, which the reference gives as fractions.
        speeds = {float(np.float32(speed)): speed for speed in set(self.env.get_info_dict()["speed"].values())}

        def node(tree: Any, index: int, count: int) -> Any:
            features = tree[index].tolist()
            if features[0] == -math.inf:
                return -math.inf
            features[_SPEED], each = speeds.get(features[_SPEED], features[_SPEED]), count // 4
            sides = enumerate(_CHILDREN if each else "")
            return Node(*features, {side: node(tree, index + 1 + turn * each, each) for turn, side in sides})

        return {handle: node(trees[handle], 0, trees.shape[1]) for handle in handles or ()}
