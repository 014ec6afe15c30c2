"""`ENVYARD_SIMD=off` changes no byte of Flatland or Atari. test_classic.py has the classic envs."""

import pytest
from support import run_script


@pytest.mark.parametrize(
    "envs",
    [
        'make_parallel_vec("Flatland-v0", 2, malfunction_interval=30)',
        'make_vec("ALE/Breakout-v5", 2)',
        'make_vec("ALE/Seaquest-v5", 2, preprocess="train")',
    ],
)
def test_results_are_the_same_without_simd(tmp_path, envs):
    source = f"""
        import envyard, zlib
        envs = envyard.{envs}
        envs.reset(seed=0), envs.action_space.seed(0)
        for _ in range(300):
            print(zlib.crc32(envs.step(envs.action_space.sample())[0]))
    """
    wide, narrow = (run_script(tmp_path, source, {"ENVYARD_SIMD": setting})[0].split() for setting in ("on", "off"))
    assert wide == narrow and len(set(wide)) > 50
