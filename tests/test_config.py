"""Configuration files, from Python and from the command line."""

import json
import pickle
import subprocess
import sys

import envyard
import pytest
from support import assert_same

CLEAN = """\
env = "Pendulum-v1"
num_envs = 3
autoreset_mode = "SameStep"
max_episode_steps = 5
filters = ["clip_action", { name = "frame_stack", stack_size = 2 }]

[env_kwargs]
g = 2.5
"""
OPTIONS = {
    "autoreset_mode": "SameStep",
    "max_episode_steps": 5,
    "filters": ["clip_action", {"name": "frame_stack", "stack_size": 2}],
}
AS_TABLES = """\
# Comments, other quotes, and a table for each filter.
 env='Pendulum-v1'   # é
num_envs\t=\t3
"autoreset_mode" = 'SameStep'
max_episode_steps = +5
env_kwargs.g = 25e-1
[[filters]]
name = "clip_action"
[[filters]]
stack_size = 2
name = "frame_stack"\
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "run.toml").write_bytes(text.encode(encoding))
        return tmp_path / "run.toml"

    return save


def episode(envs):
    envs.reset(seed=0)
    return [envs.step([[9.0]] * envs.num_envs)[:4] for _ in range(7)]


@pytest.mark.parametrize("text", [CLEAN, AS_TABLES, "\ufeff" + CLEAN.replace("\n", "\r\n")])
def test_a_file_equals_the_same_options(text, saved, make_vec):
    assert_same(episode(make_vec(config=saved(text))), episode(make_vec("Pendulum-v1", 3, g=2.5, **OPTIONS)))


@pytest.mark.parametrize("given", [{"g": 7}, {"env_kwargs": {"g": 7}}, {"env_kwargs": [{"g": 7}] * 2}])
def test_arguments_override_the_file(given, saved, make_vec):
    expected = episode(make_vec("Pendulum-v1", 2, g=7, **OPTIONS))
    assert_same(episode(make_vec(num_envs=2, config=str(saved(CLEAN)), **given)), expected)


def test_one_env_takes_the_same_file_and_needs_it_only_once(saved):
    env = envyard.make(config=(path := saved(CLEAN)))
    path.unlink()
    assert pickle.loads(pickle.dumps(env)).reset()[0].shape == env.spec.make().reset()[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN.replace("num_envs", "num_evns"), "utf-8", "run.toml.*`num_evns`; did you mean `num_envs`"),
        (CLEAN.replace("[env_kwargs]\n", ""), "utf-8", "`g`.*under `env_kwargs`"),
        (CLEAN.replace("g =", "gg ="), "utf-8", "`gg`; did you mean `g`"),
        (CLEAN.replace("= 3", '= "3"'), "utf-8", "`num_envs`: expected an integer"),
        (CLEAN.replace("2.5", "2,5"), "utf-8", "line 8"),
        (CLEAN.replace('"Pendulum-v1"', "\u201cPendulum-v1\u201d"), "utf-8", "line 1"),
        (CLEAN + "g = 3\n", "utf-8", "duplicate key"),
        (CLEAN, "utf-16", "run.toml.*UTF-8"),
        ("x = " + "[" * 10_000, "utf-8", "recurs"),
        ("", "utf-8", "no env is named"),
    ],
    ids=range(10),
)
def test_a_wrong_file_gets_the_cause(text, encoding, cause, saved):
    with pytest.raises((TypeError, ValueError), match=cause):
        envyard.make_vec(config=saved(text, encoding))


def test_a_missing_or_endless_file_is_named():
    for path, cause in [("nowhere.toml", "nowhere.toml.*No such file"), ("/dev/zero", "at most 16 MiB")]:
        with pytest.raises(ValueError, match=cause):
            envyard.make(config=path)


def test_the_command_line_reads_the_file_and_takes_filters(saved):
    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "envyard", "run", "--seed=0", "--json", *words], capture_output=True, check=True
        )
        return {key: json.loads(done.stdout)[key] for key in ("env", "envs", "mean_return", "mean_length")}

    settings = ["--set=g=2.5", "--set=max_episode_steps=5", "--set=autoreset_mode=SameStep"]
    filed = run("--config", saved(CLEAN))
    assert filed == run("Pendulum-v1", "--envs=3", *settings, '--set=filters=["clip_action"]')
    assert filed != run("Pendulum-v1", "--envs=3", *settings)
    assert run("--config", saved(CLEAN), "--envs=2")["envs"] == 2
