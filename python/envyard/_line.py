"""A direct TCP connection to an actor, for steps. A call through Ray takes longer than a step of 64 Atari games."""

from __future__ import annotations

import contextlib
import hmac
import pickle
import secrets
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

_SECRET_BYTES = 32
_SECONDS_TO_CONNECT = 5.0
# Arrays from this size on are sent from where they lie, and not copied into the pickle.
_LARGE = 1 << 15
_SIZES = struct.Struct("!QQ")


class Line:
    """One end of a connection that carries Python objects. It raises `OSError` when the other end is gone."""

    def __init__(self, connection: socket.socket, on_silence: Callable[[], object] | None = None) -> None:
        """`on_silence` is called each second of a wait, and may raise: a dead machine closes no connection."""
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(None if on_silence is None else 1.0)
        self._connection, self._on_silence = connection, on_silence

    def send(self, message: Any) -> None:
        """Sends an object."""
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= _LARGE:
                large.append(buffer.raw())
            return buffer.raw().nbytes < _LARGE

        data = cloudpickle.dumps(message, protocol=5, buffer_callback=stays_inside)
        sizes = struct.pack(f"!{len(large)}Q", *(part.nbytes for part in large))
        for part in (memoryview(_SIZES.pack(len(data), len(large)) + sizes + data), *large):
            self._move(self._connection.send, part)

    def receive(self) -> Any:
        """Waits for an object."""
        length, count = _SIZES.unpack(self._read(_SIZES.size))
        head = self._read(8 * count + length)
        large = [self._read(size) for size in struct.unpack_from(f"!{count}Q", head)]
        return pickle.loads(head[8 * count :], buffers=large)

    def close(self) -> None:
        """Hangs up."""
        self._connection.close()

    def _read(self, size: int) -> memoryview:
        room = np.empty(size, np.uint8).data
        self._move(self._connection.recv_into, room)
        return room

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


def listen(host: str, answer: Callable[..., Any]) -> tuple[threading.Thread, tuple[Any, bytes]]:
    """Answers one caller on a new thread. Returns that, and the address and secret for `connect`.

    Nothing is unpickled before the secret has come, and the port closes once it has, or after a few seconds.
    """
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.settimeout(_SECONDS_TO_CONNECT)
    address, secret = listener.getsockname()[:2], secrets.token_bytes(_SECRET_BYTES)

    def serve() -> None:
        with contextlib.suppress(OSError):
            with listener:
                connection = listener.accept()[0]
            with connection:
                connection.settimeout(_SECONDS_TO_CONNECT)
                if hmac.compare_digest(connection.recv(_SECRET_BYTES), secret):
                    line = Line(connection)
                    line.send("welcome")
                    while True:
                        line.send(answer(*line.receive()))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    return thread, (address, secret)


def connect(address: Any, secret: bytes, on_silence: Callable[[], object]) -> Line | None:
    """The caller's end, or None if the listener cannot be reached, as behind a firewall."""
    try:
        connection = socket.create_connection(address, _SECONDS_TO_CONNECT / 2)
    except OSError:
        return None
    line = Line(connection, on_silence)
    try:
        connection.sendall(secret)
        line.receive()
    except OSError:
        line.close()
        return None
    return line
