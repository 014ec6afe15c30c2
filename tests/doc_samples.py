"""Finds the samples in the README and the pages, and runs them.

A page's Python blocks run in order as one script. Its shell lines that call `envyard` run as another. A block whose
first line is a comment with a file's name, as in `# pong.toml`, is saved under that name beforehand.
"""

import re
import shlex
import subprocess
import sys
import textwrap

import pytest
from support import ROOT, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# What a block mentions if it must run in the environment that has the trainers.
FRAMEWORKS = {
    "ray": r"\benvyard\.(ray|rllib)\b|\b(import|from) ray\b",
    "sb3": r"\benvyard\.sb3\b|stable_baselines3",
    "more-trainers": r"\b(skrl|tianshou|torchrl)\b",
    "flatland": r"\bfrom flatland\b",
}
COMMAND = r"^(?:\w+=\S+ )*(?:envyard|cargo run --release --) (?:.*\\\n)*.*"


def blocks(page, language=r"\w*"):
    found = re.findall(r"^ *```(\w*).*\n((?s:.*?))^ *```$", page.read_text(), re.MULTILINE)
    return [textwrap.dedent(block) for own, block in found if re.fullmatch(language, own)]


def python_samples(page, framework):
    def needs(block):
        return next((name for name, sign in FRAMEWORKS.items() if re.search(sign, block)), None)

    return [block for block in blocks(page, "python|py") if needs(block) == framework]


def commands(page):
    return re.findall(COMMAND, "\n".join(blocks(page, "sh|bash|shell")), re.MULTILINE)


def for_each_page(has_samples):
    """Runs a test for the pages that have such samples, of which there must be some."""
    pages = list(filter(has_samples, PAGES))
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def save_files(page, folder):
    for block in blocks(page):
        if named := re.match(r"# ([\w-]+\.\w+)\n", block):
            (folder / named[1]).write_text(block)


def run_python(page, folder, framework=None, env=None):
    save_files(page, folder)
    run_script(folder, "\n".join(python_samples(page, framework)), env, seconds=280)


def run_commands(page, folder):
    save_files(page, folder)
    # There may be no display for a window.
    lines = [line.replace("cargo run --release --", "envyard").replace(" --watch", "") for line in commands(page)]
    script = "\n".join([f'envyard() {{ {shlex.quote(sys.executable)} -m envyard "$@"; }}', *lines])
    done = subprocess.run(["bash", "-exo", "pipefail", "-c", script], cwd=folder, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
