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
_importing: list[str] = []
_postponed: list[tuple[types.ModuleType, _Path, int, bytes | None]] = []


class Settings:
    """Puts one process's settings into the modules of this one. `envyard/_script_state.py` uses it too."""

    def __init__(self) -> None:
        # What stands here for each of that process's objects, by its id there, so that two names of one stay so.
        self._counterparts: dict[int, Any] = {}
        self._taken: set[int] = set()

    def apply(self, module: types.ModuleType, path: _Path, identity: int, data: bytes | None) -> None:
        """Sets the value at a path, unless the module lacks what holds it."""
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
        if identity not in self._counterparts:
            new = script.loads(data)
            self._counterparts[identity] = new if id(current) in self._taken else _merged(current, new)
            self._taken.add(id(self._counterparts[identity]))
        value = self._counterparts[identity]
        if value is current:
            return
        if isinstance(step, tuple):
            holder[step[0]] = value
        elif isinstance(holder, type):
            setattr(holder, step, value)
        else:
            vars(holder)[step] = value


_callers = Settings()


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
            _callers.apply(module, path, identity, data)
        except Exception:  # Its class may lie in a module that is still being imported.
            _postponed.append((module, path, identity, data))
    while _postponed and not _importing:
        module, path, identity, data = _postponed.pop()
        try:
            _callers.apply(module, path, identity, data)
        except Exception as error:
            name = ".".join(map(str, [module.__name__, *path]))
            warnings.warn(f"`{name}` cannot reach envyard's workers: {summary(error)}", RuntimeWarning, stacklevel=1)


def _child(holder: Any, step: Any) -> Any:
    if isinstance(step, tuple):
        return holder.get(step[0], _MISSING) if isinstance(holder, dict) else _MISSING
    return getattr(holder, "__dict__", {}).get(step, _MISSING)


def _merged(current: Any, new: Any) -> Any:
    """The module's own object with the new contents where that can be, since defaults and closures refer to it."""
    if type(current) is not type(new) or current is new:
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
