"""Reaches into an env by path, for the links of the Python package. `envyard/_attributes.py` is the other end."""

from __future__ import annotations

import datetime
import enum
import inspect
import numbers
import pathlib
import sys
from typing import Any, Callable, Tuple

import numpy as np

# The way from the env to a value: attributes are texts, and the key of an item is a tuple of one.
_Path = Tuple[Any, ...]
_IMMUTABLE = (
    *(type(None), str, bytes, numbers.Number, np.number, np.bool_, np.dtype, range, slice, frozenset, type),
    *(enum.Enum, pathlib.PurePath, datetime.date, datetime.time, datetime.timedelta),
)
# Containers that lie deeper are reached when they are used.
_MOST_LEVELS = 8


def answer(hosted: Any, request: str, *arguments: Any) -> Any:
    """Carries out a request. One about a path gives whether the path led anywhere, and the result or the error."""
    if request not in _ABOUT_A_VALUE:
        return _ABOUT_THE_ENV[request](hosted, *arguments)
    try:
        found = _follow(hosted, arguments[0])
    except (AttributeError, LookupError) as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        return False, kind(str(error))
    return True, _ABOUT_A_VALUE[request](found, *arguments[1:])


def write(hosted: Any, path: _Path, value: Any) -> None:
    """Sets an attribute or an item."""
    if len(path) == 1:
        hosted.set_innermost_if_new(path[0], value)
    elif isinstance(path[-1], str):
        setattr(_follow(hosted, path[:-1]), path[-1], value)
    else:
        _follow(hosted, path[:-1])[path[-1][0]] = value


def _follow(hosted: Any, path: _Path) -> Any:
    found = hosted.unwrapped() if path[0] == "unwrapped" else hosted.find(path[0])
    for step in path[1:]:
        found = getattr(found, step) if isinstance(step, str) else found[step[0]]
    return found


def _is_immutable(value: Any) -> bool:
    return isinstance(value, _IMMUTABLE) or (isinstance(value, tuple) and all(map(_is_immutable, value)))


def _outline(value: Any, outer: tuple[int, ...] = ()) -> Any:
    """The value, with a mark in place of each object that a copy could not stand for."""
    kind, within = type(value), (*outer, id(value))
    if _is_immutable(value) or (kind is np.ndarray and not value.dtype.hasobject):
        return value
    if len(outer) < _MOST_LEVELS and id(value) not in outer:
        if kind in (list, tuple):
            return kind(_outline(item, within) for item in value)
        if kind is dict and all(map(_is_immutable, value)):
            return {key: _outline(item, within) for key, item in value.items()}
    return {"envyard:callable" if callable(value) else "envyard:namespace": True}


def _call(method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[Any, Any]]:
    """The result, and the arrays among the arguments that the call has changed."""
    arrays = {place: it for place, it in [*enumerate(args), *kwargs.items()] if isinstance(it, np.ndarray)}
    before = {place: array.tobytes() for place, array in arrays.items()}
    result = method(*args, **kwargs)
    if type(result).__name__.endswith(("_keys", "_values", "_items")) or inspect.isgenerator(result):
        result = list(result)  # A view of a dict cannot be pickled.
    return result, {place: array for place, array in arrays.items() if array.tobytes() != before[place]}


def _parameters(hosted: Any) -> list[str]:
    """The named parameters of what the env was built with."""
    env = hosted.unwrapped()
    creator = hosted.factory or getattr(getattr(env, "spec", None), "entry_point", None) or type(env)
    if isinstance(creator, str):
        module, _, name = creator.partition(":")
        creator = getattr(sys.modules.get(module), name, type(env))
    return _named_parameters(creator)


def _named_parameters(creator: Any) -> list[str]:
    """The parameters that a keyword can reach. A class that takes `**kwargs` passes them on to its bases."""
    names = []
    inits = [vars(base).get("__init__") for base in creator.__mro__] if isinstance(creator, type) else [creator]
    for init in filter(None, inits):
        try:
            parameters = inspect.signature(init).parameters.values()
        except (TypeError, ValueError):
            break
        names += [it.name for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
        if not any(it.kind is it.VAR_KEYWORD for it in parameters):
            break
    return names


_ABOUT_A_VALUE: dict[str, Callable[..., Any]] = {"read": _outline, "copy": lambda value: value, "call": _call}
_ABOUT_THE_ENV: dict[str, Callable[..., Any]] = {
    "parameters": _parameters,
    "is_wrapped": lambda hosted: hosted.env is not hosted.unwrapped(),
}
