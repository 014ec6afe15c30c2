"""The conformance check passes sound envs and catches broken ones."""

import envyard
import pytest
from toy_envs import Broken, Faulty


@pytest.mark.parametrize("env", [Broken, "CartPole-v1", "LunarLander-v3", "MiniGrid-Empty-5x5-v0"])
def test_a_sound_python_env_passes(env):
    report = envyard.check(env, backend="python")
    assert report.passed, report
    assert len(report.findings) == 7


@pytest.mark.parametrize(
    ("fault", "check", "advice"),
    [
        ("out of bounds", "spaces", "Widen the space"),
        ("nan", "spaces", "NaN"),
        ("float64", "dtypes", "dtype=np.float32"),
        ("shape", "runs", "expected shape (1,)"),
        ("ignores the seed", "determinism", "super().reset(seed=seed)"),
        ("remembers", "determinism", "survives `reset`"),
        ("reuses", "buffers", "Return a new one"),
        ("stays ended", "endings", "Clear the ending"),
        ("global state", "snapshots", "none in globals"),
        ("global state", "determinism", "as many `workers` as envs"),
        ("global generator", "determinism", "not from `np.random`"),
    ],
)
def test_a_broken_env_is_caught_and_told_how_to_mend(fault, check, advice):
    report = envyard.check(Broken, fault=fault)
    finding = next(finding for finding in report.findings if finding.check == check)
    assert not report and finding.verdict == "fail"
    assert advice in finding.message and advice in str(report)


@pytest.mark.parametrize(("misdeed", "words"), [("raise", "the toy broke"), ("segfault", "SIGSEGV"), ("hang", "hangs")])
def test_an_env_that_fails_outright_is_reported(misdeed, words):
    report = envyard.check(Faulty, call="step", misdeed=misdeed, timeout=1)
    assert not report.passed and words in str(report)
