"""The Stable-Baselines3 adapter equals SB3's own vector envs, down to the trained weights."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from support import ROOT, assert_same
from toy_envs import Counter, Scripted

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")

import ale_py
import envyard.sb3
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize, VecTransposeImage, VecVideoRecorder

gym.register_envs(ale_py)
torch.set_num_threads(1)


def dict_observations():
    return Scripted(gym.spaces.Dict(a=gym.spaces.Box(0, 1, (2,)), b=gym.spaces.Discrete(3)), echo=True)


@pytest.mark.parametrize(
    "env", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1", "Pendulum-v1", "LunarLander-v3", dict_observations]
)
def test_steps_equal_those_of_dummy_vec_env(env):
    def comparable(infos):
        rounded = [
            {**info, "episode": (round(info["episode"]["r"], 3), info["episode"]["l"])} if "episode" in info else info
            for info in infos
        ]
        return [dict(sorted(info.items())) for info in rounded]

    ours, theirs = envyard.sb3.make_vec(env, 3, seed=4), make_vec_env(env, 3, seed=4)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert_same(ours.reset(), theirs.reset())
    endings = 0
    for _ in range(250):
        actions = np.array([theirs.action_space.sample() for _ in range(3)])
        got, expected = ours.step(actions), theirs.step(actions)
        assert_same(got[:3], expected[:3])
        np.testing.assert_equal(comparable(got[3]), comparable(expected[3]))
        assert ours.reset_infos == theirs.reset_infos
        endings += expected[2].sum()
    assert endings >= 3
    ours.close()


def weights(algorithm, envs, steps, **settings):
    model = algorithm(env=envs, seed=3, device="cpu", **{"policy": "MlpPolicy", **settings}).learn(steps)
    envs.close()
    return {name: tensor.numpy() for name, tensor in model.policy.state_dict().items()}


@pytest.mark.parametrize(
    ("algorithm", "env", "backend"),
    [
        (PPO, "CartPole-v1", "native"),
        (PPO, "LunarLander-v3", "native"),
        (PPO, "LunarLander-v3", "python"),
        (PPO, "BipedalWalker-v3", "native"),
        (PPO, "Ant-v5", "native"),
        (SAC, "Pendulum-v1", "native"),
        (SAC, "Hopper-v5", "native"),
        (SAC, "LunarLanderContinuous-v3", "native"),
        (SAC, "LunarLanderContinuous-v3", "python"),
    ],
)
def test_training_ends_with_identical_weights(algorithm, env, backend):
    small = (
        {"n_steps": 128, "n_epochs": 2}
        if algorithm is PPO
        else {"batch_size": 32, "train_freq": 2, "policy_kwargs": {"net_arch": [32]}}
    )
    ours = envyard.sb3.make_vec(env, 4, backend="auto" if backend == "native" else backend)
    assert ours.backend == backend
    assert_same(*(weights(algorithm, VecNormalize(envs), 1024, **small) for envs in (ours, make_vec_env(env, 4))))


class ChannelsFirst(VecTransposeImage):
    """Contiguous too, since torch's convolutions round differently by memory layout."""

    def transpose_observations(self, observations):
        return np.ascontiguousarray(super().transpose_observations(observations))


def test_training_on_pong_ends_with_identical_weights():
    ours = envyard.sb3.make_vec("PongNoFrameskip-v4", 2, preprocess="train")
    theirs = ChannelsFirst(VecFrameStack(make_atari_env("PongNoFrameskip-v4", 2), 4))
    assert ours.backend == "native"
    assert_same(*(weights(PPO, envs, 256, policy="CnnPolicy", n_steps=64, n_epochs=1) for envs in (ours, theirs)))


