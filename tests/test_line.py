"""The direct connection that carries the requests of Ray shards, and their observations."""

import dataclasses

import numpy as np
import pytest
from envyard import _line
from support import assert_same

SIZE = 3_000_000


def listen(is_local):
    """A host that reverses each request, and copies it to two places in its room."""
    room = _line.Room()
    held = room.allocate(SIZE)

    def answer(request):
        spans = [(0, len(request)), (SIZE - len(request), SIZE)]
        for start, end in spans:
            held[start:end] = np.frombuffer(request, np.uint8)
        return request[::-1], spans

    server = _line.Server("127.0.0.1", room, answer)
    invitation = server.invitation
    if not is_local:  # As on another machine, where nothing listens under that name.
        invitation = dataclasses.replace(invitation, local_address=f"{invitation.local_address}-elsewhere")
    return server, invitation, held


@pytest.mark.parametrize("is_local", [True, False])
def test_a_reply_comes_with_what_changed_in_the_room(is_local):
    server, invitation, held = listen(is_local)
    line = _line.connect(invitation, lambda: None)
    assert line.shares_room == is_local
    for size in (1_000_000, 5, 0):
        request = np.random.default_rng(size).bytes(size)
        assert not line.is_ready()
        line.send(request)
        assert _line.wait_any([line], 60) and line.is_ready()
        assert line.receive().tobytes() == request[::-1]
        assert_same(line.room, held)
    assert held.any()
    line.close()
    server.join(60)
    assert not server.is_alive()


@pytest.mark.parametrize("is_local", [True, False])
def test_a_caller_without_the_secret_is_not_served(is_local):
    server, invitation, _ = listen(is_local)
    assert _line.connect(dataclasses.replace(invitation, secret=bytes(32)), lambda: None) is None
    server.join(60)
    assert not server.is_alive()
