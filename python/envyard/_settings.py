"""Finds the settings that a script may have changed in a module. The worker's `settings.py` applies them."""

from __future__ import annotations

import argparse
import collections
import datetime
import decimal
import enum
import fractions
import functools
import os
import pathlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from ._sharing import is_shared

_LEAVES = (
    *(type(None), int, float, complex, str, bytes, bytearray, range, slice, enum.Enum, pathlib.PurePath),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, fractions.Fraction),
    *(np.ndarray, np.generic, np.dtype, gymnasium.Space),
)
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, np.ufunc, functools.partial)
_CONTAINERS = (list, tuple, set, frozenset, collections.deque)
_ENV_BASES = {"gymnasium": ["Env"], "gym": ["Env"], "pettingzoo": ["ParallelEnv", "AECEnv"]}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_MOST_LEVELS = 4

Path = tuple[Any, ...]
"""The way from a module to a value: attributes are texts, and a dict's keys are tuples of one."""


def is_users_module(name: str) -> bool:
    """Whether a module is the script, or Python source that lies outside the installed packages."""
    # Not `getattr`, which would make a lazy module load.
    module = sys.modules.get(name)
    path = (
        object.__getattribute__(module, "__dict__").get("__file__")
        if issubclass(type(module), types.ModuleType)
        else None
    )
    # Gymnasium may lie anywhere, and its registry reaches workers by a way of its own.
    if not isinstance(path, str) or name.partition(".")[0] in ("envyard", "gymnasium"):
        return name == "__main__"
    is_installed = "site-packages" in path or "dist-packages" in path or path.startswith(_STANDARD_LIBRARY)
    return name == "__main__" or (path.endswith(".py") and not is_installed)


def modules_of_envs() -> set[str]:
    """The modules that define an env's class."""
    pending = [
        base
        for library, names in _ENV_BASES.items()
        for name in names
        if (base := getattr(sys.modules.get(library), name, None))
    ]
    seen: set[type] = set()
    while pending:
        found = set(type.__subclasses__(pending.pop())) - seen
        seen |= found
        pending += found
    shared_by_all = ("envyard", "gymnasium.core", "gymnasium.wrappers")
    return {each.__module__ for each in seen if not each.__module__.startswith(shared_by_all)}


def _is_record(value: Any) -> bool:
    """Whether this is an object of the kind that holds a program's options."""
    kind = type(value)
    is_own = issubclass(kind, argparse.Namespace | types.SimpleNamespace) or is_users_module(kind.__module__)
    is_dataclass = hasattr(kind, "__dataclass_fields__")
    return (is_own or is_dataclass) and hasattr(value, "__dict__") and not hasattr(kind, "step")


def _is_plain(value: Any) -> bool:
    pending, seen = [value], set()
    while pending:
        each = pending.pop()
        kind = type(each)
        if issubclass(kind, (*_LEAVES, *_CODE)) or id(each) in seen or is_shared(each):
            continue
        seen.add(id(each))
        if issubclass(kind, dict):
            pending += [*each, *each.values()]
        elif issubclass(kind, _CONTAINERS):
            pending += each
        elif _is_record(each):
            pending += vars(each).values()
        else:
            return False
    return True


def _home_of(code: Any) -> str | None:
    """The module in whose text a function or class stands."""
    if isinstance(code, staticmethod | classmethod | property | functools.partial):
        inner = getattr(code, "__func__", None) or getattr(code, "fget", None) or getattr(code, "func", None)
        return _home_of(inner)
    home = (
        code.__globals__.get("__name__") if isinstance(code, types.FunctionType) else getattr(code, "__module__", None)
    )
    return home if isinstance(home, str) else None


def settings_in(name: str) -> Iterator[tuple[Path, Any, bool]]:
    """A module's settings, and whether each is plain. Others are for a worker to ask for, if it has none."""
    is_users = is_users_module(name)

    def is_patch(code: Any, in_class: bool) -> bool:
        home = _home_of(code) or name
        return home == "__main__" or (home != name and is_users_module(home) and (in_class or not is_users))

    def within(holder: Any, path: Path) -> Iterator[tuple[Path, Any, bool]]:
        entries = (
            [((key,), it) for key, it in holder.items()] if isinstance(holder, dict) else list(vars(holder).items())
        )
        for step, value in entries:
            here, kind = (*path, step), type(value)
            is_special = isinstance(step, str) and (step.startswith("__") or step == "_abc_impl")
            if issubclass(kind, type) and value.__module__ == name and value.__qualname__ == ".".join(map(str, here)):
                yield from () if issubclass(value, enum.Enum) else within(value, here)
            elif issubclass(kind, (*_CODE, staticmethod, classmethod, property)):
                if is_patch(value, bool(path)):
                    yield here, value, True
                elif not is_special and not path:
                    yield here, value, False
            elif is_special or issubclass(kind, types.ModuleType) or (isinstance(step, tuple) and not _is_plain(step)):
                continue
            elif _is_plain(value):
                yield here, value, True
            else:
                if is_users:
                    yield here, value, False
                if len(here) < _MOST_LEVELS and (issubclass(kind, dict) or _is_record(value)):
                    yield from within(value, here)

    return within(sys.modules[name], ())
