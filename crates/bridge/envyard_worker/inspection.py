"""The parts of the conformance check that need the env's own objects."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from .aec import Game
from .failure import Failure
from .hosted import Hosted
from .parallel import World
from .spaces import describe, kind_of


def inspect(hosted: Hosted, check: str) -> str | None:
    """Plays a few steps, and returns the first fault of this kind, with how to mend it."""
    env = hosted.env
    env.action_space.seed(0)
    results = [tuple(hosted.reset(seed=0, options=None))]
    for _ in range(10):
        observation, _, terminated, truncated, info = hosted.step(_legal_action(hosted, *results[-1]))
        results.append((observation, info))
        if terminated or truncated:
            results.append(tuple(hosted.reset(seed=None, options=None)))
    if check == "dtypes":
        faults = (fault for result in results for fault in _wrong_dtypes(env.observation_space, result[0]))
        return next(faults, None)
    for earlier, later in zip(results, results[1:]):
        for name, old, new in zip(("observation", "info"), earlier, later):
            if any(_shared(a, b) for a in _mutables(old) for b in _mutables(new)):
                return (
                    f"two calls return the same array or dict in their {name}. envyard copies it at once, but "
                    "wrappers and replay buffers would see it change. Return a new one, or a copy."
                )
    return None


def _legal_action(hosted: Hosted, observation: Any, info: Any) -> Any:
    env = hosted.env
    try:
        asked = hosted.get("action_masks")
    except Failure:
        asked = None
    asked = asked() if callable(asked) else asked
    if not isinstance(env, World):
        return _sample(env.action_space, observation, info, asked)
    actions = {}
    for slot, (agent, space) in enumerate(env.action_space.items()):
        is_by_agent = asked is not None and not isinstance(env, Game)
        own = asked.get(agent) if isinstance(asked, dict) else asked[slot] if is_by_agent else asked
        actions[agent] = _sample(space, observation.get(agent), info.get(agent), own)
    return actions


def _sample(space: Any, observation: Any, info: Any, asked: Any) -> Any:
    """A random action, with the first legal value in place of each that the mask forbids."""
    masks = [it["action_mask"] for it in (observation, info) if isinstance(it, dict) and "action_mask" in it]
    mask, action = masks[0] if masks else asked, space.sample()
    if mask is None or kind_of(space) not in ("Discrete", "MultiDiscrete"):
        return action
    _, counts, starts = describe(space)
    flags, values = np.hstack([np.ravel(part) for part in mask]), np.ravel(action - starts)
    if len(flags) != counts.sum():
        return action
    for at, legal in enumerate(np.split(flags, np.cumsum(counts)[:-1])):
        values[at] = values[at] if legal[values[at]] else np.argmax(legal)
    return values.reshape(counts.shape) + starts


def _wrong_dtypes(space: Any, value: Any) -> Iterator[str]:
    kind = kind_of(space)
    if kind in ("Tuple", "Dict"):
        for key in value if kind == "Dict" else range(len(space.spaces)):
            yield from _wrong_dtypes(space.spaces[key], value[key])
    elif kind == "Discrete" and np.asarray(value).dtype.kind not in "iub":
        yield f"the observation {value!r} of {space} is no integer. Return an int."
    elif kind == "Box" and not np.can_cast(np.asarray(value).dtype, space.dtype):
        yield (
            f"the observation is {np.asarray(value).dtype}, but its space is {space.dtype}. envyard converts it, "
            f"but `space.contains` is false. Return `np.asarray(..., dtype=np.{space.dtype})`, or change the space."
        )


def _mutables(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, (np.ndarray, dict, list)):
        yield value
    if isinstance(value, (dict, list, tuple)) and depth < 8:
        for item in value.values() if isinstance(value, dict) else value[:100]:
            yield from _mutables(item, depth + 1)


def _shared(a: Any, b: Any) -> bool:
    both_arrays = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    return bool(np.shares_memory(a, b)) if both_arrays else a is b
