"""Finds what a script has changed in a reference's modules, by comparing them with a fresh run of their source."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, range)
# `metadata` does not change an episode, and vector envs write to it.
_IGNORED = ("metadata", "_abc_impl")
_MISSING = object()


def find_patch(entry_point: str) -> tuple[str, str] | None:
    """The module and the name of something that has been changed in an env's class, or in what that uses."""
    module_name, _, class_name = entry_point.partition(":")
    creator = getattr(sys.modules.get(module_name), class_name, None)
    if creator is None:
        return None
    # Gymnasium's core and spaces are shared by our envs, and are no part of one reference.
    is_gymnasium = module_name.startswith("gymnasium.")
    scope = ".".join(module_name.split(".")[: 3 if is_gymnasium else 1]) + "."
    if not f"{getattr(creator, '__module__', '')}.".startswith(scope):
        return module_name, class_name
    pending, seen = [creator.__module__], set()
    while pending:
        name = pending.pop()
        if name in seen or not name.startswith(scope) or (fresh := _fresh(name)) is None:
            continue
        seen.add(name)
        if name == creator.__module__:
            fresh = {key: it for key, it in fresh.items() if not _is_bystander(it, creator, fresh)}
        for changed in _differences(vars(sys.modules[name]), fresh, name):
            return name, changed
        pending += [_home(value) for value in fresh.values()]
    return None


@functools.cache
def _fresh(name: str) -> dict[str, Any] | None:
    """A module's names as its source defines them. None for a package, whose source may register envs."""
    spec: Any = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None or spec.submodule_search_locations is not None or not hasattr(spec.loader, "get_code"):
        return None
    code = spec.loader.get_code(name)
    if code is None:
        return None
    names = {"__name__": name, "__package__": spec.parent, "__file__": spec.origin}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(code, names)
    return names


def _is_bystander(value: Any, creator: Any, fresh: dict[str, Any]) -> bool:
    """Whether this is a class beside the env that no other code there names, as a policy that keeps its state in it."""
    if not isinstance(value, type) or value.__module__ != creator.__module__:
        return False
    others = [it for it in fresh.values() if it is not value and _home(it) == creator.__module__]
    is_inherited = any(value in it.__mro__ for it in others if isinstance(it, type))
    return value.__name__ != creator.__name__ and not is_inherited and value.__name__ not in _names_in(others)


def _names_in(parts: Any) -> set[str]:
    """The global names and attributes that the code of some classes and functions mentions."""
    names: set[str] = set()
    for part in parts:
        if isinstance(part, types.CodeType):
            names |= {*part.co_names, *_names_in(part.co_consts)}
        elif isinstance(part, type):
            names |= _names_in(it for it in vars(part).values() if not isinstance(it, type))
        elif isinstance(part, types.FunctionType | property | staticmethod | classmethod):
            names |= _names_in(getattr(part, name, None) for name in ("__code__", "__wrapped__", "fget", "fset"))
    return names


def _home(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    return str(value.__module__) if isinstance(value, type | types.FunctionType) else ""


def _differences(live: Any, fresh: Any, module: str, within: str = "") -> Iterator[str]:
    # A name that is new in a class may override an inherited one. In a module, nothing would read it.
    for name in {*fresh, *live} if within else fresh:
        now, original = live.get(name, _MISSING), fresh.get(name, _MISSING)
        if name in _IGNORED or (
            name.startswith("__") and not inspect.isfunction(original) and not inspect.isfunction(now)
        ):
            continue
        is_own_class = isinstance(original, type) and (original.__module__, original.__qualname__) == (
            module,
            within + name,
        )
        if is_own_class and isinstance(now, type) and now.__module__ == module:
            yield from _differences(vars(now), vars(original), module, f"{within}{name}.")
        elif _MISSING is now or _MISSING is original or not _is_same(now, original, is_setting=True):
            yield within + name


def _is_same(now: Any, original: Any, is_setting: bool = False) -> bool:
    if now is original:
        return True
    if type(now) is not type(original):
        # An instance of one of the module's own classes has a fresh class too.
        return (type(now).__module__, type(now).__name__) == (type(original).__module__, type(original).__name__)
    if isinstance(original, _PLAIN):
        return repr(now) == repr(original)
    if isinstance(original, np.ndarray):
        return bool((now.dtype, now.shape, now.tobytes()) == (original.dtype, original.shape, original.tobytes()))
    if isinstance(original, dict | list | tuple):
        # What starts empty is a cache.
        if is_setting and not original:
            return True
        ours, theirs = ([*it.items()] if isinstance(it, dict) else it for it in (now, original))
        return len(ours) == len(theirs) and all(map(_is_same, ours, theirs))
    if isinstance(
        original, types.FunctionType | types.BuiltinFunctionType | type | property | staticmethod | classmethod
    ):
        return _is_same(_parts(now), _parts(original))
    return not isinstance(original, types.CodeType | types.ModuleType) or bool(now == original)


def _parts(code: Any) -> list[Any]:
    names = ("__module__", "__qualname__")
    if not isinstance(code, type):
        names += ("__code__", "__defaults__", "__kwdefaults__", "__wrapped__", "__func__", "fget", "fset")  # type: ignore[assignment]
    return [getattr(code, name, None) for name in names]
