"""Learners that call into their envs end with the weights that they get on `DummyVecEnv`."""

import pytest
from support import assert_same

pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")

import envyard.sb3
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.envs import InvalidActionEnvDiscrete
from stable_baselines3 import DQN, SAC, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv

torch.set_num_threads(1)

HER = {"policy": "MultiInputPolicy", "replay_buffer_class": HerReplayBuffer, "buffer_size": 500, "batch_size": 16}
HER |= {"learning_starts": 40, "replay_buffer_kwargs": {"copy_info_dict": True}}


class Maze(InvalidActionEnvDiscrete):
    """Draws from its own generator, and not from those that it would share with the learner."""

    def _choose_next_state(self):
        self.state = self.np_random.integers(self.action_space.n)
        others = [action for action in self.possible_actions if action != self.state]
        self.invalid_actions = self.np_random.choice(others, self.n_invalid_actions, replace=False).tolist()


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("algorithm", "env", "env_kwargs", "settings"),
    [
        (
            MaskablePPO,
            Maze,
            {"dim": 6, "n_invalid_actions": 3, "ep_length": 9},
            {"policy": "MlpPolicy", "n_steps": 32, "n_epochs": 1},
        ),
        (DQN, BitFlippingEnv, {"n_bits": 4}, HER),
        (SAC, BitFlippingEnv, {"n_bits": 4, "continuous": True}, HER | {"train_freq": 4}),
    ],
)
def test_training_ends_with_identical_weights(algorithm, env, env_kwargs, settings, workers):
    def weights(make, **options):
        envs = make(env, 2, seed=1, env_kwargs=env_kwargs, **options)
        model = algorithm(env=envs, seed=3, device="cpu", policy_kwargs={"net_arch": [16]}, **settings).learn(192)
        envs.close()
        return {name: tensor.numpy() for name, tensor in model.policy.state_dict().items()}

    assert_same(weights(envyard.sb3.make_vec, workers=workers), weights(make_vec_env))
