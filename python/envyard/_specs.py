"""The `spec` of envs that have been built, from which `gymnasium.make` builds an equal env."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from . import _native, _options
from ._making import EnvConfig

_OUR_ENTRY_POINT = "envyard:make"
# The options that make the env another than the reference's, or let it run without the reference.
_ONLY_OURS = ("preprocess", "filters", "python_wrappers", "episode_statistics", "records", "roms")
_OF_A_POOL = ("num_envs", "autoreset_mode", "batch_size", "vector_kwargs", "each_env_kwargs")


def spec_of(config: EnvConfig, pool: _native.Pool) -> EnvSpec | None:
    """The reference's spec with the user's arguments and limit or, for an env that only we can build, one of ours.

    Where envs have arguments of their own, it is the first env's.
    """
    facts, options, stock = pool.describe(), config.compared_with_reference()[0], config.registration
    limit, threshold = facts["max_episode_steps"], facts["reward_threshold"]
    is_plain = not any(options.get(name) for name in _ONLY_OURS)
    if (is_plain or config.id is None) and config.shows_gymnasium_env(pool):
        with contextlib.suppress(Exception):
            spec: EnvSpec | None = copy.copy(config.attribute(pool, "spec"))
            if spec is not None:
                # A factory's own limit applies inside ours.
                inner = spec.max_episode_steps if config.id is None else None
                spec.max_episode_steps = min(filter(None, [limit, inner]), default=None)
            return spec
    if config.id is None:
        return None
    arguments = first_envs_arguments(options)
    # Under backend="native" the pictures may be our own.
    may_draw_otherwise = options.get("backend") == "native" and arguments.get("render_mode") is not None
    if facts["backend"] == "native" and stock is not None and is_plain and not may_draw_otherwise:
        entry_point = stock.entry_point or ""
        # An older Gymnasium may have the class of a newer id with other rules, or lack it.
        is_too_new = entry_point.startswith("gymnasium.") and stock.id not in gymnasium.registry
        if entry_point and not is_too_new and _can_stand_in(entry_point, facts["metadata"].get("render_modes", [])):
            return EnvSpec(
                stock.id, entry_point, threshold, max_episode_steps=limit, kwargs=stock.arguments | arguments
            )
    kwargs = {"env": config.env, **{name: it for name, it in config.options.items() if name not in _OF_A_POOL}}
    if isinstance(kwargs.get("env_kwargs"), list | tuple) or options.get("each_env_kwargs"):
        kwargs["env_kwargs"] = arguments
    name = config.id.rpartition(":")[2]
    return EnvSpec(name, _OUR_ENTRY_POINT, threshold, max_episode_steps=limit, kwargs=kwargs)


def _can_stand_in(entry_point: str, render_modes: list[str]) -> bool:
    """Whether the reference is installed and has our render modes, each of which Gymnasium's checker tries."""
    if importlib.util.find_spec(entry_point.partition(".")[0]) is None:
        return False
    # Every reference draws, and importing one may be slow.
    others = set(render_modes) - {"human", "rgb_array"}
    return not others or others <= set(getattr(load_env_creator(entry_point), "metadata", {}).get("render_modes", []))


def lone_form_of(config: EnvConfig, index: int) -> tuple[Any, dict[str, Any]]:
    """The env and the options from which `make` builds an env like one of a pool."""
    part = config.of_shard(range(index, index + 1))
    options = {name: it for name, it in part.options.items() if name in (*_ONLY_OURS, "max_episode_steps", "backend")}
    if arguments := first_envs_arguments(part.options):
        options["env_kwargs"] = arguments
    return part.env[0] if isinstance(part.env, list | tuple) else part.env, options


def with_limit(spec: EnvSpec, limit: int | None) -> EnvSpec:
    """The spec with another time limit."""
    spec = copy.copy(spec)
    spec.max_episode_steps = limit
    if spec.entry_point == _OUR_ENTRY_POINT:
        spec.kwargs = {**spec.kwargs, "max_episode_steps": limit or -1}
    return spec


def first_envs_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """What the constructor of a pool's first env is given."""
    arguments: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name, value in options.items():
        if name in ("env_kwargs", "each_env_kwargs"):
            arguments |= value if isinstance(value, dict) else {}
            own = value[0] if isinstance(value, list | tuple) and value else own
        elif name not in _options.NAMES or (name == "render_mode" and value is not None):
            arguments[name] = value
    return arguments | own
