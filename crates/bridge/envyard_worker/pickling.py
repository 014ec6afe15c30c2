"""Pickles an env for a snapshot, but only if the pickle gives the same env back."""

from __future__ import annotations

import collections
import pickle
import types
from typing import Any

import numpy as np

from .codec import dumps
from .failure import Failure, summary

_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType, types.MethodType)
_ATOMS = (type(None), bool, int, str, bytes, bytearray, range)


def exact_pickle(env: Any) -> bytes:
    """The env's pickle. Fails, saying why, if a copy made from it would differ."""
    # EzPickle first: unpickling such an env would start a whole new simulator for nothing.
    _refuse_ez_pickle(getattr(env, "unwrapped", env), "env")
    try:
        data = dumps(env)
        copy = pickle.loads(data)
    except Exception as error:
        raise _refusal(f"the env cannot be pickled: {summary(error)}") from None
    # A stack of our own, since a linked structure may be deeper than Python's.
    pending: list[tuple[Any, Any, str]] = [(env, copy, "env")]
    seen: dict[int, Any] = {}
    while pending:
        original, copied, path = pending.pop()
        if original is not copied and id(original) not in seen:
            parts = _parts_to_compare(original, copied, path)
            if parts is None:
                raise _refusal(f"`{path}` differs in an unpickled copy, so its pickle does not hold its state")
            if parts:
                seen[id(original)] = original
                pending += parts
    return data


def _refusal(reason: str) -> Failure:
    return Failure("Snapshot", f"no snapshot can be made: {reason}")


def _refuse_ez_pickle(value: Any, path: str) -> None:
    if getattr(getattr(type(value), "__setstate__", None), "__qualname__", "") == "EzPickle.__setstate__":
        name = type(value).__name__
        raise _refusal(f"`{path}` is a {name}, which uses EzPickle and so unpickles to a fresh env")


def _parts_to_compare(a: Any, b: Any, path: str) -> list[tuple[Any, Any, str]] | None:
    """The pairs inside two values on which their equality rests, or None if they differ already."""
    if isinstance(a, _CODE):
        return []
    if type(a).__qualname__ != type(b).__qualname__:
        return None
    if isinstance(a, (float, complex)):
        return [] if repr(a) == repr(b) else None
    if isinstance(a, _ATOMS):
        return [] if a == b else None
    if isinstance(a, (set, frozenset)):
        atoms = [{item for item in items if isinstance(item, (*_ATOMS, tuple, float))} for items in (a, b)]
        return [] if len(a) == len(b) and atoms[0] == atoms[1] else None
    if isinstance(a, (np.ndarray, np.generic)):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return None
        if a.dtype.hasobject:
            return [(a.tolist(), b.tolist(), path)]
        return [] if a.tobytes() == b.tobytes() else None
    if isinstance(a, dict):
        if len(a) != len(b):
            return None
        pairs = [(a[x], b[y], f"{path}[{x!r}]") for x, y in zip(a, b)]
        return [*pairs, (list(a), list(b), path)]
    if isinstance(a, (list, tuple, collections.deque)):
        return [(x, y, path) for x, y in zip(a, b)] if len(a) == len(b) else None
    _refuse_ez_pickle(a, path)
    names = [name for base in type(a).__mro__ for name in getattr(base, "__slots__", ()) if name[:2] != "__"]
    names += sorted({*getattr(a, "__dict__", ()), *getattr(b, "__dict__", ())})
    # Attributes show what `__getstate__` leaves out; the reduced form shows what lives in C, as in a generator.
    parts = [(_attribute(a, name), _attribute(b, name), f"{path}.{name}") for name in names]
    return [(_reduced(a), _reduced(b), path), *parts]


def _attribute(value: Any, name: str) -> Any:
    return vars(value).get(name) if name in getattr(value, "__dict__", ()) else getattr(value, name, None)


def _reduced(value: Any) -> Any:
    try:
        return value.__reduce_ex__(4)[1:3]
    except Exception:
        return None
