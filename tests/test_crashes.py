"""A failure is reproduced from the file that its error saves."""

import pickle
import subprocess
import sys
import zlib

import envyard
import numpy as np
import pytest
from support import run_script
from unpicklable_envs import Doomed


def failure(envs):
    envs.reset()
    actions = np.random.default_rng(0).integers(3, size=(6000, envs.num_envs))
    with pytest.raises(envyard.EnvError, match=r"error\.save\(path\).*envyard replay") as raised:
        for action in actions:
            envs.step(action)
    return raised.value


def saved_failure(make_vec, path, fate, **options):
    error = failure(
        make_vec(Doomed, 16, env_kwargs=[{"fate": fate if env == 7 else None} for env in range(16)], **options)
    )
    assert error.env_index == 7
    error.save(path)
    return error


def command(*words, stdin=""):
    words = [sys.executable, "-m", "envyard", "replay", *map(str, words)]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=120, cwd="/")


def test_an_exception_is_raised_again_in_the_caller_and_under_the_debugger(make_vec, tmp_path):
    error = saved_failure(make_vec, tmp_path / "crash", "raise", workers=2)
    with pytest.raises(ZeroDivisionError, match="planted") as raised:
        envyard.replay(tmp_path / "crash")
    assert str(raised.value) in str(error)
    done = command(tmp_path / "crash", "--pdb", stdin="p ('left', self.left, self.steps)\nq\n")
    assert (done.returncode, str(raised.value) in done.stderr, "('left', 0, 99)" in done.stdout) == (1, True, True)


def test_a_segfault_comes_again_with_the_line_that_caused_it(make_vec, tmp_path):
    saved_failure(make_vec, tmp_path / "crash", "segfault", workers=1)
    done = command(tmp_path / "crash")
    # If pygame has been imported, its handler turns the signal into another.
    assert (done.returncode, "signal" in done.stdout) == (1, True)
    assert "segmentation fault" in done.stderr.lower() and "unpicklable_envs.py" in done.stderr


def test_a_hang_is_interrupted_where_the_env_is_stuck(make_vec, tmp_path):
    saved_failure(make_vec, tmp_path / "crash", "hang", workers=1, timeout=1)
    with pytest.raises(envyard.EnvTimeoutError) as raised:
        envyard.replay(tmp_path / "crash")
    assert any("time.sleep(1000)" in str(entry.statement) for entry in raised.traceback)
    done = command(tmp_path / "crash")
    assert done.returncode == 1 and "time.sleep(1000)" in done.stderr


def test_a_failure_that_does_not_come_again_is_said_to(make_vec, tmp_path):
    (tmp_path / "cause").touch()
    error = failure(make_vec(Doomed, 1, workers=0, fate="raise", at=9, only_if=str(tmp_path / "cause")))
    pickle.loads(pickle.dumps(error)).save(tmp_path / "crash")
    (tmp_path / "cause").unlink()
    with pytest.raises(RuntimeError, match=r"did not come again: step 9 of episode 1.*planted"):
        envyard.replay(tmp_path / "crash")
    done = command(tmp_path / "crash")
    assert done.returncode == 0 and "did not come again" in done.stdout


def test_a_failure_after_a_restore_or_in_a_call_is_reproduced(make_vec, tmp_path):
    envs = make_vec("CartPole-v1", 2, backend="python", workers=0)
    envs.reset()
    envs.restore(envs.snapshot())
    envs.step([0, 1])
    with pytest.raises(envyard.EnvError) as error:
        envs.apply(lambda env: {}[float(env.unwrapped.state[0])], [1])
    error.value.save(tmp_path / "crash")
    with pytest.raises(KeyError) as raised:
        envyard.replay(tmp_path / "crash")
    assert raised.value.args == (envs.get_attr("state")[1][0],)


def test_the_file_holds_what_the_env_got_from_the_script(tmp_path):
    source = """
        import envyard, gymnasium as gym, numpy as np, unpicklable_envs

        class Mine(unpicklable_envs.Walk):
            def __init__(self, table):
                super().__init__()
                self.table = table

            def step(self, action):
                raise LookupError(f"sum {self.table.sum()}")

        gym.register("Mine-v0", Mine)
        envs = envyard.make_vec("Mine-v0", 1, table=np.ones(2**18))
        envs.reset()
        try:
            envs.step([0])
        except envyard.EnvError as error:
            error.save("crash")
    """
    run_script(tmp_path, source)
    assert "LookupError: sum 262144.0" in command(tmp_path / "crash").stderr


def test_a_file_that_is_cut_or_damaged_is_refused(make_vec, tmp_path):
    failure(make_vec(Doomed, 1, workers=0, fate="raise", at=9)).save(tmp_path / "crash")
    good = (tmp_path / "crash").read_bytes()
    newer = good[:14] + b"\x02" + good[15:-4]
    for data, words in [
        (b"", "not one that"),
        (good[:16], "cut short"),
        (good[:-1], "cut short or damaged"),
        (good[:99] + bytes([good[99] ^ 1]) + good[100:], "cut short or damaged"),
        (newer + zlib.crc32(newer).to_bytes(4, "little"), "format version 2"),
    ]:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(envyard.SnapshotError, match=words):
            envyard.replay(tmp_path / "bad")
    done = command(tmp_path / "bad")
    assert done.returncode == 1 and "format version 2" in done.stderr


def test_an_error_with_no_record_says_so(tmp_path):
    with pytest.raises(envyard.EnvError) as raised:
        envyard.make_vec(lambda: 1 / 0, 1, workers=0)
    with pytest.raises(ValueError, match="no record"):
        raised.value.save(tmp_path / "crash")
    assert "error.save" not in str(raised.value) and not (tmp_path / "crash").exists()
