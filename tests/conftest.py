"""Fixtures that all tests share."""

import envyard
import pytest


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
