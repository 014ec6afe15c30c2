"""Ray for the tests in this folder, which start it only under scripts/offline."""

import contextlib
import os

import pytest

# A killed node refuses each check at once, and is found in a second. One that is only slow has ten minutes.
HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 100,
    "health_check_failure_threshold": 10,
    "health_check_timeout_ms": 60_000,
}


@pytest.fixture(scope="module")
def cluster():
    """A cluster of one node, to which a test may add others."""
    if not os.environ.get("ENVYARD_OFFLINE"):
        pytest.skip("Ray is started only under scripts/offline")
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, "this network namespace has a route to other hosts"
    import ray
    from ray.cluster_utils import Cluster

    class PatientCluster(Cluster):
        def add_node(self, **arguments):
            """On a busy machine a node may fail to start: its raylet waits only 15 seconds for its agents."""
            before = set(self.worker_nodes)
            for _ in range(3):
                with contextlib.suppress(Exception):
                    return super().add_node(**arguments)
                for node in self.worker_nodes - before:
                    self.remove_node(node, allow_graceful=False)
            return super().add_node(**arguments)

    # Ray runs workers at a low priority, at which they starve on a busy machine.
    os.environ["RAY_worker_niceness"] = "0"
    started = PatientCluster()
    started.add_node(num_cpus=2, object_store_memory=2**28, include_dashboard=False, _system_config=HEALTH_CHECKS)
    ray.init(address=started.address, log_to_driver=False)
    yield started
    ray.shutdown()
    started.shutdown()
