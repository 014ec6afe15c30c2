"""Actions in the floats of 16 and 8 bits that mixed-precision networks give. `sb3/` has torch's."""

import envyard
import ml_dtypes
import numpy as np
import pytest
from support import assert_same

TORQUES = np.array([[0.5], [-1.5], [2.0]], np.float32)


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_they_play_as_their_float32_values(make_vec, dtype, backend):
    ours, twin = (make_vec("Pendulum-v1", 3, backend=backend, workers=0) for _ in range(2))
    lone = envyard.make("Pendulum-v1", backend=backend)
    ours.reset(seed=0), twin.reset(seed=0), lone.reset(seed=0)
    given = TORQUES.astype(dtype)
    for actions in (given, list(given), [[row[0]] for row in given], np.tile(given, 2)[:, :1]):
        expected = twin.step(TORQUES)
        assert_same(ours.step(actions), expected)
        assert_same(lone.step(actions[0])[0], expected[0][0])


def test_agents_take_them_too():
    ours, twin = (envyard.make_parallel("mpe2.simple_v3", continuous_actions=True) for _ in range(2))
    ours.reset(seed=0), twin.reset(seed=0)
    action = np.float32([0, 0.5, 0, 0.25, 1])
    assert_same(ours.step({"agent_0": action.astype(ml_dtypes.bfloat16)}), twin.step({"agent_0": action}))


@pytest.mark.parametrize(("env", "bad"), [("CartPole-v1", 0.5), ("Pendulum-v1", np.nan)])
def test_they_are_checked_as_any_action(make_vec, env, bad):
    envs = make_vec(env, 2)
    envs.reset()
    with pytest.raises(ValueError, match="env 1: the action"):
        envs.step(np.array([1, bad], ml_dtypes.bfloat16))
