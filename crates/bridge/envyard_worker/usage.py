"""Finds, in an env's code, signs that it uses what a process has only one of."""

from __future__ import annotations

import dis
import functools
import os
import random
import sys
import types
from typing import Any, Iterator

import numpy as np

from .hosted import layers

GLOBAL_GENERATOR = "a global generator"
# Packages whose envs keep to their own generators, or that hold no env's code.
_SKIPPED = ("builtins", "envyard_worker", "gym", "gymnasium", "numpy", "typing")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_MOST_VISITED = 5000


def names_used_by(env: Any) -> set[str]:
    """The names, keywords and modules that the env's code mentions, and perhaps `GLOBAL_GENERATOR`."""
    found: set[str] = set()
    for layer in layers(env):
        for base in type(layer).__mro__:
            found |= _names_from(base, _package(base))
        for held in set(map(_code_behind, list(getattr(layer, "__dict__", {}).values()))):
            found |= _names_from(held, _package(type(layer)))
    return found


def _package(value: Any) -> str:
    name = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
    return str(name).partition(".")[0]


def _code_behind(value: Any) -> Any:
    """The module, class or function that says what a value does."""
    kind = type(value)
    owner = value.__self__ if kind in (types.MethodType, types.BuiltinMethodType) else value
    if owner is vars(random)["_inst"] or owner is vars(np.random.mtrand)["_rand"]:
        return random
    if kind in (types.MethodType, staticmethod, classmethod):
        return _code_behind(value.__func__)
    if kind in (functools.partial, property):
        return _code_behind(value.fget if kind is property else value.func)
    if kind is types.BuiltinFunctionType and isinstance(owner, types.ModuleType):
        return owner
    return value if issubclass(kind, (type, types.FunctionType, types.ModuleType)) else kind


def _is_followed(value: Any, own_package: str) -> bool:
    """Whether this is the user's code or the env's package."""
    package = _package(value)
    path = str(getattr(sys.modules.get(package), "__dict__", {}).get("__file__"))
    is_library = "-packages" in path or path.startswith(_STANDARD_LIBRARY)
    return package not in _SKIPPED and (package == own_package or not is_library)


@functools.lru_cache(maxsize=1024)
def _names_from(start: Any, own_package: str) -> frozenset[str]:
    found: set[str] = set()
    seen: set[int] = set()
    pending = [start]
    while pending and len(seen) < _MOST_VISITED:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, types.ModuleType):
            found.add(GLOBAL_GENERATOR if value is random or value is np.random else value.__name__)
        elif isinstance(value, type):
            found.add(value.__name__)
            if _is_followed(value, own_package):
                pending += [*value.__bases__, *map(_code_behind, vars(value).values())]
        elif _is_followed(value, own_package):
            names = set(_names_in(value.__code__))
            found |= names
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            used += [*_enclosed(value), *(value.__defaults__ or ())]
            modules = [it for it in used if type(it) is types.ModuleType and _is_followed(it, own_package)]
            used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
            pending += map(_code_behind, used)
    return frozenset(found)


def _enclosed(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # It is empty.
            pass


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    if "rvs" in code.co_names or "numpy.random" in code.co_names:
        yield GLOBAL_GENERATOR
    elif "random" in code.co_names:
        # `np.random` and `import random` count, and `self.np_random.random` does not.
        operations = list(dis.get_instructions(code))
        for before, this in zip(operations, operations[1:]):
            if this.argval == "random" and (this.opname.startswith("IMPORT") or before.argval in ("np", "numpy")):
                yield GLOBAL_GENERATOR
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, tuple):
            yield from (keyword for keyword in constant if isinstance(keyword, str))
