"""Installs the worker's modules from text, and in a child process, starts serving."""

from __future__ import annotations

import linecache
import os
import socket
import struct
import sys
import types
from typing import Any


def install(sources: list[str]) -> None:
    """Makes `envyard_worker` importable from alternating names and texts, each after those it needs."""
    for name, text in zip(sources[::2], sources[1::2]):
        if name not in sys.modules:
            module, path = types.ModuleType(name), f"<envyard>/{name}.py"
            module.__path__, module.__package__ = [], "envyard_worker"
            linecache.cache[path] = (len(text), None, text.splitlines(True), path)
            exec(compile(text, path, "exec"), module.__dict__)
            sys.modules[name] = module


def main(inherited: socket.socket, given: list[Any], paths: list[str], sources: list[str]) -> None:
    """Takes the socket off stdin and serves. In `paths`, `*` stands for the interpreter's own."""
    install(sources[:4])
    descriptors = sys.modules["envyard_worker.system"].take_over(given)
    if descriptors is None:
        return
    # A closed stream's number must not pass to a socket or to shared memory.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    with inherited.dup() as parent:
        inherited.close()
        os.dup2(null, 0)
        os.close(null)
        sys.path[:] = [entry for path in paths for entry in (sys.path if path == "*" else [path])]
        try:
            install(sources)
        except ImportError as error:
            reply = f"X{error}".encode(errors="backslashreplace")
            parent.sendall(struct.pack("=Q", len(reply)) + reply)
            # On Windows the reply would be lost if we left a request unread.
            while parent.recv(1 << 16):
                pass
            return
        sys.modules["envyard_worker.serving"].serve(parent, *descriptors)
