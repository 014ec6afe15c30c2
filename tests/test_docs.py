"""The samples in the README and the pages run, and their links lead somewhere.

Those that need a trainer run from `sb3/` and `cluster/`, and those in Rust from `crates/docs`.
"""

import re
import subprocess

from doc_samples import PAGES, commands, for_each_page, python_samples, run_commands, run_python
from support import ROOT


@for_each_page(lambda page: python_samples(page, None))
def test_the_python_samples_run(page, tmp_path):
    run_python(page, tmp_path)


@for_each_page(commands)
def test_the_commands_run(page, tmp_path):
    run_commands(page, tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    for page in {*ROOT.glob("*.md"), *PAGES}:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path, anchor)


def test_the_example_env_passes_its_check():
    done = subprocess.run([ROOT / "target/release/examples/own_env"], text=True, capture_output=True, check=True)
    assert "The env passes." in done.stdout
