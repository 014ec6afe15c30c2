"""Installs the worker's modules from text, and in a child process, starts serving."""

from __future__ import annotations

import contextlib
import linecache
import os
import signal
import socket
import struct
import sys
import types
from typing import Any

# What schedulers send to every process of a job before its end.
_JOB_SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU]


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


def outlive_job_signals() -> None:
    """Leaves it to the caller what such a signal means. Processes that an env starts can still be ended by one."""

    def ignore(*_: Any) -> None:
        pass

    def reset_in_child() -> None:
        for number in _JOB_SIGNALS:
            if signal.getsignal(number) is ignore:
                signal.signal(number, signal.SIG_DFL)
        unblock()

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _JOB_SIGNALS)

    for number in _JOB_SIGNALS:
        # A handler, since programs would inherit SIG_IGN.
        signal.signal(number, ignore)
        signal.siginterrupt(number, False)
    # A child must not lose a signal that comes right after the fork.
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_SIGNALS),
        after_in_parent=unblock,
        after_in_child=reset_in_child,
    )


def leave_terminal() -> None:
    """A background process that touches its controlling terminal is stopped for ever. Without one, it gets an error."""
    import fcntl
    import termios

    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        fcntl.ioctl(terminal, getattr(termios, "TIOCNOTTY", 0x5422 if sys.platform == "linux" else 0x20007471))


def main(inherited: socket.socket, paths: list[str], sources: list[str]) -> None:
    """Takes the socket off stdin and serves. In `paths`, `*` stands for the interpreter's own."""
    outlive_job_signals()
    leave_terminal()
    # A closed stream's number must not pass to a socket or to shared memory.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    with inherited.dup() as parent:
        os.dup2(null, inherited.detach())
        os.close(null)
        control = parent.recvmsg(1, socket.CMSG_SPACE(12))[1]
        if not control:
            return
        descriptors = memoryview(control[0][2]).cast("i").tolist()
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        memory, lifeline, *context = descriptors
        die_with_parent(lifeline)
        sys.path[:] = [entry for path in paths for entry in (sys.path if path == "*" else [path])]
        try:
            install(sources)
        except ImportError as error:
            reply = f"X{error}".encode(errors="backslashreplace")
            parent.sendall(struct.pack("=Q", len(reply)) + reply)
            return
        sys.modules["envyard_worker.serving"].serve(parent, memory, context[0] if context else None)
