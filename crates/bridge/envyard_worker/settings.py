"""Gives a module, as it is imported, the settings that it has in the caller. `envyard/_settings.py` finds them."""

from __future__ import annotations

import contextlib
import enum
import types
import warnings
from typing import Any, Iterator, Tuple

from . import caller, script
from .failure import summary

# The way from a module to a value: attributes are texts, and a dict's keys are tuples of one.
_Path = Tuple[Any, ...]
_MISSING = object()
# What stands here for each of the caller's objects, by its id there, so that two names of one object stay so.
_counterparts: dict[int, Any] = {}
_taken: set[int] = set()
_importing: list[str] = []
_postponed: list[tuple[types.ModuleType, _Path, int, bytes | None]] = []


@contextlib.contextmanager
def applied(module: types.ModuleType) -> Iterator[None]:
    """Surrounds the module's own code."""
    _importing.append(module.__name__)
    try:
        yield
    finally:
        _importing.pop()
    for path, identity, data in caller.ask("settings", module.__name__):
        try:
            _apply(module, path, identity, data)
        except Exception:  # Its class may lie in a module that is still being imported.
            _postponed.append((module, path, identity, data))
    while _postponed and not _importing:
        module, path, identity, data = _postponed.pop()
        try:
            _apply(module, path, identity, data)
        except Exception as error:
            name = ".".join(map(str, [module.__name__, *path]))
            warnings.warn(f"`{name}` cannot reach envyard's workers: {summary(error)}", RuntimeWarning, stacklevel=1)


def _child(holder: Any, step: Any) -> Any:
    if isinstance(step, tuple):
        return holder.get(step[0], _MISSING) if isinstance(holder, dict) else _MISSING
    return getattr(holder, "__dict__", {}).get(step, _MISSING)


def _apply(module: types.ModuleType, path: _Path, identity: int, data: bytes | None) -> None:
    holder: Any = module
    for step in path[:-1]:
        holder = _child(holder, step)
    current, step = _child(holder, path[-1]), path[-1]
    if holder is _MISSING or holder is None:
        return
    if data is None:
        # It is no plain value, and comes over only if the module has made nothing of the kind for itself.
        if current is not _MISSING and current is not None:
            return
        data = caller.ask("setting", identity)
    if identity not in _counterparts:
        _counterparts[identity] = _merged(current, script.loads(data))
        _taken.add(id(_counterparts[identity]))
    value = _counterparts[identity]
    if value is current:
        return
    if isinstance(step, tuple):
        holder[step[0]] = value
    elif isinstance(holder, type):
        setattr(holder, step, value)
    else:
        vars(holder)[step] = value


def _merged(current: Any, new: Any) -> Any:
    """The module's own object with the new contents where that can be, since defaults and closures refer to it."""
    if type(current) is not type(new) or id(current) in _taken or current is new:
        return new
    if isinstance(new, (dict, list, set, tuple)):
        with contextlib.suppress(Exception):
            if current == new and repr(current) == repr(new):
                return current
        if isinstance(new, tuple):
            return new
        current.clear()
        (current.extend if isinstance(new, list) else current.update)(new)
        return current
    is_shared = type(new).__module__.startswith(("multiprocessing", "numpy")) or hasattr(new, "_b_base_")
    if hasattr(new, "__dict__") and not (is_shared or callable(new) or isinstance(new, (enum.Enum, int, float, str))):
        vars(current).clear()
        vars(current).update(vars(new))
        return current
    return new
