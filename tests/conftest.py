"""Fixtures that all tests share."""

import signal

import envyard
import pytest

# A job that a shell starts in the background inherits Ctrl-C as ignored, and so would the scripts that tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def make_vec():
    """`envyard.make_vec`, with the pools closed after the test."""
    pools = []

    def make(*args, **options):
        pools.append(envyard.make_vec(*args, **options))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close()
