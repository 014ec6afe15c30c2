"""torch's tensors as actions."""

import numpy as np
import pytest
from support import assert_same

torch = pytest.importorskip("torch", reason="scripts/test runs these in .venvs/trainers")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_a_tensor_with_gradients_plays_as_its_values(make_vec, dtype):
    ours, twin = make_vec("Pendulum-v1", 3), make_vec("Pendulum-v1", 3)
    ours.reset(seed=0), twin.reset(seed=0)
    torques = [[0.5], [-1.5], [2.0]]
    given = torch.tensor(torques, dtype=dtype, requires_grad=True)
    for actions in (given, list(given), given.repeat(1, 2)[:, :1]):
        assert_same(ours.step(actions), twin.step(np.float32(torques)))
