"""The samples in the README and the pages run, and their links lead somewhere."""

import re
import subprocess

import pytest
from support import ROOT, run_script

NAMES = ("options", "snapshots", "first-ready", "pictures", "flatland", "atari")
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in NAMES)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_samples_run(page, tmp_path):
    samples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert samples
    for sample in samples:
        run_script(tmp_path, sample)


def test_links_lead_to_files():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page


def test_the_example_env_passes_its_check():
    done = subprocess.run([ROOT / "target/release/examples/own_env"], text=True, capture_output=True, check=True)
    assert "The env passes." in done.stdout
