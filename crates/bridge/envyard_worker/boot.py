"""Installs the worker's modules from text, and in a child process, starts serving."""

from __future__ import annotations

import linecache
import os
import signal
import socket
import struct
import sys
import types


def install(sources: list[str]) -> None:
    """Makes `envyard_worker` importable from alternating names and texts, each after those it needs."""
    for name, text in zip(sources[::2], sources[1::2]):
        if name not in sys.modules:
            module, path = types.ModuleType(name), f"<envyard>/{name}.py"
            module.__path__, module.__package__ = [], "envyard_worker"
            linecache.cache[path] = (len(text), None, text.splitlines(True), path)
            exec(compile(text, path, "exec"), module.__dict__)
            sys.modules[name] = module


def die_with_parent(lifeline: int) -> None:
    """Kills the process group when the parent's end of a pipe closes, whatever the env is doing."""
    import fcntl

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    if not hasattr(fcntl, "F_SETSIG"):
        import threading

        threading.Thread(target=watch, daemon=True).start()
        return
    # The kernel sends the signal, so an env that holds the GIL cannot delay it.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        watch()
    except BlockingIOError:
        pass


def main(inherited: socket.socket, paths: str, sources: list[str]) -> None:
    """Takes the socket off stdin and serves. `paths` has one entry a line; `*` stands for our own."""
    parent = inherited.dup()
    os.dup2(os.open(os.devnull, os.O_RDONLY), inherited.detach())
    descriptors = parent.recvmsg(1, socket.CMSG_SPACE(8))[1]
    if not descriptors:
        return
    memory, lifeline = struct.unpack("ii", descriptors[0][2])
    os.set_inheritable(memory, False)
    os.set_inheritable(lifeline, False)
    die_with_parent(lifeline)
    sys.path[:] = [entry for path in paths.split("\n") for entry in (sys.path if path == "*" else [path])]
    try:
        install(sources)
    except ImportError as error:
        reply = f"X{error}".encode()
        parent.sendall(struct.pack("=Q", len(reply)) + reply)
        return
    sys.modules["envyard_worker.server"].serve(parent, memory)
