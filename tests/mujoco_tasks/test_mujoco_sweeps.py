"""Long runs equal the reference's under random, saturated and zero actions and while pushing, with SIMD and without."""

import os
import subprocess
import sys

import mujoco_runs
import pytest


def run(folder, side, name, steps, policy, **variables):
    command = [sys.executable, mujoco_runs.__file__, side, name, str(steps), policy]
    return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True).split()


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "steps", "policy"),
    [
        *((name, 1000, "mixed") for name in ("Reacher-v5", "Walker2d-v5", "Ant-v4", "Humanoid-v5")),
        ("Pusher-v5", 2000, "pushing"),
        *(pytest.param(name, 200_000, "mixed", marks=pytest.mark.full) for name in mujoco_runs.IDS),
        pytest.param("Pusher-v5", 200_000, "pushing", marks=pytest.mark.full),
    ],
)
def test_no_byte_differs(tmp_path, name, steps, policy):
    expected = run(tmp_path, "reference", name, steps, policy, OPENBLAS_CORETYPE="Haswell")
    assert len(set(expected)) > steps // mujoco_runs.NUM_ENVS
    for simd in ("on", "off"):
        found = run(tmp_path, "native", name, steps, policy, ENVYARD_SIMD=simd)
        differing = [call for call, digests in enumerate(zip(found, expected)) if digests[0] != digests[1]]
        assert (differing[:1], len(found)) == ([], len(expected)), f"with SIMD {simd}"
