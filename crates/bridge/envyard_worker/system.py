"""All that differs between operating systems in a worker. `src/system/` is the counterpart in Rust.

It is installed before the other modules, and imports only the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import select
import signal
import socket
import struct
import sys
import time
import weakref
from typing import Any, Callable, Iterator


def _ignore(*_: Any) -> None:
    pass


if sys.platform == "win32":
    import _winapi
    import msvcrt
    import threading

    _caller = os.getpid()
    # Windows has no flag for this that works on every socket. Whoever asks reads on until all has come.
    RECEIVE_ALL = 0
    give_way = functools.partial(time.sleep, 0)

    def take_over(given: list[Any]) -> tuple[int, int | None] | None:
        """Sets up a new worker, and returns its shared memory and its socket for the caller's context."""
        global _caller
        _caller, memory, context = given
        # Unlike Ctrl-C, Ctrl-Break reaches every process of the console. What it means is left to the caller.
        signal.signal(signal.SIGBREAK, _ignore)
        return _open(memory), context and _callers_socket(context)

    def callers_handle(handle: int) -> int:
        """Our own copy of a handle that the caller keeps open."""
        caller = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, _caller)
        try:
            ours = _winapi.GetCurrentProcess()
            return _winapi.DuplicateHandle(caller, handle, ours, 0, False, _winapi.DUPLICATE_SAME_ACCESS)
        finally:
            _winapi.CloseHandle(caller)

    def _callers_socket(handle: int) -> int:
        """Windows' socket library knows only the sockets that it has made or copied itself."""
        copy = callers_handle(handle)
        try:
            return socket.dup(copy)
        finally:
            _winapi.CloseHandle(copy)

    def _open(handle: int) -> int:
        return msvcrt.open_osfhandle(callers_handle(handle), os.O_NOINHERIT)

    def descriptor_for(owner: object, file: int) -> int:
        """The descriptor of a file that Rust has open in this process. It is valid while `owner` lives."""
        descriptor = _open(file)
        weakref.finalize(owner, os.close, descriptor).atexit = False
        return descriptor

    def poller(connection: socket.socket) -> Callable[[int], Any]:
        """A function that waits up to so many milliseconds, and says whether there is something to read."""
        return lambda milliseconds: select.select([connection], [], [], milliseconds / 1000)[0]

    def send_socket(connection: socket.socket, sent: socket.socket) -> None:
        """Gives the caller a copy of a socket."""
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(sent.share(_caller))

    def receive_file(connection: socket.socket) -> int | None:
        """The descriptor of the file that the caller sends, if it does."""
        with connection.makefile("rb") as replies:
            handle = replies.read(8)
        return _open(*struct.unpack("Q", handle)) if len(handle) == 8 else None

    def map_file(descriptor: int, offset: int, size: int, is_shared: bool) -> Any:
        """Part of a file as memory: shared, or copied page by page as it is written to."""
        return mmap.mmap(descriptor, size, access=mmap.ACCESS_WRITE if is_shared else mmap.ACCESS_COPY, offset=offset)

    @contextlib.contextmanager
    def alarm(seconds: float, handler: Callable[..., None]) -> Iterator[None]:
        """Calls a signal handler if the block takes longer. Only Ctrl-C's signal can end a sleep here."""
        deadline, timer = time.monotonic() + seconds, threading.Timer(seconds, signal.raise_signal, [signal.SIGINT])

        def dispatch(*arguments: Any) -> None:
            # The two clocks may differ by a tick.
            (handler if time.monotonic() > deadline - 0.05 else signal.default_int_handler)(*arguments)

        before = signal.signal(signal.SIGINT, dispatch)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            signal.signal(signal.SIGINT, before)

