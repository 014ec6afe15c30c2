"""A worker process's loop: waits for each request, and sends its reply."""

from __future__ import annotations

import atexit
import socket
import struct
import time

from . import caller, system
from .codec import encode
from .context import adopt
from .logs import levels
from .server import Server

# How long to poll for the next request before sleeping. Waking takes as long as many cheap steps.
POLL_SECONDS = 0.001
MOST_SLEEPS = 255
_length = struct.Struct("=Q")


def serve(parent: socket.socket, memory: int, context: int | None) -> None:
    """Answers requests until the parent closes its end, and then closes the envs."""
    # Last of all that runs as Python ends, since the rest may log.
    atexit.register(caller.disconnect)
    # Once glibc has freed a block this large, it stops handing each picture's memory back and faulting it in anew.
    bytes(8 << 20)
    server = Server(memory, adopt(context))
    handle, finish_request = server.handle, server.generators.finish_request
    poll, give_way = system.poller(parent), system.give_way
    clock, receive, send = time.perf_counter, parent.recv, parent.sendall
    # Polling is a waste while the caller's pauses outlast it, and on a busy machine each turn of it loses a whole
    # time slice. So after it has failed we sleep through some requests at once, ever more if it keeps failing.
    sleeps = backoff = 0
    length_of = _length.unpack_from
    while True:
        if sleeps:
            sleeps -= 1
        else:
            deadline = clock() + POLL_SECONDS
            give_way()  # The parent may be waiting for this core, to read our reply.
            while not poll(0) and clock() < deadline:
                give_way()
            if clock() > deadline:
                sleeps, backoff = backoff, min(2 * backoff + 1, MOST_SLEEPS)
            elif backoff:
                backoff -= 1 + backoff // 16
        data = receive(4096)
        if not data:
            break
        while missing := 8 - len(data) + (length_of(data)[0] if len(data) >= 8 else 0):
            more = receive(missing, system.RECEIVE_ALL)
            if not more:
                return
            data += more
        if levels.changes[0] != levels.followed:
            levels.follow()
        reply = handle(data[8:])
        send(_length.pack(len(reply)) + reply)
        finish_request()
    if levels.changes[0] != levels.followed:
        levels.follow()
    reply = b"Z" + handle(b"C" + encode(("close", 0)))
    send(_length.pack(len(reply)) + reply)
