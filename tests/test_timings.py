"""Where the time goes."""

import json
import subprocess
import sys

import pytest
from unpicklable_envs import Slow


def test_each_python_env_is_timed(make_vec):
    envs = make_vec(Slow, 2, workers=0, timings=True, env_kwargs=[{"seconds": 0.0}, {"seconds": 0.002}])
    envs.reset()
    for _ in range(25):
        envs.step([0, 0])
    envs.restore(envs.snapshot())
    timings = envs.timings()
    assert [(it["envs"], it["steps"]["count"], it["resets"]["count"]) for it in timings["parts"]] == [
        (range(env, env + 1), 24, 2) for env in range(2)
    ]
    slow = timings["parts"][1]["steps"]
    assert 0.002 <= slow["worst"] < slow["total"] and 24 * 0.002 <= slow["total"] < timings["waiting"]


@pytest.mark.parametrize("options", [{}, {"timeout": 60}, {"filters": ["normalize_observation"]}])
def test_each_native_chunk_is_timed(make_vec, options):
    envs = make_vec("Acrobot-v1", 2000, workers=2, timings=True, **options)
    envs.reset()
    for _ in range(3):
        envs.step(envs.action_space.sample())
    parts = envs.timings()["parts"]
    assert [env for part in parts for env in part["envs"]] == list(range(2000))
    assert {(it["steps"]["count"], it["resets"]["count"], it["steps"]["worst"] > 0) for it in parts} == {(3, 1, True)}


def test_timings_need_their_option(make_vec):
    with pytest.raises(RuntimeError, match="needs the option"):
        make_vec("CartPole-v1", 1).timings()


def test_the_command_names_a_straggler(tmp_path):
    (tmp_path / "uneven.py").write_text(
        "import gymnasium, time\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Uneven(CartPoleEnv):\n"
        "    def step(self, action):\n"
        "        time.sleep(0.05 * (self.np_random_seed == 2))\n"
        "        return super().step(action)\n"
        "gymnasium.register('Uneven-v0', Uneven)\n"
    )
    words = [sys.executable, "-m", "envyard", "bench", "uneven:Uneven-v0", "--envs=4", "--workers=2", "--seconds=0.4"]
    text, data = (subprocess.check_output([*words, *more], cwd=tmp_path, text=True) for more in ([], ["--json"]))
    assert "straggler, env 2" in text and "first-ready" in text
    assert json.loads(data)["timings"]["straggler"] == [2, 3]
