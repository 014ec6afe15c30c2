"""Sends log records and warnings to the caller, whose levels and filters hold here."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import pickle
import sys
import warnings
from typing import Any, Callable

from . import caller
from .imports import after_import

# The caller takes a record at once, unless it waits for us while it holds a handler's lock.
_SECONDS_TO_DELIVER = 10.0


class Levels:
    """Follows the caller's levels. It adds one to `changes[0]`, which is shared, whenever it sets any."""

    def __init__(self) -> None:
        self.changes, self.followed = memoryview(bytearray(8)).cast("q"), 0
        self._known: set[str] = set()

    def install(self, logging: Any) -> None:
        """Takes over the `logging` module."""
        shared = caller.descriptor("level changes")
        self.changes = memoryview(mmap.mmap(shared, 8)).cast("q")
        os.close(shared)
        self._stand_in = logging.NullHandler()
        self.follow()
        logger = logging.Logger
        logger.addHandler, logger.setLevel = _unless_repeated(logger.addHandler), _unless_repeated(logger.setLevel)
        logger.callHandlers = _call_handlers

    def follow(self) -> None:
        """Copies the levels."""
        logging, self.followed = sys.modules["logging"], self.changes[0]
        levels, disabled, root_has_handlers = caller.ask("log_levels")
        for name in self._known | set(levels):
            logging.getLogger(name).level = levels.get(name, logging.NOTSET)
        self._known = set(levels)
        logging.disable(disabled)
        if root_has_handlers and self._stand_in not in logging.root.handlers:
            # As in the caller, `basicConfig` now does nothing.
            logging.root.handlers = [self._stand_in]


levels = Levels()


def install() -> None:
    """Sets up logging for when it is imported, and warnings."""
    after_import("logging", levels.install)
    warnings.showwarning = _show_warning
    copy_filters()


def _unless_repeated(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def guarded(*args: Any, **kwargs: Any) -> None:
        if not caller.is_repeating_an_import():
            method(*args, **kwargs)

    return guarded


def _call_handlers(logger: Any, record: Any) -> None:
    """The handlers that envs have added here, and then the caller's."""
    is_handled = False
    while logger:
        for handler in logger.handlers:
            is_handled = is_handled or handler is not levels._stand_in
            if record.levelno >= handler.level:
                handler.handle(record)
        if is_handled and not logger.propagate:
            return
        logger = logger.parent if logger.propagate else None
    try:
        fields = {**vars(record), "msg": record.getMessage(), "args": None, "exc_info": None}
        if record.exc_info and not record.exc_text:
            fields["exc_text"] = sys.modules["logging"].Formatter().formatException(record.exc_info)
        caller.ask("log", {key: _portable(it) for key, it in fields.items()}, is_handled, timeout=_SECONDS_TO_DELIVER)
    except Exception:
        levels._stand_in.handleError(record)


def _portable(value: Any) -> Any:
    """A field as it is if it is simple, and otherwise as its pickle and, should that not open, its text."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    try:
        return pickle.dumps(value, protocol=4), str(value)
    except Exception:
        return str(value)


class _Named(type):
    """A category that is known by its name, so that a filter imports nothing."""

    def __subclasscheck__(cls, other: type) -> bool:
        return (cls.__module__, cls.__name__) in _lineage(other)


def _lineage(category: type) -> list[tuple[str, str]]:
    return [(base.__module__, base.__qualname__) for base in category.__mro__]


def copy_filters(_: Any = None) -> None:
    """Makes the warning filters the caller's, also after an import has added its own again."""
    warnings.resetwarnings()
    for action, message, (home, name), module, line in caller.facts["warning_filters"]:
        category = _Named(name, (Warning,), {"__module__": home})
        warnings.filters.append((action, message, category, module, line))  # type: ignore[attr-defined]


def _show_warning(message: Any, category: type, filename: str, lineno: int, file: Any = None, line: Any = None) -> None:
    with contextlib.suppress(Exception):  # As Python does where a warning cannot be written.
        caller.ask("warn", str(message), _lineage(category), filename, lineno, timeout=_SECONDS_TO_DELIVER)
