"""The rails and the distances on them, as flatland-rl's `RailGridTransitionMap` and `DistanceMap`."""

from __future__ import annotations

import functools
import itertools
import sys
import uuid
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _library
from ._library import Cell, Configuration, ReadOnly, Waypoint, refuse

if TYPE_CHECKING:
    from ._rail_env import RailEnv

# The four bits of each nibble.
_EXITS = tuple(itertools.product((0, 1), repeat=4))

# The reference keeps their results in caches that all maps share, which are slower and never let a map go.
_CACHED_FOR_EACH_MAP = (
    "_check_action_new",
    "_check_action_on_agent",
    "apply_action_independent",
    "check_path_exists",
    "get_predecessor_configurations",
    "get_successor_configurations",
    "is_dead_end",
    "is_simple_turn",
)


class Rail(ReadOnly, _library.RailGridTransitionMap):  # type: ignore[misc]
    """Answers the commonest questions itself, and inherits the rest."""

    def __init__(self, grid: NDArray[Any]) -> None:
        # As after the reference's `load_new`. Its compiled path search would refuse a read-only array of uint16.
        grid = grid.astype(np.int64)
        grid.flags.writeable = False
        own = self.__dict__
        own.update(grid=grid, height=len(grid), width=grid.shape[1], uuid=uuid.uuid4().int, _tiles=grid.tolist())
        if _library.IS_INSTALLED:
            from flatland.envs.grid.rail_env_grid import RailEnvTransitions

            own["transitions"] = RailEnvTransitions()
            for name in _CACHED_FOR_EACH_MAP:
                own[name] = functools.cache(getattr(Rail, name).__wrapped__.__get__(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Rail, (self.grid,)

    def get_full_transitions(self, row: int, column: int) -> int:
        """A cell's 16 bits."""
        return self._tiles[row][column]  # type: ignore[no-any-return]

    def get_transitions(self, configuration: Configuration) -> tuple[int, ...]:
        """Whether a train in this cell with this heading can leave to the north, east, south and west."""
        (row, column), heading = configuration
        return _EXITS[self._tiles[row][column] >> 12 - 4 * heading & 15]

    def get_transition(self, configuration: Configuration, transition_index: int) -> int:
        """Whether it can leave in one direction."""
        (row, column), heading = configuration
        return self._tiles[row][column] >> 15 - 4 * heading - transition_index & 1  # type: ignore[no-any-return]

    def check_bounds(self, position: Cell) -> bool:
        """Whether the cell is on the grid."""
        return bool(0 <= position[0] < self.height and 0 <= position[1] < self.width)

    def is_valid_configuration(self, configuration: Configuration) -> bool:
        """Whether a train in this cell with this heading has a way out."""
        return self.check_bounds(configuration[0]) and 1 in self.get_transitions(configuration)


class ResourceMap(ReadOnly):
    """What only one train may hold."""

    def __init__(self, level_free_positions: frozenset[Cell]) -> None:
        self.level_free_positions = level_free_positions

    def get_resource(self, configuration: Configuration | None) -> Any:
        """The cell or, on a level-free crossing, the cell and the axis."""
        if configuration is not None and configuration[0] in self.level_free_positions:
            return configuration[0], configuration[1] % 2
        return configuration and configuration[0]


@functools.lru_cache(1 << 16)
def _waypoint(configuration: Configuration) -> Any:
    return Waypoint(*configuration)


class DistanceMap(ReadOnly, _library.DistanceMap):  # type: ignore[misc]
    """Follows its env from episode to episode."""

    def __init__(self, env: RailEnv) -> None:
        self._env = env

    agents = property(lambda self: self._env.agents)
    rail = property(lambda self: self._env.rail)
    env_height = property(lambda self: self._env.height)
    env_width = property(lambda self: self._env.width)
    distance_map = property(lambda self: self._env._distances)

    def __setattr__(self, name: str, value: Any) -> None:
        # Asking `hasattr` would compute the distances.
        if hasattr(DistanceMap, name):
            refuse(f"`{name}`")
        self.__dict__[name] = value

    def get(self) -> NDArray[np.float64]:
        """The moves to each train's target, as `[train, row, column, heading]`; infinite where there is no way."""
        return self._env._distances

    def get_agent_distance(self, source_configuration: Configuration, target_nr: int) -> Any:
        """One entry of that array."""
        (row, column), heading = source_configuration
        return self.get()[target_nr, row, column, heading]

    def get_shortest_paths(self, max_depth: int | None = None, agent_handle: int | None = None) -> dict[int, Any]:
        """Each train's waypoints from where it is, or None if it has arrived or cannot."""
        every, limit = self._env.get_agent_handles(), sys.maxsize if max_depth is None else int(max_depth)
        handles = every if agent_handle is None else [every[agent_handle]]
        paths = ((handle, self._env._call("_shortest_path", handle, limit)) for handle in handles)
        return {handle: path and list(map(_waypoint, path)) for handle, path in paths}

    def reset(self, agents: Any, rail: Any) -> None:
        """Does nothing, since the distances are never out of date."""
        if list(agents) != self.agents or rail is not self.rail:
            refuse("the distance map")
