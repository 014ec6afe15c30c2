"""Pickles an env for a snapshot, but only if the pickle gives the same env back."""

from __future__ import annotations

import collections
import contextlib
import copyreg
import ctypes
import functools
import io
import pickle
import random
import types
from typing import Any, Container, Iterator, Tuple

import numpy as np

from .codec import pickler_class
from .failure import Failure, summary

_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType, types.MethodType)
_ATOMS = (type(None), bool, int, str, bytes, bytearray, range)
_PLAIN = frozenset(_ATOMS)
# Two values and their path: None for the env, else the parent's path, a format and a key.
_Pair = Tuple[Any, Any, Any]
_BUILT_IN = {*_CODE, *_ATOMS, types.CodeType, complex, tuple, list, dict, set, frozenset, slice}
_BUILT_IN |= {collections.deque, collections.OrderedDict, collections.defaultdict, random.Random}
_NUMPY = {np.ndarray, np.random.Generator, np.random.RandomState, np.random.SeedSequence}
_TRUSTED_MODULES = ("gymnasium.spaces.", "collections.abc")
# What lets a class take part in its own pickling or unpickling.
_HOOKS = "__reduce__ __reduce_ex__ __getstate__ __setstate__ __getnewargs__ __getnewargs_ex__".split()
_HOOKS += "__new__ __slots__ __getattr__ __getattribute__ __hash__".split()
# The flag of a class that was made at run time, as all that are written in Python are.
_HEAP_TYPE = 1 << 9
# Kinds that are pickled whole and have come through a trial. A pickle of nothing else needs no further one.
_proven_kinds: set[type] = set()


def exact_pickle(env: Any) -> bytes:
    """The env's pickle. Fails, saying why, if a copy made from it would differ."""
    # EzPickle first: unpickling such an env would start a whole new simulator for nothing.
    _refuse_ez_pickle(getattr(env, "unwrapped", env), None)
    pickled = io.BytesIO()
    pickler = pickler_class()(pickled, protocol=4)
    with _refusing_errors():
        pickler.dump(env)
    # The memo has every object in the pickle but None and plain numbers.
    originals = pickler.memo.copy()
    kinds = {type(each) for _, each in originals.values()}
    if not kinds <= _proven_kinds:
        _try_out(env, pickled.getvalue(), originals)
        _proven_kinds.update(filter(_is_pickled_whole, kinds))
    return pickled.getvalue()


@contextlib.contextmanager
def _refusing_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _refusal(f"the env cannot be pickled: {summary(error)}") from None


def _is_pickled_whole(kind: type) -> bool:
    """Whether nothing but Python, NumPy or Gymnasium's spaces decide what the pickle of such an object holds."""
    if kind in _BUILT_IN or kind.__name__ == "cython_function_or_method" or issubclass(kind, (type, np.dtype)):
        return True
    if kind.__module__.partition(".")[0] == "numpy":
        return kind in _NUMPY or issubclass(kind, (np.number, np.bool_, np.random.BitGenerator))
    own = [base for base in kind.__mro__[:-1] if not base.__module__.startswith(_TRUSTED_MODULES)]
    has_hook = any(vars(base).get(name) for base in own for name in _HOOKS)
    return not has_hook and kind not in copyreg.dispatch_table and all(base.__flags__ & _HEAP_TYPE for base in own)


def _try_out(env: Any, pickled: bytes, originals: Container[int]) -> None:
    """Fails unless the pickle gives a copy that equals the env."""
    unpickler = pickle.Unpickler(io.BytesIO(pickled))
    try:
        with _refusing_errors():
            copy = unpickler.load()
        _expect_equal(env, copy)
    finally:
        for each in unpickler.memo.copy().values():
            # Some of the originals unpickle to themselves.
            if hasattr(type(each), "__del__") and id(each) not in originals:
                _skip_finalizer(each)


def _skip_finalizer(copy: Any) -> None:
    """Keeps part of a trial copy from releasing what the live env still uses, such as a descriptor."""
    kind: Any = type(copy)
    if isinstance(kind.__del__, types.FunctionType):
        try:
            object.__setattr__(copy, "__class__", _without_finalizer(kind))
        except Exception:  # Its class cannot be extended, so it must never be freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(copy))


@functools.lru_cache(maxsize=256)
def _without_finalizer(kind: type) -> type:
    return type(kind)(kind.__name__, (kind,), {"__slots__": (), "__del__": lambda _: None})


def _expect_equal(env: Any, copy: Any) -> None:
    # A stack of our own, since a linked structure may be deeper than Python's.
    pending: list[_Pair] = [(env, copy, None)]
    seen: dict[int, Any] = {}
    while pending:
        original, copied, path = pending.pop()
        kind = type(original)
        if (
            original is copied
            or (kind in _PLAIN and kind is type(copied) and original == copied)
            or id(original) in seen
        ):
            continue
        parts = _parts_to_compare(original, copied, path)
        if parts is None:
            raise _refusal(f"`{_spelt(path)}` differs in an unpickled copy, so its pickle does not hold its state")
        if parts:
            seen[id(original)] = original
            pending += parts


def _spelt(path: Any) -> str:
    steps = []
    while path:
        path, form, key = path
        steps.append(form.format(key))
    return "env" + "".join(reversed(steps))


def _refusal(reason: str) -> Failure:
    return Failure("Snapshot", f"no snapshot can be made: {reason}")


def _refuse_ez_pickle(value: Any, path: Any) -> None:
    if getattr(getattr(type(value), "__setstate__", None), "__qualname__", "") == "EzPickle.__setstate__":
        name = type(value).__name__
        raise _refusal(f"`{_spelt(path)}` is a {name}, which uses EzPickle and so unpickles to a fresh env")


def _parts_to_compare(a: Any, b: Any, path: Any) -> list[_Pair] | None:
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
        pairs = [(a[x], b[y], (path, "[{!r}]", x)) for x, y in zip(a, b)]
        return pairs + [(x, y, path) for x, y in zip(a, b) if x is not y]
    if isinstance(a, (list, tuple, collections.deque)):
        return [(x, y, path) for x, y in zip(a, b)] if len(a) == len(b) else None
    _refuse_ez_pickle(a, path)
    # Attributes show what `__getstate__` leaves out; the reduced form shows what lives in C, as in a generator.
    ours, theirs = getattr(a, "__dict__", {}), getattr(b, "__dict__", {})
    parts = [(getattr(a, name, None), getattr(b, name, None), (path, ".{}", name)) for name in _slots(type(a))]  # type: ignore[arg-type]
    parts += [
        (value, theirs[name] if name in theirs else getattr(b, name, None), (path, ".{}", name))
        for name, value in ours.items()
    ]
    parts += [
        (getattr(a, name, None), value, (path, ".{}", name)) for name, value in theirs.items() if name not in ours
    ]
    return [(_reduced(a), _reduced(b), path), *parts]


@functools.lru_cache(maxsize=256)
def _slots(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in getattr(base, "__slots__", ()) if name[:2] != "__"]


def _reduced(value: Any) -> Any:
    """The arguments and the state that `value` is pickled as, unless those are only its class and attributes."""
    try:
        parts = value.__reduce_ex__(4)[1:3]
    except Exception:
        return None
    is_plain = len(parts) == 2 and parts[1] is getattr(value, "__dict__", False) and len(parts[0]) == 1
    return None if is_plain and parts[0][0] is type(value) else parts
