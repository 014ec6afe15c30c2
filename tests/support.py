"""Comparisons with the references, and ways to watch processes."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from envyard._gymnasium import AutoresetMode

ROOT = Path(__file__).parent.parent
MODES = list(AutoresetMode)
GYMNASIUM = tuple(int(part) for part in gym.__version__.split(".")[:2])
IS_0_29 = GYMNASIUM < (1, 0)
FINAL_OBS = "final_observation" if IS_0_29 else "final_obs"


def assert_same(ours, theirs, where="value"):
    """Equal in structure, key order, dtype, shape and every byte."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, tuple | list):
        assert (type(ours), len(ours)) == (type(theirs), len(theirs)), where
        for index, (a, b) in enumerate(zip(ours, theirs)):
            assert_same(a, b, f"{where}[{index}]")
    elif isinstance(theirs, np.ndarray | np.number | int | float):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        if theirs.dtype.hasobject:
            assert_same(ours.tolist(), theirs.tolist(), where) if theirs.ndim else np.testing.assert_equal(ours, theirs)
        else:
            assert ours.tobytes() == theirs.tobytes(), f"{where}: {ours} != {theirs}"
    else:
        assert ours == theirs, where


def info_of(infos, env):
    """One env's dict out of batched infos."""
    keys = [key for key in infos if f"_{key}" in infos and infos[f"_{key}"][env]]
    return {key: info_of(infos[key], env) if isinstance(infos[key], dict) else infos[key][env] for key in keys}


class KeepInfo(gym.Wrapper):
    """Hides each info from `SyncVectorEnv`, which truncates `prob`, by putting it in a list."""

    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return observation, {"kept": [info]}

    def step(self, action):
        *results, info = self.env.step(action)
        return *results, {"kept": [info]}


def sync(env, num_envs, mode=None, wrap=lambda env: env, **kwargs):
    """The installed Gymnasium's `SyncVectorEnv`, in its default mode unless one is given."""
    make = (lambda: wrap(env(**kwargs))) if callable(env) else lambda: wrap(gym.make(env, **kwargs))
    return gym.vector.SyncVectorEnv([make] * num_envs, **({"autoreset_mode": mode} if mode else {}))


def reference(env, num_envs, mode=None, **kwargs):
    """The same, with each lone env's info kept whole."""
    return sync(env, num_envs, mode, KeepInfo, **kwargs)


def since(*version):
    """Marks a test that compares with something that an older Gymnasium lacks."""
    return pytest.mark.skipif(GYMNASIUM < version, reason=f"Gymnasium has this since {version}")


def assert_same_infos(ours, theirs, envs):
    assert (FINAL_OBS in ours) == (FINAL_OBS in theirs)
    if FINAL_OBS in theirs:
        for key in (f"_{FINAL_OBS}", "_final_info"):
            assert_same(ours[key], theirs[key], key)
        assert ours[FINAL_OBS].dtype == theirs[FINAL_OBS].dtype
        for got, expected in zip(ours[FINAL_OBS], theirs[FINAL_OBS], strict=True):
            # Gymnasium passes on the env's own dict here, where we keep to the order of the space.
            got, expected = (dict(sorted(it.items())) if isinstance(it, dict) else it for it in (got, expected))
            assert_same(got, expected, "final_obs")
        if IS_0_29:
            np.testing.assert_equal(list(ours["final_info"]), [it and it["kept"][0] for it in theirs["final_info"]])
        else:
            assert_same_infos(ours["final_info"], theirs["final_info"], envs)
    for env in envs:
        got = {key: value for key, value in info_of(ours, env).items() if not key.startswith("final_")}
        np.testing.assert_equal(got, theirs["kept"][env][0] if theirs["_kept"][env] else {})


def assert_same_run(pools, theirs, steps, seed=0, options=None, policy=None):
    """Plays the pools beside the reference, and returns how many episodes ended."""
    watched = range(0, theirs.num_envs, max(1, theirs.num_envs // 4))

    def compare(call):
        expected = call(theirs)
        for pool in pools:
            got = call(pool)
            assert_same(got[:-1], expected[:-1])
            assert_same_infos(got[-1], expected[-1], watched)
        return expected

    for pool in pools:
        for name in ("single_observation_space", "single_action_space", "observation_space", "action_space"):
            assert getattr(pool, name) == getattr(theirs, name), name
    theirs.action_space.seed(seed)
    observations, _ = compare(lambda envs: envs.reset(seed=seed, options=options))
    endings = 0
    for _ in range(steps):
        actions = policy(observations) if policy else theirs.action_space.sample()
        observations, _, terminated, truncated, _ = compare(lambda envs, actions=actions: envs.step(actions))
        over = terminated | truncated
        endings += over.sum()
        if over.any() and getattr(theirs, "autoreset_mode", None) == AutoresetMode.DISABLED:
            observations, _ = compare(
                lambda envs, over=over: envs.reset(options={**(options or {}), "reset_mask": over})
            )
    return endings


def children(pid=None):
    """The ids of all live descendants of a process."""
    found = []
    for listing in Path(f"/proc/{pid or os.getpid()}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, listing.read_text().split())
    return found + [grandchild for child in found for grandchild in children(child)]


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def resources():
    """This process's children, descriptors, threads and mappings of shared memory."""
    shared = Path("/proc/self/maps").read_text().count("memfd:envyard")
    return len(children()), len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), shared


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@contextlib.contextmanager
def within(seconds):
    """Fails if the block takes longer: for the promises about hanging, never for speed."""
    started = time.monotonic()
    yield
    assert time.monotonic() - started < seconds


def start_script(folder, source, env=None, **popen):
    """Starts a user's script that can import the test envs."""
    script = folder / "script.py"
    script.write_text(f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n" + textwrap.dedent(source))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-u", script], cwd=folder, env={**os.environ, **(env or {})}, **pipes, **popen
    )


def run_script(folder, source, env=None, seconds=120):
    """Runs such a script, which must succeed, and returns what it printed on stdout and stderr."""
    process = start_script(folder, source, env)
    out, err = process.communicate(timeout=seconds)
    assert process.returncode == 0, err
    return out, err
