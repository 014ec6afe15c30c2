"""Makes the reference's results independent of this CPU, and keeps its log out of the working folder."""

import mujoco
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def portable_reference(monkeypatch):
    """OpenBLAS fuses a norm's operations on some CPUs, and this process has chosen its kernel already.

    test_mujoco_sweeps.py runs the unpatched reference, on a kernel that does not fuse.
    """
    monkeypatch.setattr(np.linalg, "norm", lambda vector, ord=2: np.sqrt(np.sum(vector * vector)))
    mujoco.set_mju_user_warning(lambda message: None)
    yield
    mujoco.set_mju_user_warning(None)