def test_evaluation_and_callbacks_see_whole_episodes(recwarn):
    model = PPO("MlpPolicy", envyard.sb3.make_vec("CartPole-v1", 2), n_steps=32, seed=0, device="cpu")
    callback = EvalCallback(envyard.sb3.make_vec("CartPole-v1", 2, max_episode_steps=5), eval_freq=16, verbose=0)
    model.learn(128, callback=callback)
    assert callback.last_mean_reward == 5 and len(model.ep_info_buffer) > 0
    ours, theirs = envyard.sb3.make_vec("CartPole-v1", 3, seed=1), make_vec_env("CartPole-v1", 3, seed=1)
    assert evaluate_policy(model, ours, 7, return_episode_rewards=True) == evaluate_policy(
        model, theirs, 7, return_episode_rewards=True
    )
    assert not [warning for warning in recwarn if "Monitor" in str(warning.message)]


@pytest.mark.parametrize(("env", "options"), [("CartPole-v1", {}), ("PongNoFrameskip-v4", {"preprocess": "eval"})])
def test_videos_are_recorded(tmp_path, env, options):
    envs = envyard.sb3.make_vec(env, 2, render_mode="rgb_array", **options)
    recorder = VecVideoRecorder(envs, str(tmp_path), lambda step: step == 0, video_length=5)
    recorder.reset()
    for _ in range(7):
        recorder.step(np.zeros(2, int))
    recorder.close()
    assert [film.stat().st_size > 1000 for film in tmp_path.glob("*.mp4")] == [True]


def test_attributes_methods_and_wrappers_take_indices():
    envs = envyard.sb3.make_vec(lambda: gym.wrappers.ClipReward(Counter(), 0, 1), 3)
    envs.set_attr("episode_length", 9, indices=[0, -1])
    assert (envs.get_attr("episode_length"), envs.get_attr("episode_length", 1)) == ([9, 3, 9], [3])
    assert (envs.env_method("add", 1, b=2, indices=[2]), envs.get_attr("add", 0)[0](5)) == ([3], 5)
    assert (envs.has_attr("add"), envs.has_attr("nonesuch")) == (True, False)
    wrappers = (Monitor, gym.wrappers.ClipReward, gym.wrappers.ClipAction)
    assert [envs.env_is_wrapped(wrapper, 0) for wrapper in wrappers] == [[True], [True], [False]]
    envs.close()


@pytest.mark.parametrize("options", [{"low": 0.1, "high": 0.2}, [{"low": -0.2}, {}, {"high": 0.2}]])
def test_seeds_and_options_serve_the_next_reset_alone(options):
    ours, theirs = envyard.sb3.make_vec("CartPole-v1", 3), make_vec_env("CartPole-v1", 3)
    for envs in (ours, theirs):
        envs.seed(8), envs.set_options(options)
    assert_same([ours.reset(), ours.reset()], [theirs.reset(), theirs.reset()])


def test_a_resumed_run_ends_with_the_same_weights():
    assert "after 1024 steps the weights are equal" in run_example("sb3_resume.py", "--steps=512")


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, check=True).stdout


@pytest.mark.full
def test_ppo_solves_cart_pole():
    assert float(run_example("sb3_ppo.py").split()[-1]) >= 475


@pytest.mark.parametrize("flags", [[], ["--without-envyard"]])
def test_the_atari_example_trains(flags):
    assert "128 steps" in run_example("atari_ppo.py", "--steps=128", "--envs=2", "--rollout=32", *flags)


def test_a_configuration_file_and_filters_reach_the_adapter(tmp_path):
    (tmp_path / "run.toml").write_text(
        'env = "CartPole-v1"\nnum_envs = 2\nfilters = [{name = "frame_stack", padding_type = "zero"}, "flatten"]'
    )
    ours = envyard.sb3.make_vec(config=tmp_path / "run.toml", seed=4)
    theirs = VecFrameStack(make_vec_env("CartPole-v1", 2, seed=4), 4)
    assert_same(ours.reset(), theirs.reset())
    for _ in range(15):
        got, expected = ours.step(np.ones(2, int)), theirs.step(np.ones(2, int))
        assert_same(got[:3], expected[:3])
        assert_same(*([info.get("terminal_observation") for info in infos] for infos in (got[3], expected[3])))
