"""A direct connection to a shard. A call through Ray takes longer than a step of 64 Atari games.

Beside its messages a connection keeps a buffer, the shard's observations, the same at both ends. On one machine
the buffer is shared memory that has no name. Otherwise the parts that have changed follow each reply.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hmac
import mmap
import os
import secrets
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._system import give_way, poller

Bytes = NDArray[np.uint8]
Spans = Sequence[Sequence[int]]
"""The start and the end of some parts of a buffer."""

_SECRET_BYTES = 32
_SECONDS_TO_CONNECT = 2.5
_SECONDS_TO_HANDSHAKE = 30.0
# A process that sleeps between steps takes long to wake, and often wakes on a core that is in use.
_SECONDS_TO_POLL = 0.003
_SIZES = struct.Struct("!QQ")


class SharedBuffer:
    """The host's bytes, which a caller on the same machine can map."""

    def __init__(self) -> None:
        self.file = os.fdopen(os.memfd_create("envyard"), "r+b") if hasattr(os, "memfd_create") else None
        self.bytes: Bytes = np.zeros(0, np.uint8)

    def allocate(self, size: int) -> Bytes:
        """Gives the buffer its size."""
        if self.file is not None:
            self.file.truncate(max(size, 1))
        self.bytes = np.zeros(size, np.uint8) if self.file is None else _mapped(self.file.fileno())
        return self.bytes


def _mapped(descriptor: int) -> Bytes:
    return np.frombuffer(mmap.mmap(descriptor, 0), np.uint8)


@dataclasses.dataclass(frozen=True)
class Endpoint:
    """What `connect` needs."""

    local_address: str | None
    address: tuple[str, int]
    secret: bytes
    buffer_size: int


class Connection:
    """One end of a connection. It raises `OSError` when the other end is gone."""

    def __init__(self, sock: socket.socket, buffer: Bytes, on_silence: Callable[[], object] | None = None) -> None:
        """`on_silence` is called each second of a wait, and may raise: a dead machine closes no connection."""
        self.buffer, self.shares_buffer = buffer, _is_local(sock)
        if not self.shares_buffer:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(None if on_silence is None else 1.0)
        self._socket, self._on_silence = sock, on_silence
        self._poll = poller([sock])

    def send(self, message: bytes, changed: Spans = ()) -> None:
        """Sends a message, and what has changed in the buffer."""
        spans = () if self.shares_buffer else changed
        head = _SIZES.pack(len(message), len(spans)) + b"".join(_SIZES.pack(*span) for span in spans)
        self._move(self._socket.send, memoryview(head + message))
        for start, end in spans:
            self._move(self._socket.send, self.buffer.data[start:end])

    def is_ready(self) -> bool:
        """Whether a message has begun to arrive, or the other end has hung up."""
        return bool(self._poll(0))

    def receive(self) -> Bytes:
        """Waits for a message."""
        length, count = _SIZES.unpack(self._read(_SIZES.size).data)
        body = self._read(count * _SIZES.size + length)
        for start, end in _SIZES.iter_unpack(body.data[: count * _SIZES.size]):
            self._move(self._socket.recv_into, self.buffer.data[start:end])
        return body[count * _SIZES.size :]

    def close(self) -> None:
        """Hangs up."""
        self._socket.close()

    def _read(self, size: int) -> Bytes:
        read = np.empty(size, np.uint8)
        self._move(self._socket.recv_into, read.data)
        return read

    def _move(self, transfer: Callable[[memoryview], int], rest: memoryview) -> None:
        while rest.nbytes:
            try:
                moved = transfer(rest)
            except TimeoutError as error:
                # With an errno it is the connection that has timed out, and not just this wait.
                if error.errno is not None or self._on_silence is None:
                    raise
                self._on_silence()
                continue
            if not moved:
                raise ConnectionResetError("the other end has hung up")
            rest = rest[moved:]


def _is_local(sock: socket.socket) -> bool:
    return sock.family not in (socket.AF_INET, socket.AF_INET6)


def wait_any(connections: Sequence[Connection], seconds: float) -> bool:
    """Sleeps until one of the connections is ready. Returns False if the time has run out first."""
    return bool(poller([connection._socket for connection in connections])(seconds * 1000))


