"""Tells our options from the arguments of an env."""

from __future__ import annotations

import multiprocessing
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_origin

from gymnasium import Space

from . import _native
from ._option_types import VectorOptions

NAMES = frozenset({*_native.option_names(), "config", "disable_env_checker", "vector_kwargs"})
"""The names that never reach an env."""

# `render_mode` does reach the env, and the others say how to read the rest.
_NEVER_AMBIGUOUS = frozenset({"render_mode", "env", "num_envs", "env_kwargs", "each_env_kwargs"})

_WORDS = {
    name: [word for part in get_args(hint) if get_origin(part) is Literal for word in get_args(part)]
    for name, hint in VectorOptions.__annotations__.items()
}


def respelt(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with each value that is named by a word in the spelling that this package compares with."""

    def spelling(name: str, value: Any) -> Any:
        words = _WORDS.get(name, []) if isinstance(value, str) and value.isascii() else []
        return next((word for word in words if _native.same_word(word, value)), value)

    return {name: spelling(name, value) for name, value in options.items()}


def _is_observation_mode(value: Any) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2 and all(isinstance(each, Space) for each in value)
    return isinstance(value, str) and value in ("same", "different")


# The keywords of Gymnasium's vector envs, and the values that we can honour. Only `observation_mode` needs work:
# results are always fresh, and a script's context reaches workers however it asks for them to be started.
_VECTOR_KEYWORDS: dict[str, Callable[[Any], bool]] = {
    "observation_mode": _is_observation_mode,
    "copy": lambda value: isinstance(value, bool),
    "shared_memory": lambda value: isinstance(value, bool),
    "daemon": lambda value: isinstance(value, bool),
    "context": lambda value: value is None or (type(value) is str and value in multiprocessing.get_all_start_methods()),
    "worker": lambda value: value is None,
}


def take_vector_keywords(options: dict[str, Any]) -> list[str]:
    """Moves Gymnasium's keywords for vector envs into `vector_kwargs`, and returns the names that it has moved.

    A value that such a keyword cannot have is the env's.
    """
    options.update(respelt(options))
    given = respelt(dict(options.pop("vector_kwargs", None) or {}))
    if "autoreset_mode" in given:
        options.setdefault("autoreset_mode", given.pop("autoreset_mode"))
    if callable(options.get("worker")) and not _is_in_env_kwargs("worker", options):
        raise TypeError("envyard has its own workers; if `worker` is an argument of the env, give it in `env_kwargs`")
    for name, value in given.items():
        if name not in _VECTOR_KEYWORDS or not _VECTOR_KEYWORDS[name](value):
            raise ValueError(f"`vector_kwargs` cannot have {name}={value!r}")
    moved = [name for name, is_valid in _VECTOR_KEYWORDS.items() if name in options and is_valid(options[name])]
    given |= {name: options.pop(name) for name in moved}
    if given:
        options["vector_kwargs"] = given
    return moved


def _is_in_env_kwargs(name: str, options: dict[str, Any]) -> bool:
    given = [options.get("env_kwargs"), options.get("each_env_kwargs")]
    dicts = [it for each in given for it in (each if isinstance(each, list | tuple) else [each])]
    return any(isinstance(each, dict) and name in each for each in dicts)


def possibly_the_envs(names: Iterable[str], options: dict[str, Any]) -> tuple[str, ...]:
    """Those of these options that the user may have meant for the env."""
    return tuple(name for name in names if name not in _NEVER_AMBIGUOUS and not _is_in_env_kwargs(name, options))


def ambiguity(name: str) -> TypeError:
    """The error for an option that is also a parameter of the env."""
    return TypeError(
        f"`{name}` is both an option of envyard and a parameter of the env. Give the env's as "
        f"env_kwargs={{{name!r}: ...}}; a bare `{name}` beside that is envyard's"
    )


def add_advice(error: BaseException, names: Iterable[str]) -> None:
    """Says what to do if one of these options was meant for the env, in an error that names it."""
    for name in names:
        if len(error.args) == 1 and re.search(rf"[`']{name}[`']|^{name}\b", str(error)):
            error.args = (f"{error} (if `{name}` is meant for the env, give it in `env_kwargs`)",)
            return
