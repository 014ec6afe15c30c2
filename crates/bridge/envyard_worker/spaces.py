"""Describes spaces to Rust, and moves their values through shared memory."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from .codec import DTYPE_CODES, MAX_DEPTH, encode
from .failure import Failure, malformed

_KINDS = {"Box", "Discrete", "MultiDiscrete", "MultiBinary", "Tuple", "Dict", "Text", "Sequence", "Graph", "OneOf"}
# A description takes two levels of a message for each of the space, and starts two levels down.
_MOST_LEVELS = MAX_DEPTH // 2 - 1
FIXED = "a pool's spaces are fixed when it is made, so make the env with spaces that hold all of its values"


def kind_of(space: Any) -> str:
    """The standard class that a space is or extends, in Gymnasium or in any Gym."""
    for base in type(space).__mro__:
        if base.__name__ in _KINDS and base.__module__.startswith(("gymnasium.", "gym.")):
            is_array = base.__name__ == "Box"
            return "Custom" if is_array and np.dtype(space.dtype) not in DTYPE_CODES else base.__name__
    return "Custom"


def describe(space: Any, depth: int = 0) -> tuple[Any, ...]:
    """The kind of a space and its fields, as `spaces.rs` reads them."""
    if depth > _MOST_LEVELS:
        raise Failure("InvalidArgument", f"a space may be nested at most {_MOST_LEVELS} levels deep")
    kind, inner = kind_of(space), functools.partial(describe, depth=depth + 1)
    if kind == "Box":
        return kind, np.asarray(space.low, space.dtype), np.asarray(space.high, space.dtype)
    if kind in ("Discrete", "MultiDiscrete"):
        counts = np.asarray(space.n if kind == "Discrete" else space.nvec, space.dtype)
        return kind, counts, np.zeros_like(counts) + np.asarray(getattr(space, "start", 0), space.dtype)
    if kind == "MultiBinary":
        return kind, [int(extent) for extent in space.shape]
    if kind in ("Tuple", "OneOf"):
        return kind, [inner(part) for part in space.spaces]
    if kind == "Dict":
        return kind, {key: inner(part) for key, part in space.spaces.items()}
    if kind == "Text":
        return kind, int(space.min_length), int(space.max_length), "".join(sorted(space.character_set))
    if kind == "Sequence":
        return kind, inner(space.feature_space), bool(getattr(space, "stack", False))
    if kind == "Graph":
        return kind, inner(space.node_space), None if space.edge_space is None else inner(space.edge_space)
    return kind, type(space).__name__


def descriptions(observation: Any, action: Any) -> tuple[Any, Any]:
    """Both spaces, as `describe` gives them."""
    return describe(observation), describe(action)


def layouts(observation: Any, action: Any) -> tuple[Any, Any]:
    """What envs with other bounds must still have in common. A discrete action is checked against its space."""
    return _without_bounds(observation, ("Box", "Discrete", "MultiDiscrete")), _without_bounds(action, ("Box",))


def _without_bounds(space: Any, kinds: Sequence[str]) -> Any:
    kind = kind_of(space)
    if kind in ("Tuple", "Dict"):
        return kind, [(key, _without_bounds(part, kinds)) for key, part in _parts(space).items()]
    return (kind, str(space.dtype), list(map(int, space.shape))) if kind in kinds else describe(space)


def _parts(space: Any) -> dict[Any, Any]:
    return dict(space.spaces if kind_of(space) == "Dict" else enumerate(space.spaces))


def can_carry(old: Any, new: Any, is_action: bool) -> bool:
    """Whether a pool that was made for the old space passes every value of the new one."""
    kind = kind_of(old)
    if kind != kind_of(new):
        return False
    if kind in ("Tuple", "Dict"):
        ours, theirs = _parts(old), _parts(new)
        return ours.keys() == theirs.keys() and all(can_carry(ours[key], theirs[key], is_action) for key in ours)
    if kind not in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        return True
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    if is_action and kind in ("Discrete", "MultiDiscrete"):
        (_, old_count, old_start), (_, count, start) = describe(old), describe(new)
        return bool(np.all((start >= old_start) & (start + count <= old_start + old_count)))
    return True


# A leaf's column in shared memory, or None where its values have no fixed size.
Column = Any
Writer = Callable[[int, Any], bytes]


def observation_writer(space: Any, columns: Iterator[Column], path: str = "observation") -> Writer:
    """A function that stores one env's observation, and returns the leaves that must go by message."""
    kind = kind_of(space)
    if kind in ("Tuple", "Dict"):
        keys = list(space.spaces) if kind == "Dict" else list(range(len(space.spaces)))
        writers = [(key, observation_writer(space.spaces[key], columns, f"{path}[{key!r}]")) for key in keys]
        expected = f"a dict with the keys {keys}" if kind == "Dict" else f"a tuple of {len(keys)} values"

        def write_parts(env: int, value: Any) -> bytes:
            try:
                if kind == "Dict" or len(value) == len(writers):
                    return b"".join([write(env, value[key]) for key, write in writers])
            except (TypeError, LookupError):
                pass
            raise malformed(f"{expected} as the {path}", value)

        return write_parts

    column = next(columns)
    if column is None:

        def send(env: int, value: Any) -> bytes:
            if kind == "Text" and not isinstance(value, str):
                raise malformed(f"text as the {path}", value)
            return encode(value)

        return send

    dtype, shape, ndarray = column.dtype, column.shape[1:], np.ndarray
    takes_int = not shape and dtype == np.int64
    # Float64 is the usual stranger in a float column. A sum of squares below this shows that all of it fits.
    safe_square = float(np.finfo(dtype).max) ** 2 if dtype in (np.float16, np.float32) else 0.0
    float64, dot = np.dtype(float), ndarray.dot if len(shape) == 1 else np.vdot

    def write_array(env: int, value: Any) -> bytes:
        if type(value) is ndarray and value.shape == shape:
            given = value.dtype
            fits = given is dtype or (given is float64 and dot(value, value) < safe_square) or given == dtype
        else:
            fits = takes_int and type(value) is int and -(2**63) <= value < 2**63
        column[env] = value if fits else converted(value, dtype, shape, path)
        return b""

    return write_array


