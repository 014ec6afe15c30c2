"""Turns flatland-rl's own values into the plain ones that `Flatland-v0` takes. It never imports flatland-rl."""

from __future__ import annotations

import numbers
import os
import sys
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from . import _options

ID = "Flatland-v0"

Arguments = dict[str, Any]

FACTORS = (
    "cancellation_factor",
    "cancellation_time_buffer",
    "target_not_reached_minimum_penalty",
    "intermediate_not_served_penalty",
    "intermediate_late_arrival_penalty_factor",
    "intermediate_early_departure_penalty_factor",
    "collision_factor",
)

# The names that the reference's `RailEnv` has for our arguments.
_OUR_NAMES = {"width": "x_dim", "height": "y_dim", "number_of_agents": "n_agents", "obs_builder_object": "obs_builder"}
_SPEEDS = ("acceleration_delta", "braking_delta")
_MAX_TREE_DEPTH = 8
_INSTEAD = {
    "rewards": "DefaultRewards, ECML2026Rewards or DelayRewards, but no subclass, or a dict of their factors",
    "observation": "the name of an observation or a stock builder; any other builder goes in `obs_builder`",
    "malfunction_generator": "ParamMalfunctionGen, NoMalfunctionGen or MalfunctionParameters",
    "rail_generator": "sparse_rail_generator(...) or a generator's name, or save the map and give it as `scenario`",
    "line_generator": "sparse_line_generator(...), or save the lines and give them as `scenario`",
    "timetable_generator": "the stock timetable_generator, or save the timetable and give it as `scenario`",
    "effects_generator": "a `scenario` that was saved with its malfunction generators",
}


def stock_name(value: Any) -> str | None:
    """The name of the value's class if that is flatland-rl's own. A subclass may compute anything."""
    return type(value).__name__ if type(value).__module__.startswith("flatland.") else None


def _refusal(name: str, value: Any) -> TypeError:
    what = getattr(value, "__qualname__", None) or f"object of class {type(value).__qualname__}"
    instead = _INSTEAD.get(name, "numbers, text, lists or dicts")
    return TypeError(f"`{name}`: {ID} runs in Rust, and cannot equal the Python {what}. Give {instead}")


