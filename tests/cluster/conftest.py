"""Ray for the tests in this folder, which start it only under scripts/offline."""

import os

import pytest


@pytest.fixture(scope="module")
def cluster():
    """A cluster of one node, to which a test may add others."""
    if not os.environ.get("ENVYARD_OFFLINE"):
        pytest.skip("Ray is started only under scripts/offline")
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, "this network namespace has a route to other hosts"
    import ray
    from ray.cluster_utils import Cluster

    # Ray runs workers at a low priority, at which they starve on a busy machine.
    os.environ["RAY_worker_niceness"] = "0"
    started = Cluster()
    started.add_node(num_cpus=2, object_store_memory=2**28, include_dashboard=False)
    ray.init(address=started.address, log_to_driver=False)
    yield started
    ray.shutdown()
    started.shutdown()
