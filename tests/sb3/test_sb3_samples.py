"""The pages' samples that need Stable-Baselines3."""

import pytest
from doc_samples import for_each_page, python_samples, run_python

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in the environment that has it")


@for_each_page(lambda page: python_samples(page, "sb3"))
def test_the_samples_run(page, tmp_path):
    run_python(page, tmp_path, "sb3")
