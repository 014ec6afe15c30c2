"""The direct connection that carries the requests of Ray shards, and their observations."""

import dataclasses

import numpy as np
import pytest
from envyard import _connection
from support import assert_same

SIZE = 3_000_000


def listen(is_local):
    """A host that reverses each request, and copies it to two places in its buffer."""
    buffer = _connection.SharedBuffer()
    held = buffer.allocate(SIZE)

    def answer(request):
        spans = [(0, len(request)), (SIZE - len(request), SIZE)]
        for start, end in spans:
            held[start:end] = np.frombuffer(request, np.uint8)
        return request[::-1], spans

    server = _connection.Server("127.0.0.1", buffer, answer)
    endpoint = server.endpoint
    if not is_local:  # As on another machine, where nothing listens under that name.
        endpoint = dataclasses.replace(endpoint, local_address=f"{endpoint.local_address}-elsewhere")
    return server, endpoint, held


@pytest.mark.parametrize("is_local", [True, False])
def test_a_reply_comes_with_what_changed_in_the_buffer(is_local):
    server, endpoint, held = listen(is_local)
    connection = _connection.connect(endpoint, lambda: None)
    assert connection.shares_buffer == is_local
    for size in (1_000_000, 5, 0):
        request = np.random.default_rng(size).bytes(size)
        assert not connection.is_ready()
        connection.send(request)
        assert _connection.wait_any([connection], 60) and connection.is_ready()
        assert connection.receive().tobytes() == request[::-1]
        assert_same(connection.buffer, held)
    assert held.any()
    connection.close()
    server.join(60)
    assert not server.is_alive()


@pytest.mark.parametrize("is_local", [True, False])
def test_a_caller_without_the_secret_is_not_served(is_local):
    server, endpoint, _ = listen(is_local)
    assert _connection.connect(dataclasses.replace(endpoint, secret=bytes(32)), lambda: None) is None
    server.join(60)
    assert not server.is_alive()
