"""The pages' samples that need skrl, Tianshou or TorchRL."""

import pytest
from doc_samples import for_each_page, python_samples, run_python

pytest.importorskip("tianshou", reason="scripts/test-stacks has it")


@for_each_page(lambda page: python_samples(page, "more-trainers"))
def test_the_samples_run(page, tmp_path):
    run_python(page, tmp_path, "more-trainers")