def _cores(index: int, servers: int) -> tuple[list[int], list[int]]:
    """A server's own core and all usable ones, if there is just one for each server.

    Left to the scheduler, two servers often wake on one core and stay there, which halves their speed.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return ([cores[index]], cores) if len(cores) == servers else ([], [])


def _pin_to(cores: list[int]) -> None:
    if cores:
        with contextlib.suppress(OSError):  # It only affects speed.
            os.sched_setaffinity(0, cores)


class Server(threading.Thread):
    """Answers one caller. Nothing is answered or shared before the secret has come.

    The ports close with the first caller, or after half a minute.
    """

    def __init__(
        self,
        host: str,
        buffer: SharedBuffer,
        answer: Callable[[bytes], tuple[bytes, Spans]],
        place: tuple[int, int] = (0, 1),
    ) -> None:
        """`place` says which of how many servers on this machine it is."""
        super().__init__(daemon=True)
        self._buffer, self._answer, self._place, self.has_caller = buffer, answer, place, False
        tcp = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._listeners = [tcp]
        # An address in Linux's abstract namespace leaves no file behind.
        local_address = None if buffer.file is None else f"\0envyard-{secrets.token_hex(16)}"
        if local_address is not None:
            self._listeners.append(local := socket.socket(socket.AF_UNIX))
            local.bind(local_address)
            local.listen()
        secret = secrets.token_bytes(_SECRET_BYTES)
        self.endpoint = Endpoint(local_address, tcp.getsockname()[:2], secret, len(buffer.bytes))
        self.start()

    def run(self) -> None:
        """Serves until the caller hangs up."""
        with contextlib.suppress(OSError), self._accept() as sock:
            sock.settimeout(_SECONDS_TO_HANDSHAKE)
            self.has_caller = hmac.compare_digest(sock.recv(_SECRET_BYTES), self.endpoint.secret)
            if self.has_caller:
                if self._buffer.file is not None and _is_local(sock):
                    socket.send_fds(sock, [b"!"], [self._buffer.file.fileno()])
                else:
                    sock.sendall(b"!")
                self._serve(Connection(sock, self._buffer.bytes))

    def _accept(self) -> socket.socket:
        with contextlib.ExitStack() as closing:
            listeners = {it.fileno(): closing.enter_context(it) for it in self._listeners}
            for descriptor, _ in poller(self._listeners)(_SECONDS_TO_HANDSHAKE * 1000):
                return listeners[descriptor].accept()[0]
        raise TimeoutError

    def _serve(self, connection: Connection) -> None:
        polling_pays, (own, every) = False, _cores(*self._place)
        while True:
            _pin_to(own)
            until = time.monotonic() + _SECONDS_TO_POLL
            while polling_pays and not connection.is_ready() and time.monotonic() < until:
                give_way()
            request = connection.receive()
            polling_pays = time.monotonic() < until
            _pin_to(every)  # Threads and workers that the envs start would inherit the one core.
            connection.send(*self._answer(request.tobytes()))


def _open_socket(endpoint: Endpoint) -> socket.socket:
    if endpoint.local_address is not None and hasattr(socket, "AF_UNIX"):
        sock = socket.socket(socket.AF_UNIX)
        if sock.connect_ex(endpoint.local_address) == 0:
            return sock
        sock.close()
    return socket.create_connection(endpoint.address, _SECONDS_TO_CONNECT)


def connect(endpoint: Endpoint, on_silence: Callable[[], object]) -> Connection | None:
    """The caller's end, or None if the listener cannot be reached, as behind a firewall."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
        sock = on_failure.enter_context(_open_socket(endpoint))
        sock.settimeout(_SECONDS_TO_HANDSHAKE)
        sock.sendall(endpoint.secret)
        buffer: Bytes | None = None
        if _is_local(sock):
            for descriptor in socket.recv_fds(sock, 1, 1)[1]:
                with os.fdopen(descriptor, "r+b"):
                    buffer = _mapped(descriptor)
        elif sock.recv(1):
            buffer = np.zeros(endpoint.buffer_size, np.uint8)
        if buffer is not None:
            on_failure.pop_all()
            return Connection(sock, buffer, on_silence)
    return None