else:
    # What schedulers send to every process of a job before its end.
    _JOB_SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU]
    RECEIVE_ALL = socket.MSG_WAITALL
    # Some builds for macOS lack it.
    give_way = getattr(os, "sched_yield", functools.partial(time.sleep, 0))

    def take_over(given: list[Any]) -> tuple[int, int | None] | None:
        """Sets up a new worker, and returns its shared memory and its socket for the caller's context."""
        if not given:
            return None
        _outlive_job_signals()
        _leave_terminal()
        memory, lifeline, *context = (_own(descriptor) for descriptor in memoryview(given[0][2]).cast("i"))
        _die_with_parent(lifeline)
        return memory, context[0] if context else None

    def _own(descriptor: int) -> int:
        """Keeps a received descriptor from programs that we start, and off the numbers of closed standard streams."""
        import fcntl

        moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
        os.close(descriptor)
        return moved

    def _die_with_parent(lifeline: int) -> None:
        """Kills the process group when the parent's end of a pipe closes, whatever the env is doing."""
        import fcntl

        if sys.platform == "linux":
            # The kernel sends the signal, so an env that holds the GIL cannot delay it.
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
            with contextlib.suppress(BlockingIOError):
                os.read(lifeline, 1)
                os.killpg(0, signal.SIGKILL)
        else:
            # A shell waits, since a thread would need the GIL.
            watch = f"trap '' {' '.join(it.name[3:] for it in _JOB_SIGNALS)}; read line; kill -9 0"
            os.posix_spawn("/bin/sh", ["sh", "-c", watch], {}, file_actions=[(os.POSIX_SPAWN_DUP2, lifeline, 0)])

    def _outlive_job_signals() -> None:
        """Leaves it to the caller what such a signal means. Processes that an env starts can still be ended by one."""

        def reset_in_child() -> None:
            for number in _JOB_SIGNALS:
                if signal.getsignal(number) is _ignore:
                    signal.signal(number, signal.SIG_DFL)
            unblock()

        def unblock() -> None:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _JOB_SIGNALS)

        for number in _JOB_SIGNALS:
            # A handler, since programs would inherit SIG_IGN.
            signal.signal(number, _ignore)
            signal.siginterrupt(number, False)
        # A child must not lose a signal that comes right after the fork.
        os.register_at_fork(
            before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_SIGNALS),
            after_in_parent=unblock,
            after_in_child=reset_in_child,
        )

    def _leave_terminal() -> None:
        """A background process that touches its terminal is stopped for ever. Without one, it gets an error."""
        import fcntl
        import termios

        with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
            fcntl.ioctl(terminal, getattr(termios, "TIOCNOTTY", 0x5422 if sys.platform == "linux" else 0x20007471))

    def descriptor_for(owner: object, file: int) -> int:
        """The descriptor of a file that Rust has open in this process. It is valid while `owner` lives."""
        return file

    def poller(connection: socket.socket) -> Callable[[int], Any]:
        """A function that waits up to so many milliseconds, and says whether there is something to read."""
        watched = select.poll()
        watched.register(connection, select.POLLIN)
        return watched.poll

    def send_socket(connection: socket.socket, sent: socket.socket) -> None:
        """Gives the caller a copy of a socket."""
        connection.sendmsg([b"!"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", sent.fileno()))])

    def receive_file(connection: socket.socket) -> int | None:
        """The descriptor of the file that the caller sends, if it does."""
        control = connection.recvmsg(1, socket.CMSG_SPACE(4))[1]
        if not control or len(control[0][2]) < 4:
            return None
        (received,) = struct.unpack("i", control[0][2])
        os.set_inheritable(received, False)
        return int(received)

    @functools.lru_cache(maxsize=None)
    def _libc() -> Any:
        from ctypes import CDLL, c_int, c_int64, c_size_t, c_void_p

        libc = CDLL(None, use_errno=True)
        libc.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_int64]
        libc.mmap.restype, libc.munmap.argtypes = c_void_p, [c_void_p, c_size_t]
        return libc

    def map_file(descriptor: int, offset: int, size: int, is_shared: bool) -> Any:
        """Part of a file as memory: shared, or copied page by page as it is written to.

        Python's `mmap` would keep a descriptor open for each array of each env.
        """
        import ctypes

        flags = mmap.MAP_SHARED if is_shared else mmap.MAP_PRIVATE
        address = _libc().mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset)
        if address == ctypes.c_void_p(-1).value:
            cause = os.strerror(ctypes.get_errno())
            raise OSError(f"cannot map an array of {size} bytes: {cause}; lower `num_envs`, or raise `ulimit -v`")
        memory = (ctypes.c_char * size).from_address(address)
        weakref.finalize(memory, _libc().munmap, address, size).atexit = False
        return memory

    @contextlib.contextmanager
    def alarm(seconds: float, handler: Callable[..., None]) -> Iterator[None]:
        """Calls a signal handler if the block takes longer."""
        before, timer = signal.signal(signal.SIGALRM, handler), signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, before)
            signal.setitimer(signal.ITIMER_REAL, *timer)
