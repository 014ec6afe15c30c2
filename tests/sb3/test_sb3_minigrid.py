"""PPO learns the same on native MiniGrid as on minigrid's own envs."""

import pytest
from support import assert_same

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")

import envyard.sb3
import torch
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

torch.set_num_threads(1)


def test_ppo_on_door_key_ends_with_identical_weights():
    def train(envs):
        model = PPO("MlpPolicy", envs, n_steps=256, n_epochs=2, seed=3, device="cpu").learn(4096)
        envs.close()
        weights = {name: tensor.numpy() for name, tensor in model.policy.state_dict().items()}
        return weights, [episode["r"] for episode in model.ep_info_buffer]

    name = "MiniGrid-DoorKey-5x5-v0"
    ours = envyard.sb3.make_vec(name, 4, observation_wrappers=["ImgObsWrapper"])
    assert ours.backend == "native"
    (got, _), (expected, returns) = train(ours), train(make_vec_env(name, 4, wrapper_class=ImgObsWrapper))
    assert_same(got, expected)
    assert max(returns) > 0 and min(returns) == 0
