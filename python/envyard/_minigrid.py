"""Gives a native MiniGrid env the classes of minigrid, which its wrappers and users' scripts expect.

This module imports minigrid, so it is only loaded where that is installed.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from minigrid.core.actions import Actions
from minigrid.core.grid import Grid
from minigrid.core.world_object import Lava, Wall, WorldObj
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from ._attributes import Attributes
from ._references import Registration

Codes = NDArray[np.uint8]


def set_mission_space(space: gymnasium.spaces.Dict, stock: Registration, options: Mapping[str, Any]) -> None:
    """Puts the reference's `MissionSpace` into a space, unless the installed minigrid is too old to have the env."""
    given = dict(options)
    for extra in filter(None, map(options.get, ("env_kwargs", "each_env_kwargs"))):
        given |= extra if isinstance(extra, dict) else extra[0]
    # Only these two arguments change the missions, and the reference's constructor generates no level.
    arguments = {**stock.arguments, **{name: given[name] for name in given.keys() & {"obstacle_type", "obj_type"}}}
    if "obstacle_type" in arguments:
        arguments["obstacle_type"] = Wall if str(arguments["obstacle_type"]).lower() == "wall" else Lava
    with contextlib.suppress(AttributeError):
        reference: Any = load_env_creator(stock.entry_point or "")(**arguments)
        space["mission"] = reference.observation_space["mission"]


def _refuse_edit(*_: Any) -> NoReturn:
    raise AttributeError('the grid of a native env cannot be edited; use backend="python"')


@functools.cache
def _read_only(kind: type) -> type:
    def as_plain_object(self: Any, _: int) -> tuple[Any, ...]:
        return object.__new__, (kind,), vars(self)

    return type(kind.__name__, (kind,), {"__setattr__": _refuse_edit, "__reduce_ex__": as_plain_object})


def _object(codes: Codes, contents: Codes | None = None) -> Any:
    """A copy that refuses edits, since they could not reach the env."""
    found: Any = WorldObj.decode(*codes.tolist())
    if found is not None:
        found.contains = None if contents is None else _object(contents)
        del found.init_pos, found.cur_pos
        kind: type = type(found)
        found.__class__ = _read_only(kind)
    return found


class NativeGrid(Grid):
    """Shows the env's grid as it is at each use. A copy is a plain `Grid`."""

    _source: Attributes
    __setattr__ = _refuse_edit

    def __init__(self, source: Attributes) -> None:
        vars(self).update(_source=source, width=source.get("width"), height=source.get("height"))

    def _codes(self, method: str) -> Codes:
        codes: Codes = self._source.pool.call(self._source.env, f"grid.{method}", (), {})
        return codes

    @property
    def grid(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Every cell, row after row."""
        codes, contents = (self._codes(name).swapaxes(0, 1).reshape(-1, 3) for name in ("encode", "encode_contents"))
        return tuple(map(_object, codes, contents))

    def get(self, i: int, j: int) -> Any:
        """The object in column `i` of row `j`, or None."""
        assert 0 <= i < self.width and 0 <= j < self.height
        return _object(self._codes("encode")[i, j], self._codes("encode_contents")[i, j])

    def set(self, i: int, j: int, v: WorldObj | None) -> None:
        """Raises."""
        _refuse_edit()

    def encode(self, vis_mask: NDArray[Any] | None = None) -> Codes:
        """The codes of every cell, with zeros where the mask is false."""
        codes = self._codes("encode")
        return codes if vis_mask is None else codes * vis_mask[: self.width, : self.height, None].astype(bool)

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return Grid, (self.width, self.height), {"grid": copy.deepcopy(list(self.grid))}


def _carrying(source: Attributes) -> Any:
    codes = source.pool.get_attr(source.env, "carrying_codes")
    return None if codes is None else _object(*codes)


def _gen_obs_grid(source: Attributes, agent_view_size: int | None = None) -> Any:
    return Grid.decode(source.pool.call(source.env, "gen_obs_image", (agent_view_size or None,), {}))


class _AsReference:
    """Stands for `self` in those methods of `MiniGridEnv` that only read other attributes."""

    def __init__(self, source: Attributes) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        return self._source.get(name)


def _borrowed(name: str) -> Callable[[Attributes], Any]:
    return lambda source: functools.partial(getattr(MiniGridEnv, name), _AsReference(source))


_READING_METHODS = ("agent_sees", "gen_obs", "get_view_coords", "get_view_exts", "hash", "in_view")
ATTRIBUTES: dict[str, Callable[[Attributes], Any]] = {
    "actions": lambda _: Actions,
    "carrying": _carrying,
    "gen_obs_grid": lambda source: functools.partial(_gen_obs_grid, source),
    "grid": NativeGrid,
    **{name: _borrowed(name) for name in (*_READING_METHODS, "pprint_grid", "relative_coords")},
}
"""What makes each of these attributes of an env."""
