"""Long runs equal the reference's under random, saturated and zero actions, with SIMD and without."""

import os
import subprocess
import sys

import mujoco_runs
import pytest


def run(folder, side, name, steps, **variables):
    command = [sys.executable, mujoco_runs.__file__, side, name, str(steps)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True).split()


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        *((name, 1000) for name in ("Reacher-v5", "Walker2d-v5", "Ant-v4", "Humanoid-v5")),
        *(pytest.param(name, 200_000, marks=pytest.mark.full) for name in mujoco_runs.IDS),
    ],
)
def test_no_byte_differs(tmp_path, name, steps):
    expected = run(tmp_path, "reference", name, steps, OPENBLAS_CORETYPE="Haswell")
    assert len(set(expected)) > steps // mujoco_runs.NUM_ENVS
    for simd in ("on", "off"):
        found = run(tmp_path, "native", name, steps, ENVYARD_SIMD=simd)
        differing = [call for call, digests in enumerate(zip(found, expected)) if digests[0] != digests[1]]
        assert (differing[:1], len(found)) == ([], len(expected)), f"with SIMD {simd}"
