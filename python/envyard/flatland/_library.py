"""The classes of flatland-rl that its users' code expects, or stand-ins where it is not installed."""

from __future__ import annotations

import collections
import enum
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

__all__ = ["DistanceMap", "EnvAgent", "Node", "RailEnv", "RailGridTransitionMap", "TrainState", "Waypoint"]

Cell = tuple[int, int]
Configuration = tuple[Cell, int]

try:
    from flatland.envs.agent_utils import EnvAgent
    from flatland.envs.grid.distance_map import DistanceMap
    from flatland.envs.observations import Node
    from flatland.envs.rail_env import RailEnv
    from flatland.envs.rail_grid_transition_map import RailGridTransitionMap
    from flatland.envs.rail_trainrun_data_structures import Waypoint
    from flatland.envs.step_utils.states import TrainState

    IS_INSTALLED = True
except ImportError:
    IS_INSTALLED = False

if not IS_INSTALLED and not TYPE_CHECKING:
    DistanceMap = EnvAgent = RailEnv = RailGridTransitionMap = object

    Node = collections.namedtuple(
        "Node",
        "dist_own_target_encountered dist_other_target_encountered dist_other_agent_encountered "
        "dist_potential_conflict dist_unusable_switch dist_to_next_branch dist_min_to_target "
        "num_agents_same_direction num_agents_opposite_direction num_agents_malfunctioning speed_min_fractional "
        "num_agents_ready_to_depart childs",
    )

    class Waypoint(NamedTuple):
        position: Cell
        direction: int

    class TrainState(enum.IntEnum):
        WAITING, READY_TO_DEPART, MALFUNCTION_OFF_MAP, MOVING, STOPPED, MALFUNCTION, DONE = range(7)

        def is_off_map_state(self) -> bool:
            return self < TrainState.MOVING

        def is_on_map_state(self) -> bool:
            return TrainState.MOVING <= self < TrainState.DONE

        def is_malfunction_state(self) -> bool:
            return self in (TrainState.MALFUNCTION_OFF_MAP, TrainState.MALFUNCTION)


def refuse(what: str) -> NoReturn:
    raise AttributeError(
        f"{what} cannot be changed, since the world runs in Rust; make the change in flatland-rl, save that env, "
        "and give the file as `scenario`"
    )


class ReadOnly:
    """Refuses writes to the attributes that it has, which would not reach the world. New ones are the caller's."""

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(self, name):
            refuse(f"`{name}`")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        refuse(f"`{name}`")


class ReadOnlyList(list[Any]):
    """Its slices and copies are plain lists."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse("this list")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
