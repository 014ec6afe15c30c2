"""`make_vec` takes the arguments of SB3's `make_vec_env`, with their meaning."""

import inspect

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same
from toy_envs import Counter, Faulty

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")

import envyard.sb3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv


def play(envs, steps=40):
    """All that a trainer sees, but for the clock. The actions come from the env's own space."""
    seen = [envs.reset()]
    for _ in range(steps):
        *results, infos = envs.step(np.array([envs.action_space.sample() for _ in range(envs.num_envs)]))
        for info in infos:
            info.get("episode", {}).pop("t", None)
        seen += [results, infos]
    envs.close()
    return seen


def monitor_files(folder):
    """Each file's env, columns and rows, without the times."""
    files = {path.name: path.read_text().splitlines() for path in folder.iterdir()}
    return {
        name: [lines[0].split('"env_id"')[1], *([*line.split(",")[:2], *line.split(",")[3:]] for line in lines[1:])]
        for name, lines in files.items()
    }


def test_the_signature_is_that_of_make_vec_env():
    ours, theirs = (list(inspect.signature(each).parameters) for each in (envyard.sb3.make_vec, make_vec_env))
    assert ours[2 : len(theirs)] == theirs[2:] and set(theirs[:2]) <= set(ours)


@pytest.mark.parametrize(
    ("arguments", "backend"),
    [
        ({"start_index": 5}, "native"),
        ({"env_kwargs": {"max_episode_steps": 3, "is_slippery": False, "disable_env_checker": True}}, "native"),
        ({"monitor_kwargs": {"info_keywords": ("prob",), "allow_early_resets": True}}, "native"),
        ({"vec_env_cls": DummyVecEnv}, "native"),
        ({"vec_env_cls": DummyVecEnv, "monitor_kwargs": {"allow_early_resets": False}}, "python"),
        (
            {
                "wrapper_class": gym.wrappers.TransformReward,
                "wrapper_kwargs": {"func": lambda reward: reward - 1},
                "env_kwargs": {"max_episode_steps": 3},
                "start_index": 2,
            },
            "python",
        ),
    ],
)
def test_results_and_monitor_files_equal_those_of_make_vec_env(tmp_path, arguments, backend):
    ours, theirs = (
        make(env_id="FrozenLake-v1", n_envs=2, seed=3, monitor_dir=str(tmp_path / name), **arguments)
        for name, make in [("ours", envyard.sb3.make_vec), ("theirs", make_vec_env)]
    )
    assert ours.backend == backend
    np.testing.assert_equal(play(ours), play(theirs))
    assert monitor_files(tmp_path / "ours") == monitor_files(tmp_path / "theirs")
    assert len(load_results(tmp_path / "ours")) > 4


def test_without_a_seed_numpys_global_generator_decides():
    def first(make):
        np.random.seed(1)
        return make("CartPole-v1", 2).reset()

    assert_same(first(envyard.sb3.make_vec), first(make_vec_env))


def test_the_seed_reaches_an_env_that_samples_its_own_action_space():
    class Opponent(Counter):
        def moves(self):
            return [self.action_space.sample() for _ in range(20)]

    ours, theirs = envyard.sb3.make_vec(Opponent, 2, 4, 1, workers=1), make_vec_env(Opponent, 2, 4, 1)
    assert ours.env_method("moves") == theirs.env_method("moves")
    ours.close()


def test_a_monitor_file_may_be_continued(tmp_path):
    for _ in range(2):
        monitor = {"monitor_dir": tmp_path, "monitor_kwargs": {"override_existing": False}}
        play(envyard.sb3.make_vec(Counter, workers=0, **monitor), 6)
    assert load_results(tmp_path)["l"].tolist() == [3] * 4


def test_a_rebuilt_env_keeps_the_rows_of_its_monitor(tmp_path):
    monitor = {"monitor_dir": tmp_path, "wrapper_class": gym.Wrapper}
    envs = envyard.sb3.make_vec(Faulty, **monitor, episode_length=2, restarts=1, workers=0)
    envs.reset(), envs.step([0]), envs.step([0])
    envs.set_attr("call", "step")
    assert [envs.step([0])[3][0].get("restarted") for _ in range(2)] == [None, True]
    assert load_results(tmp_path)["l"].tolist() == [2]


def test_it_serves_as_the_vec_env_cls_and_maps_sb3s_classes_to_pools():
    expected = play(make_vec_env("CartPole-v1", 2, seed=1))
    ours = make_vec_env("CartPole-v1", 2, seed=1, vec_env_cls=envyard.sb3.make_vec, vec_env_kwargs={"workers": 1})
    np.testing.assert_equal(play(ours), expected)
    ours = envyard.sb3.make_vec(
        "CartPole-v1", 2, 1, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "spawn"}
    )
    assert ours.backend == "native"
    np.testing.assert_equal(play(ours), expected)


def test_any_other_vec_env_cls_runs_the_envs_itself():
    class Labelled(DummyVecEnv):
        def __init__(self, factories, label):
            super().__init__(factories)
            self.label = label

    envs = envyard.sb3.make_vec("CartPole-v1", 2, vec_env_cls=Labelled, vec_env_kwargs={"label": "mine"})
    assert (type(envs), envs.label, envs.num_envs) == (Labelled, "mine", 2)
    with pytest.raises(TypeError, match="timeout"):
        envyard.sb3.make_vec("CartPole-v1", vec_env_cls=Labelled, timeout=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_envs": 2, "n_envs": 3}, "two names"),
        ({"wrapper_kwargs": {"a": 1}}, "wrapper_class"),
        ({"wrapper_class": gym.Wrapper, "backend": "native"}, "filters"),
        ({"monitor_dir": "unused", "episode_statistics": False}, "episode_statistics"),
    ],
)
def test_what_could_not_take_effect_is_refused(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        envyard.sb3.make_vec("CartPole-v1", **arguments)
