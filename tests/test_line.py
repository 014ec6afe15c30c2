"""The direct connection that carries the steps of Ray shards."""

import numpy as np
from envyard import _line
from support import assert_same


def test_objects_go_there_and_back():
    server, invitation = _line.listen("127.0.0.1", lambda *arguments: arguments)
    line = _line.connect(*invitation, lambda: None)
    message = (np.arange(3_000_000), {"small": np.ones(3, np.float32), "strided": np.arange(99_999)[::2]}, "text")
    line.send(message)
    assert_same(line.receive(), message)
    line.close()
    server.join(5)
    assert not server.is_alive()


def test_a_caller_without_the_secret_is_not_served():
    server, (address, secret) = _line.listen("127.0.0.1", lambda: None)
    assert _line.connect(address, bytes(len(secret)), lambda: None) is None
    server.join(5)
    assert not server.is_alive()
