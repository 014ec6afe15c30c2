"""Flatland's `obs_builder` under RLlib."""

import numpy as np
import pytest
from flatland_user_code import Features

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
from envyard.rllib import configure
from ray.rllib.algorithms.ppo import PPOConfig

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.mark.parametrize("skip_to_choice", [False, True])
def test_each_env_of_a_runner_has_a_builder_of_its_own(skip_to_choice):
    config = PPOConfig().debugging(seed=0).env_runners(num_env_runners=0, num_envs_per_env_runner=2)
    options = {"n_agents": 2, "max_episode_steps": 30, "speed_ratios": {}, "skip_to_choice": skip_to_choice}
    configure(config, "Flatland-v0", obs_builder=Features(), **options)
    sampler = config.env_runner_cls(config=config)
    for episode in sampler.sample(num_episodes=3):
        for handle, train in episode.agent_episodes.items():
            assert all(seen.shape == (12,) and seen[-1] == handle for seen in train.get_observations())
            assert np.isfinite(train.get_extra_model_outputs("action_dist_inputs")).all()
    first, second = (env.unwrapped.obs_builder for env in sampler.env.envs)
    assert first.env is not second.env and "score_mean" in sampler.get_metrics()