def plain_value(name: str, value: Any) -> Any:
    """The value of an argument or an attribute, without objects."""
    if value is None or type(value) in (bool, int, float, str, bytes) or isinstance(value, np.generic | np.ndarray):
        return value
    if name == "rewards" and stock_name(value) in ("DefaultRewards", "ECML2026Rewards", "DelayRewards"):
        return {factor: float(getattr(value, factor)) for factor in FACTORS}
    if isinstance(value, Fraction):
        # As text it is exact, while a float would be rounded to the nearest 1/n.
        return f"{value.numerator}/{value.denominator}" if name in _SPEEDS else float(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, os.PathLike | str):
        return os.fspath(value)
    if isinstance(value, Mapping):
        of_keys = _SPEEDS[0] if name == "speed_ratios" else name
        return {
            plain_value(of_keys, key): plain_value(key if isinstance(key, str) else name, item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple | range | set | frozenset):
        items = [plain_value(name, item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]
        return tuple(items) if isinstance(value, tuple) else items
    raise _refusal(name, value)


def for_attribute(env: str | None, name: str, value: Any) -> Any:
    """What a native env is given for a value that is written to `name`, or for the arguments of that method."""
    if env != ID:
        return value
    try:
        return plain_value(name, value)
    except TypeError:
        if name in ("rewards", *_SPEEDS):
            raise
        # The env says why it takes none, or has no such attribute.
        return value


def native_observation(builder: Any) -> Arguments | None:
    """The arguments that give what a stock builder gives, as arrays."""
    name = stock_name(builder)
    if name == "GlobalObsForRailEnv":
        return {"observation": "global"}
    if name not in ("TreeObsForRailEnv", "FlattenedNormalizedTreeObsForRailEnv"):
        return None
    # In 4.3.0 the predictor changes no tree, but only the stock one is known to do nothing else.
    if builder.predictor is not None and stock_name(builder.predictor) != "ShortestPathPredictorForRailEnv":
        return None
    if not 1 <= builder.max_depth <= _MAX_TREE_DEPTH:
        return None
    if name == "TreeObsForRailEnv":
        return {"observation": "tree", "tree_depth": builder.max_depth}
    radius = builder.observation_radius
    if radius < 1 or radius != int(radius):
        return None
    return {"observation": "normalized", "tree_depth": builder.max_depth, "observation_radius": int(radius)}


def _expanded(name: str, value: Any) -> Arguments:
    """Our arguments for one that may be flatland-rl's."""
    kind = stock_name(value)
    if name in ("observation", "obs_builder") and (native := native_observation(value)):
        return native
    if name == "obs_builder":
        return {} if value is None else {name: value}
    if name == "observation_space":
        return {name: value}
    if name == "rail_generator" and kind == "SparseRailGen" and not value.backwards_compatibility_mode:
        same = ("grid_mode", "max_rails_between_cities", "max_rail_pairs_in_city", "p_level_free")
        return {"n_cities": value.max_num_cities, **{each: getattr(value, each) for each in same}}
    if name == "line_generator" and kind == "SparseLineGen":
        ratios = plain_value("speed_ratios", value.speed_ratio_map or {})
        return {"speed_ratios": ratios, "line_length": value.line_length}
    if name == "malfunction_generator" and kind in ("ParamMalfunctionGen", "NoMalfunctionGen", "FileMalfunctionGen"):
        return _expanded(name, value.MFP)
    if name == "malfunction_generator" and kind in ("MalfunctionParameters", "MalfunctionProcessData"):
        rate, shortest, longest = value
        interval = 0.0 if rate <= 0 else max(1 / float(rate), sys.float_info.min)
        durations = {"malfunction_duration_min": shortest, "malfunction_duration_max": longest}
        return {"malfunction_interval": interval, **durations}
    if name in ("line_generator", "timetable_generator", "malfunction_generator", "effects_generator"):
        stock_timetable = getattr(sys.modules.get("flatland.envs.timetable_generators"), name, None)
        if value is not None and value is not stock_timetable:
            raise _refusal(name, value)
        return {}
    if name == "remove_agents_at_target":
        if not value:
            raise ValueError("`remove_agents_at_target` must be true: trains always leave the map at their targets")
        return {}
    return {name: plain_value(name, value)}


def native_arguments(given: Mapping[str, Any]) -> Arguments:
    """The same arguments under our names. Only a builder that must run in Python is left as an object."""
    arguments: Arguments = {}
    sources: dict[str, str] = {}
    for name, value in given.items():
        for ours, plain in _expanded(_OUR_NAMES.get(name, name), value).items():
            if sources.setdefault(ours, name) != name:
                raise TypeError(f"`{sources[ours]}` and `{name}` both set `{ours}`; give one of them")
            arguments[ours] = plain
    return arguments


def _with_arguments_changed(options: Mapping[str, Any], change: Callable[[Arguments], Arguments]) -> dict[str, Any]:
    """A pool's options, with `change` applied to each dict of arguments among them."""

    def nested(given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [nested(each) for each in given]
        return change(given) if isinstance(given, dict) else given

    ours = {name: it for name, it in options.items() if name in _options.NAMES}
    ours |= {name: nested(ours[name]) for name in ("env_kwargs", "each_env_kwargs") if name in ours}
    return ours | change({name: it for name, it in options.items() if name not in _options.NAMES})


def native_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A pool's options, with `native_arguments` for its worlds."""
    return _with_arguments_changed(options, native_arguments)


def builders_in(options: Mapping[str, Any]) -> list[Any]:
    """Every `obs_builder` among a pool's options."""
    found: list[Any] = []

    def note(arguments: Arguments) -> Arguments:
        found.extend(it for name, it in arguments.items() if _OUR_NAMES.get(name, name) == "obs_builder")
        return arguments

    _with_arguments_changed(options, note)
    return [builder for builder in found if builder is not None]
