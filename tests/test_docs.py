"""The samples in the README and the pages run, and their links lead somewhere.

Those that need a trainer run from `sb3/` and `cluster/`.
"""

import re
import subprocess

from doc_samples import PAGES, blocks, commands, for_each_page, python_samples, run_commands, run_python
from support import ROOT


@for_each_page(lambda page: python_samples(page, None))
def test_the_python_samples_run(page, tmp_path):
    run_python(page, tmp_path)


@for_each_page(commands)
def test_the_commands_run(page, tmp_path):
    run_commands(page, tmp_path)


@for_each_page(lambda page: blocks(page, "rust"))
def test_the_rust_samples_are_doctests(page):
    sources = (source for source in (ROOT / "crates").glob("*/src/**/*.rs") if "include_str!" in source.read_text())
    pattern = r'doc = include_str!\("(.*?)"\)'
    included = {(it.parent / path).resolve() for it in sources for path in re.findall(pattern, it.read_text())}
    assert page.resolve() in included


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
