"""All that differs between operating systems in the caller. The worker's `system.py` is the other end."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import select
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence

give_way = getattr(os, "sched_yield", functools.partial(time.sleep, 0))

if sys.platform == "win32":
    import msvcrt

    # What `socket.share` returns is a WSAPROTOCOL_INFOW.
    _SHARED_SOCKET_BYTES = 628

    def poller(sockets: Sequence[socket.socket]) -> Callable[[float], list[tuple[int, int]]]:
        """A function that waits up to so many milliseconds, and lists the readable sockets as `select.poll` does."""
        return lambda milliseconds: [(it.fileno(), 0) for it in select.select(sockets, [], [], milliseconds / 1000)[0]]

    def received_sockets(connection: socket.socket) -> Iterator[socket.socket]:
        """The sockets that a worker sends, until it has gone."""
        with connection.makefile("rb") as messages:
            while len(shared := messages.read(_SHARED_SOCKET_BYTES)) == _SHARED_SOCKET_BYTES:
                with contextlib.suppress(OSError):  # Its other end may have died meanwhile.
                    yield socket.fromshare(shared)

    def send_file(connection: socket.socket, descriptor: int) -> None:
        """Lets a worker copy a file that stays open here."""
        connection.sendall(struct.pack("Q", msvcrt.get_osfhandle(descriptor)))

    def write_for_mapping(descriptor: int, data: bytes) -> None:
        """Writes the start of a file so that a worker that has mapped it sees that."""
        with mmap.mmap(descriptor, len(data)) as memory:
            memory[:] = data

else:

    def poller(sockets: Sequence[socket.socket]) -> Callable[[float], list[tuple[int, int]]]:
        """A function that waits up to so many milliseconds, and lists the readable sockets as `select.poll` does."""
        watched = select.poll()
        for each in sockets:
            watched.register(each, select.POLLIN)
        return watched.poll

    def received_sockets(connection: socket.socket) -> Iterator[socket.socket]:
        """The sockets that a worker sends, until it has gone."""
        while (received := socket.recv_fds(connection, 1, 1))[0]:
            for descriptor in received[1]:
                os.set_inheritable(descriptor, False)
                with contextlib.suppress(OSError):  # Its other end may have died meanwhile.
                    yield socket.socket(fileno=descriptor)

    def send_file(connection: socket.socket, descriptor: int) -> None:
        """Lets a worker copy a file that stays open here."""
        socket.send_fds(connection, [b"!"], [descriptor])

    def write_for_mapping(descriptor: int, data: bytes) -> None:
        """Writes the start of a file so that a worker that has mapped it sees that."""
        os.pwrite(descriptor, data, 0)
