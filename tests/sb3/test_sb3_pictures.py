"""Native pictures through Stable-Baselines3's own `render`."""

import envyard
import numpy as np
import pytest

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")
import envyard.sb3


def test_the_pictures_are_each_envs_own_and_sb3_tiles_them():
    envs = envyard.sb3.make_vec("Pendulum-v1", 4, seed=5, render_mode="rgb_array", backend="native")
    alone = envyard.make("Pendulum-v1", render_mode="rgb_array", backend="native")
    envs.reset(), alone.reset(seed=5 + 3)
    np.testing.assert_array_equal(envs.render()[400:, 600:], alone.render())
    assert envs.metadata["render_fps"] == 30
