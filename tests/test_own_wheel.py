"""An outside crate's wheel, through every interface. scripts/test builds it from examples/thermostat."""

import copy
import json
import pickle
import re
import shutil
import subprocess
import sys
import types

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import ROOT, assert_same, assert_same_run, reference, run_script

thermostat = pytest.importorskip("thermostat", reason="scripts/test builds and installs it")
ROOM, HOUSE = "thermostat:Room-v0", "thermostat:House-v0"


def first_observations(seed, num_envs):
    """What the rooms start with, by NumPy's generator."""
    return np.float32([[np.random.default_rng(seed + env).uniform(10, 20), 0] for env in range(num_envs)])


def command(*words):
    return subprocess.run([sys.executable, "-m", "envyard", *words], capture_output=True, text=True)


def test_the_env_runs_natively_with_its_arguments(make_vec):
    envs = make_vec(ROOM, 3, target=15.0)
    assert isinstance(envs, envyard.VecEnv) and envs.backend == "native"
    assert_same(envs.reset(seed=7)[0], first_observations(7, 3))
    observations, rewards, *_ = envs.step([0, 1, 0])
    np.testing.assert_allclose(rewards, -abs(observations[:, 0] - 15), atol=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasium_and_workers_give_the_same_episodes(make_vec):
    pools = [make_vec(ROOM, 2), make_vec("Room-v0", 2), gym.make_vec(ROOM, 2), make_vec(ROOM, 2, backend="python")]
    assert [pool.backend for pool in pools] == ["native", "native", "native", "python"]
    assert_same_run(pools, reference(ROOM, 2), 60)
    check_env(envyard.make(ROOM), skip_render_check=True)


def test_many_agents():
    parallel_api_test = pytest.importorskip("pettingzoo.test").parallel_api_test
    house, houses = envyard.make_parallel(HOUSE), envyard.make_parallel_vec(HOUSE, 3)
    parallel_api_test(house, 30)
    assert_same(house.reset(seed=5)[0]["kitchen"], first_observations(5, 1)[0])
    assert_same(houses.reset(seed=5)[0][:, 0], first_observations(5, 3))


def test_errors_are_the_usual_ones(make_vec):
    with pytest.raises(TypeError, match="taget"):
        make_vec(ROOM, taget=1)
    with pytest.raises(envyard.UnknownEnvError, match=ROOM):
        make_vec("thermostat:Rom-v0", backend="native")
    with pytest.raises((TypeError, envyard.EnvError), match="target"):
        make_vec(ROOM, target=types.SimpleNamespace())


def test_it_passes_the_check_and_is_listed():
    assert envyard.check(ROOM)
    assert {ROOM, HOUSE, "CartPole-v1"} <= set(envyard.native_ids())


def test_a_pickle_continues_in_a_process_that_never_imported_the_wheel(make_vec, tmp_path):
    envs = make_vec("Room-v0", 2)
    envs.reset(seed=0)
    (tmp_path / "envs").write_bytes(pickle.dumps(envs))
    script = "import pickle; envs = pickle.load(open('envs', 'rb')); print(envs.backend, envs.step([1, 0])[1].tolist())"
    assert run_script(tmp_path, script)[0] == f"native {copy.deepcopy(envs).step([1, 0])[1].tolist()}\n"


def test_the_command_line(tmp_path):
    report = json.loads(command("run", ROOM, "--steps=24", "--envs=3", "--json").stdout)
    assert (report["backend"], report["episodes"], report["steps"]) == ("native", 3, 72)
    (tmp_path / "room.toml").write_text(f'env = "{ROOM}"')
    assert json.loads(command("run", "--config", tmp_path / "room.toml", "--json").stdout)["backend"] == "native"
    assert {ROOM, "CartPole-v1"} <= set(command("list").stdout.split())
    assert "The env passes." in command("check", ROOM).stdout


def test_two_wheels_and_ours_share_a_process(tmp_path):
    # A copy of the library is loaded anew, as any other wheel's would be.
    shutil.copytree(thermostat.__path__[0], tmp_path / "twin")
    run_script(
        tmp_path,
        """
        import envyard, pytest, twin
        ids = ["thermostat:Room-v0", "twin:Room-v0", "CartPole-v1"]
        pools = [envyard.make_vec(name, 2) for name in ids]
        assert [pool.backend for pool in pools] == ["native"] * 3
        assert len({type(pool._pool) for pool in pools}) == 3
        first, second, ours = [(pool.reset(seed=0), pool.step([0, 1]))[1][0] for pool in pools]
        assert (first == second).all() and ours.shape == (2, 4)
        with pytest.raises(envyard.SnapshotError, match="twin"):
            pools[0].restore(pools[1].snapshot())
        """,
    )


def test_a_wheel_for_another_version_is_refused(tmp_path):
    run_script(
        tmp_path,
        """
        import envyard, pytest
        envyard._native.__version__ = "9.9"
        with pytest.raises(ImportError, match="thermostat was built for envyard .*, and envyard 9.9 is installed"):
            envyard.make("thermostat:Room-v0")
        assert "CartPole-v1" in envyard.native_ids()
        """,
    )


def test_a_module_of_python_envs_is_not_imported_by_the_caller(tmp_path):
    (tmp_path / "plain.py").write_text("")
    run_script(tmp_path, "import envyard; envyard.make_vec('plain:CartPole-v1'); assert 'plain' not in sys.modules")


def test_the_manual_quotes_the_example():
    page = (ROOT / "docs/writing-an-env.md").read_text()
    files = [(ROOT / "examples/thermostat" / name).read_text() for name in ("src/lib.rs", "pyproject.toml")]
    quotes = re.findall(r"```\w+ quoted\n(.*?)```", page, re.DOTALL)
    assert [quote in file for quote, file in zip(quotes, files)] == [True, True]


def test_sb3():
    sb3 = pytest.importorskip("stable_baselines3")
    envs = envyard.sb3.make_vec(ROOM, 2, seed=3)
    assert_same(envs.reset(), first_observations(3, 2))
    model = sb3.PPO("MlpPolicy", envs, n_steps=32, n_epochs=1, device="cpu").learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [24, 24]
