"""Whole scripts print the same on Gymnasium's vector envs as on ours, with any number of workers."""

import importlib.util
import os
import subprocess
import sys

import pytest
from support import ROOT

for package in ("ale_py", "pettingzoo", "pybullet"):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"the scripts need {package}", allow_module_level=True)


def run(script, pool):
    command = [sys.executable, "-u", ROOT / f"tests/scripts/{script}_script.py"]
    return subprocess.run(command, env={**os.environ, "POOL": str(pool)}, capture_output=True, text=True, timeout=120)


def printed(script, pool):
    done = run(script, pool)
    assert done.returncode == 0 and done.stdout, done.stderr
    assert "leaked" not in done.stderr and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("script", ["settings", "registries", "logging", "shared", "children"])
def test_a_script_prints_what_it_does_on_sync_vector_env(script):
    expected = printed(script, "SyncVectorEnv")
    for workers in (0, 1, 3):
        assert printed(script, workers) == expected, f"with {workers} workers"


def test_global_generators_give_the_same_for_any_number_of_workers():
    assert printed("generators", 0) == printed("generators", 1) == printed("generators", 3)


def test_envs_on_pybullets_default_client_equal_async_vector_env_or_are_refused():
    # Gymnasium builds one env more, to read its spaces.
    expected = printed("bullet", "AsyncVectorEnv").replace("a factory runs\n", "", 1)
    assert printed("bullet", 1) == printed("bullet", 3) == expected
    assert "workers=1" in run("bullet", 0).stderr.splitlines()[-1]
