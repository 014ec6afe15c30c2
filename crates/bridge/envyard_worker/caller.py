"""Requests to a caller that is Python, over a socket of their own. `envyard/_context_server.py` is the other end.

The worker inherits one socket, over which it only passes further ones: each thread and each forked child talks on
its own. A request is a pickled method name and arguments, and its reply says whether it worked and what came of it.
"""

from __future__ import annotations

import os
import pickle
import socket
import threading
from typing import Any

from . import system
from .failure import Failure
from .imports import module_being_imported

_inherited: socket.socket | None = None
_local = threading.local()
# What `CallerContext.describe` gives. It stays empty where the caller is not Python.
facts: dict[str, Any] = {}


def connect(descriptor: int) -> None:
    """Takes the inherited socket, and asks for the facts."""
    global _inherited
    _inherited = socket.socket(fileno=descriptor)
    facts.update(ask("describe"))


def disconnect() -> None:
    """Closes this thread's sockets, so that Python does not warn of them as it ends."""
    for connection in [*_idle_connections(), *filter(None, [_inherited])]:
        connection.close()


def _idle_connections() -> list[socket.socket]:
    # A list, since a finaliser or a signal handler may log in the middle of a request.
    idle: list[socket.socket] = vars(_local).setdefault(str(os.getpid()), [])
    return idle


def _new_connection() -> socket.socket:
    assert _inherited is not None
    ours, theirs = socket.socketpair()
    with theirs:
        system.send_socket(_inherited, theirs)
    return ours


def ask(method: str, *arguments: Any, timeout: float | None = None) -> Any:
    """What a method of the caller's context returns."""
    request, idle = pickle.dumps((method, arguments), protocol=4), _idle_connections()
    connection = idle.pop() if idle else _new_connection()
    try:
        connection.settimeout(timeout)
        connection.sendall(request)
        with connection.makefile("rb") as replies:
            has_worked, answer = pickle.load(replies)
    except BaseException:
        connection.close()
        raise
    idle.append(connection)
    if not has_worked:
        raise Failure("InvalidArgument", answer)
    return answer


def descriptor(key: Any) -> int:
    """A copy of a file descriptor that the caller shares, which whoever asks must close."""
    with _new_connection() as connection:
        connection.settimeout(None)
        connection.sendall(pickle.dumps(("descriptor", (key,)), protocol=4))
        received = system.receive_file(connection)
    if received is None:
        raise OSError("no file could be received from the caller; raise the limit on open files (ulimit -n)")
    return received


def is_repeating_an_import() -> bool:
    """Whether this is top-level code that the caller has run too, and whose effects the script may have undone."""
    return module_being_imported() in facts.get("modules", ())
