"""Answers one worker's requests for the caller's context. The worker's `caller.py` is the other end.

Threads do it, since the caller's own thread lets go of the GIL whenever it waits for a worker.
"""

from __future__ import annotations

import contextlib
import logging
import math
import os
import pickle
import socket
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from . import _system
from ._sharing import nameless_file

_OF_CONTEXT = ("describe", "arguments", "registration", "script_object", "settings", "setting", "generator_seeds")
_OF_CONNECTION = ("acquire", "release", "log", "log_levels", "warn")
_SECONDS_TO_STOP = 1.0
_servers: weakref.WeakSet[ContextServer] = weakref.WeakSet()


class _LevelWatch:
    """Lies in the root logger's cache, which `logging` clears whenever a level changes."""

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # Python may be shutting down.
            for server in list(_servers):
                server.note_level_change()


class ContextServer:
    """The threads that serve one worker."""

    def __init__(self, context: Any) -> None:
        self.context, self.is_stopping, self._pid = context, False, os.getpid()
        try:
            self.level_changes, self._changes = nameless_file(), 0
            self.level_changes.truncate(8)
            ours, self._theirs = socket.socketpair()
        except OSError as error:
            advice = "lower `workers`, or raise the limit on open files (ulimit -n)"
            raise OSError(f"cannot start a worker: {error}; {advice}") from None
        self._threads: dict[threading.Thread, socket.socket] = {}
        self._start(self._accept, ours)
        _servers.add(self)

    def detach(self) -> int:
        """The descriptor for the worker to inherit."""
        return self._theirs.detach()

    def note_level_change(self) -> None:
        """Makes the worker ask for the levels before its next request."""
        if self._pid == os.getpid() and not self.is_stopping:
            self._changes += 1
            _system.write_for_mapping(self.level_changes.fileno(), self._changes.to_bytes(8, sys.byteorder))

    def stop(self) -> None:
        """Ends the threads, once the worker has ended."""
        if self._pid != os.getpid():
            return
        self.is_stopping, deadline = True, time.monotonic() + _SECONDS_TO_STOP
        for thread, connection in list(self._threads.items()):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            if thread is not threading.current_thread() and not sys.is_finalizing():
                thread.join(max(0, deadline - time.monotonic()))
                # The system's thread outlives Python's for a moment.
                while os.path.exists(f"/proc/self/task/{thread.native_id}") and time.monotonic() < deadline:
                    time.sleep(0.0001)
            connection.close()
        self.level_changes.close()

    def _start(self, serve: Callable[[socket.socket], None], connection: socket.socket) -> None:
        connection.settimeout(None)
        thread = threading.Thread(target=serve, args=(connection,), name="envyard context", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            connection.close()
            advice = "lower `workers`, or raise the limit on threads (ulimit -u) or on memory (ulimit -v)"
            raise OSError(f"cannot start a thread for a worker: {error}; {advice}") from None
        self._threads = {**{it: own for it, own in self._threads.items() if it.is_alive()}, thread: connection}

    def _accept(self, inherited: socket.socket) -> None:
        with inherited, contextlib.suppress(OSError):
            for connection in _system.received_sockets(inherited):
                # Without a thread the connection closes, which the worker reports.
                with contextlib.suppress(OSError):
                    self._start(_Connection(self).serve, connection)


class _Connection:
    """Serves one thread of a worker, and holds the locks that it has taken."""

    def __init__(self, server: ContextServer) -> None:
        self._server, self._context = server, server.context
        self._held: list[Any] = []

    def serve(self, connection: socket.socket) -> None:
        with (
            connection,
            connection.makefile("rb") as requests,
            contextlib.suppress(EOFError, OSError, pickle.PickleError),
        ):
            while True:
                method, arguments = pickle.load(requests)
                if method == "descriptor":
                    _system.send_file(connection, self._descriptor(*arguments))
                else:
                    connection.sendall(self._reply(method, arguments))
        for lock in self._held:
            with contextlib.suppress(ValueError, AssertionError):
                lock.release()

    def _reply(self, method: str, arguments: tuple[Any, ...]) -> bytes:
        try:
            owner = self._context if method in _OF_CONTEXT else self if method in _OF_CONNECTION else None
            return pickle.dumps((True, getattr(owner, method)(*arguments)), protocol=4)
        except BaseException as error:  # A handler may even exit.
            return pickle.dumps((False, f"{type(error).__name__} in the caller: {error}"), protocol=4)

    def _descriptor(self, key: int | str) -> int:
        if key == "resource tracker":
            from multiprocessing import resource_tracker

            return resource_tracker.getfd() or -1
        file = self._server.level_changes if key == "level changes" else self._context.shared.files[key]
        return file.fileno()

    def acquire(self, key: int, timeout: float | None) -> bool:
        lock, deadline = self._context.shared.locks[key], time.monotonic() + (math.inf if timeout is None else timeout)
        while not lock.acquire(timeout=max(0, min(0.05, deadline - time.monotonic()))):
            if self._server.is_stopping or time.monotonic() >= deadline:
                return False
        self._held.append(lock)
        return True

    def release(self, key: int) -> None:
        lock = self._context.shared.locks[key]
        lock.release()
        if lock in self._held:
            self._held.remove(lock)

    def log_levels(self) -> tuple[dict[str, int], int, bool]:
        cache = vars(logging.root)["_cache"]
        if _LevelWatch not in cache:
            cache[_LevelWatch] = _LevelWatch()
        loggers = {**logging.root.manager.loggerDict, "": logging.root}
        levels = {name: it.level for name, it in loggers.items() if isinstance(it, logging.Logger) and it.level}
        return {"": logging.root.level, **levels}, logging.root.manager.disable, bool(logging.root.handlers)

    def log(self, fields: dict[str, Any], is_handled: bool) -> None:
        record = logging.makeLogRecord({key: _opened(*it) if type(it) is tuple else it for key, it in fields.items()})
        logger = logging.getLogger(record.name)
        # Without handlers `logging` prints the record, unless one of the worker's has had it.
        if not is_handled or logger.hasHandlers():
            logger.handle(record)

    def warn(self, text: str, lineage: list[tuple[str, str]], filename: str, line: int) -> None:
        known = (getattr(sys.modules.get(module), name, None) for module, name in lineage)
        category = next((it for it in known if isinstance(it, type) and issubclass(it, Warning)), Warning)
        message = category.__new__(category)
        message.args = (text,)
        warnings.showwarning(message, category, filename, line)


def _opened(data: bytes, text: str) -> Any:
    try:
        return pickle.loads(data)
    except Exception:
        return text
