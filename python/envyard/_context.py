"""What a script has set up in the caller, held for one pool's workers, which ask for each part as they need it."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import hashlib
import multiprocessing
import random
import subprocess
import sys
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _settings
from ._context_server import ContextServer
from ._sharing import SharedObjects

_REGISTRIES = {
    "gymnasium": ("gymnasium", "registry"),
    "aec": ("pettingzoo", "aec_registry"),
    "parallel": ("pettingzoo", "parallel_registry"),
}
_SIMPLE = (type(None), bool, int, float, str)


class _Carried:
    """Stands among the options for an argument that Rust could not pickle."""


class CallerContext:
    """The caller's state as a pool is made.

    `is_stock` says whether a spec is known to be as its package has it, or known not to be, or None.
    """

    def __init__(
        self, *, in_caller: bool, is_lone: bool, is_same_interpreter: bool, is_stock: Callable[[Any], bool | None]
    ) -> None:
        self.shared = SharedObjects(in_caller)
        self.dumps = self.shared.dumps
        self.uses_callers_generators = in_caller and is_lone
        # For each env's place in the pool, or None for all envs: the arguments that Rust does not pass on.
        self._arguments: dict[int | None, dict[str, Callable[[], Any] | bytes]] = {}
        self._is_same_interpreter, self._is_stock = is_same_interpreter, is_stock
        self._lends_all = False
        self._lock = threading.RLock()
        self._facts: dict[str, Any] = {}
        self._specs: dict[str, dict[str, Any]] = {}
        self._settings: dict[str, list[tuple[_settings.Path, int, bytes | None]]] = {}
        self._offered: dict[int, Any] = {}
        # With `workers=0`, the worker's `LocalServer` puts a weak reference to itself here.
        self.local_server: Callable[[], Any] = lambda: None

    def carry_arguments(self, options: dict[str, Any], not_arguments: frozenset[str]) -> dict[str, Any]:
        """Takes on the arguments that hold large arrays or shared objects, and returns the options for Rust.

        A lone env in the caller gets the very objects, as from `gymnasium.make`.
        """
        self._lends_all = self.uses_callers_generators and not options.get("preprocess")

        def sifted(arguments: dict[Any, Any], env: int | None) -> dict[Any, Any]:
            return {name: self._sift(name, value, env) for name, value in arguments.items()}

        result: dict[str, Any] = {}
        for name, value in options.items():
            if name in ("env_kwargs", "each_env_kwargs") and isinstance(value, list | tuple):
                result[name] = [sifted(it, env) if isinstance(it, dict) else it for env, it in enumerate(value)]
            elif name == "env_kwargs" and isinstance(value, dict):
                result[name] = sifted(value, None)
            else:
                result[name] = value if name in not_arguments else self._sift(name, value, None)
        return result

    def _sift(self, name: str, value: Any, env: int | None) -> Any:
        self._arguments.get(env, {}).pop(name, None)
        if type(value) in _SIMPLE:
            return value
        if self._lends_all:
            self._arguments.setdefault(env, {})[name] = lambda: value
        arrays, objects = self.shared.arrays_met, self.shared.objects_met
        try:
            data = self.dumps(value)
        except Exception:
            if self._lends_all:
                return _Carried()
            if self.shared.objects_met == objects:
                return value  # Converting it says what is wrong.
            raise
        is_shared = self.shared.objects_met > objects
        if is_shared or self.shared.arrays_met > arrays:
            is_lent = self.uses_callers_generators or (is_shared and self.shared.in_caller)
            self._arguments.setdefault(env, {})[name] = (lambda: value) if is_lent else data
        # An array stays, since a snapshot names it by its content.
        return _Carried() if is_shared else value

    def carried_names(self) -> list[tuple[int | None, str]]:
        """The arguments for Rust to hold back, each with its env's place or None."""
        return [(env, name) for env, arguments in self._arguments.items() for name in arguments]

    def serve(self) -> ContextServer:
        """Starts to serve one worker."""
        with self._lock:
            self._facts = self._facts or self._gather_facts()
        return ContextServer(self)

    def _gather_facts(self) -> dict[str, Any]:
        modules = list(sys.modules)
        with_settings = set(filter(_settings.is_users_module, modules))
        if self._is_same_interpreter:
            with_settings |= _settings.modules_of_envs() & set(modules)
        script = getattr(sys.modules.get("__main__"), "__dict__", {})
        for kind, (library, attribute) in _REGISTRIES.items():
            if (registry := getattr(sys.modules.get(library), attribute, None)) is not None:
                self._specs[kind] = {name: copy.copy(spec) for name, spec in list(registry.items())}
        return {
            "python_version": tuple(sys.version_info[:2]),
            "is_same_interpreter": self._is_same_interpreter,
            "has_arguments": bool(self.carried_names()),
            "argv": list(map(str, sys.argv)),
            "modules": set(modules),
            "modules_with_settings": sorted(with_settings - {"__main__", "__mp_main__"}),
            "script_names": {
                name for name, it in list(script.items()) if type(it) is not types.ModuleType and callable(it)
            },
            "registries": {kind: self._listed(specs) for kind, specs in self._specs.items()},
            "warning_filters": [
                (action, message, (category.__module__, category.__qualname__), module, line)
                for action, message, categories, module, line in warnings.filters
                for category in (categories if isinstance(categories, tuple) else [categories])
            ],
            "multiprocessing": (
                multiprocessing.get_start_method(allow_none=True),
                bytes(multiprocessing.current_process().authkey),
            ),
            "generator_seeds": self.generator_seeds(),
        }

    def _listed(self, specs: dict[str, Any]) -> list[tuple[tuple[Any, ...], bool]]:
        """The names in each id, and whether the spec replaces one that the worker has."""
        listed = []
        for name, spec in specs.items():
            overrides = self._is_same_interpreter
            if not overrides:
                # Another interpreter knows the ids of its own packages best.
                entry, is_stock = spec.entry_point, self._is_stock(spec)
                home = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
                overrides = is_stock is False or _settings.is_users_module(home)
                if is_stock:
                    continue
            listed.append(((name, spec.namespace, spec.name, spec.version), overrides))
        return listed

    def describe(self) -> dict[str, Any]:
        """What every worker needs at its start."""
        return self._facts

    def arguments(self, env: int) -> list[dict[str, Any]]:
        """The carried arguments of all envs, and those of one."""
        return [self._arguments.get(None, {}), self._arguments.get(env, {})]

    def registration(self, kind: str, name: str) -> bytes:
        """The pickled fields of a spec."""
        with self._lock:
            spec = self._specs[kind][name]
            return self.dumps({field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)})

    def script_object(self, name: str) -> bytes:
        """A pickled function or class of the script."""
        with self._lock:
            return self.dumps(getattr(sys.modules["__main__"], name))

    def settings(self, module: str) -> list[tuple[_settings.Path, int, bytes | None]]:
        """A module's settings, as the first worker got them: the path, the id and, if it is plain, the pickle."""
        with self._lock:
            if module not in self._settings:
                found = []
                for path, value, is_plain in _settings.settings_in(module):
                    self._offered[id(value)] = value
                    data = None
                    # One that cannot be pickled must not stop an env that may never need it.
                    with contextlib.suppress(Exception):
                        data = self.shared.dumps_or_stand_in(value) if is_plain else None
                    found.append((path, id(value), data))
                self._settings[module] = found
            return self._settings[module]

    def setting(self, identity: int) -> bytes:
        """The pickle of a setting that is not plain."""
        with self._lock:
            return self.dumps(self._offered[identity])

    def generator_seeds(self) -> list[int]:
        """A number for the state of each global generator. Neither moves, so the script draws what it would have."""
        states = np.random.get_state(legacy=False), random.getstate()
        return [int.from_bytes(hashlib.sha256(_canonical(state)).digest()[:16], "little") for state in states]


def interpreter_flags() -> list[str]:
    """The flags that this interpreter was started with, as `multiprocessing` passes them on."""
    flags: list[str] = vars(subprocess)["_args_from_interpreter_flags"]()
    return [*flags, "-s"] if "-I" in flags else flags


def _canonical(state: Any) -> bytes:
    if isinstance(state, dict):
        return b"".join(map(_canonical, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else repr(state).encode()