def converted(value: Any, dtype: Any, shape: tuple[int, ...], name: str) -> Any:
    """The value as an array of this dtype and shape. Floats may round, but not overflow; nothing else may change."""
    try:
        array = np.asarray(value)
    except Exception:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise malformed(f"{dtype} of shape {shape} as the {name}", value)
    if array.shape != shape and not (array.size == 1 and set(shape) <= {1}):
        hint = f"; {FIXED}" if name.startswith("observation") else ""
        raise Failure("MalformedResult", f"expected shape {shape} for the {name}, got shape {array.shape}{hint}")
    if np.can_cast(array.dtype, dtype):
        return array.reshape(shape)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = array.astype(dtype)
    if not (np.isinf(cast) == np.isinf(array) if dtype.kind == "f" else cast == array).all():
        raise malformed(f"values that {dtype} can hold in the {name}", value)
    return cast.reshape(shape)


Reader = Callable[[Iterator[Sequence[Any]]], Sequence[Any]]


def action_reader(space: Any, columns: Iterator[Column], num_envs: int) -> Reader:
    """A function that gives every env's action, given the leaves that came by message.

    Actions are copies, which an env may keep, and have the types that Gymnasium's vector envs pass.
    """
    kind = kind_of(space)
    if kind not in ("Tuple", "Dict"):
        column = next(columns)
        return next if column is None else lambda sent: column.copy()
    parts = space.spaces.values() if kind == "Dict" else space.spaces
    readers = [action_reader(part, columns, num_envs) for part in parts]

    def read_parts(sent: Iterator[Sequence[Any]]) -> Sequence[Any]:
        rows = list(zip(*[read(sent) for read in readers])) or [()] * num_envs
        return [dict(zip(space.spaces, row)) for row in rows] if kind == "Dict" else rows

    return read_parts
