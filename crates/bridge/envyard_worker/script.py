"""Stands in for the user's script, which no worker imports, so that an env can start processes with its functions."""

from __future__ import annotations

import contextlib
import io
import pickle
import sys
import types
import weakref
from typing import Any, Callable

from . import caller
from .codec import dumps
from .failure import Failure
from .imports import after_import

# Every copy of the script's functions and classes, by id. Each env has its own, and a forked child has them all.
_copies: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def install() -> None:
    """Replaces `__main__`, and prepares `multiprocessing` for when it is imported."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__getattr__=_fetch, __copies__=_copies)
    sys.argv[:] = caller.facts["argv"]
    after_import("multiprocessing", _inherit_settings)
    after_import("multiprocessing.reduction", _send_by_value)
    if sys.platform != "win32":
        after_import("multiprocessing.resource_tracker", _share_tracker)


def _is_the_scripts(value: Any) -> bool:
    return isinstance(value, (type, types.FunctionType)) and value.__module__ == "__main__"


def loads(data: bytes) -> Any:
    """Unpickles what the caller has pickled. In a worker, the script's functions and classes get their names back."""
    ours, theirs = sys.version_info[:2], caller.facts.get("python_version", sys.version_info[:2])
    # Another version's bytecode would crash this one.
    if ours != theirs and b"_make_function" in data:
        versions = "under Python {}.{} cannot run under Python {}.{}".format(*theirs, *ours)
        raise Failure("InvalidArgument", f"code from a script {versions}; move it to a module")
    unpickler = pickle.Unpickler(io.BytesIO(data))
    value = unpickler.load()
    parts: Any = unpickler.memo.copy().values() if caller.facts else ()
    for each in parts:
        if _is_the_scripts(each) and each.__qualname__.isidentifier():
            vars(sys.modules["__main__"])[each.__qualname__] = _copies[id(each)] = each
    return value


def _fetch(name: str) -> Any:
    """A function or class of the script, as an entry point such as `__main__:Maze` asks for."""
    if name not in caller.facts["script_names"]:
        raise AttributeError(f"envyard's workers do not import the script, and `{name}` has not come from it")
    return vars(sys.modules["__main__"]).setdefault(name, loads(caller.ask("script_object", name)))


def _inherit_settings(multiprocessing: Any) -> None:
    if caller.facts["multiprocessing"]:
        start_method, multiprocessing.current_process().authkey = caller.facts["multiprocessing"]
        multiprocessing.set_start_method(start_method, force=True)


def _share_tracker(module: Any) -> None:
    """A tracker of our own would unlink, when we end, all shared memory that we have opened."""
    module._resource_tracker._fd = caller.descriptor("resource tracker")


class _Call:
    """Unpickles to what a function returns."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.parts = function, arguments

    def __reduce__(self) -> Any:
        return self.parts


def _send_by_value(reduction: Any) -> None:
    # This is nested so that it travels by value too: a spawned child cannot import our modules.
    def find(name: str | None, key: int, data: bytes | None) -> Any:
        main = vars(sys.modules["__main__"])
        if name and key in main.get("__copies__", ()):
            return main["__copies__"][key]
        if name in main:
            return main[name]
        if data is None:
            raise pickle.UnpicklingError(f"`{name}` refers to something that cannot be pickled; move it to a module")
        found = pickle.loads(data)
        if name and isinstance(found, types.FunctionType):
            # A pool's initializer and its tasks share their globals.
            main.update({key: value for key, value in found.__globals__.items() if key not in main})
            own = found
            found = types.FunctionType(own.__code__, main, own.__name__, own.__defaults__, own.__closure__)
            found.__kwdefaults__ = own.__kwdefaults__
        if name:
            main[name] = found
        return found

    def reducer_override(_: Any, value: Any) -> Any:
        if not _is_the_scripts(value):
            return NotImplemented
        is_published, data = id(value) in _copies, None
        # A forked child needs no data.
        with contextlib.suppress(*[Exception] * is_published):
            data = dumps(value)
        return pickle.loads, (dumps(_Call(find, value.__qualname__ if is_published else None, id(value), data)),)

    reduction.ForkingPickler.reducer_override = reducer_override
