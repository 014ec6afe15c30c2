"""The pages' samples and the example that need Ray."""

import re

import pytest
from doc_samples import for_each_page, python_samples, run_python
from support import ROOT, run_script

pytest.importorskip("ray", reason="scripts/test runs these in the environment that has Ray")


@for_each_page(lambda page: python_samples(page, "ray"))
def test_the_samples_run(page, cluster, tmp_path):
    run_python(page, tmp_path, "ray", {"RAY_ADDRESS": cluster.address})


def test_the_example_plays_on_the_cluster(cluster, tmp_path):
    out, _ = run_script(tmp_path, (ROOT / "examples/ray_cluster.py").read_text(), {"RAY_ADDRESS": cluster.address})
    # The time limit ends each env's first episode within the 1,000 steps.
    assert int(re.search(r"(\d+) episodes on 1 nodes", out)[1]) >= 4096
