"""RLlib on turn-based games."""

import numpy as np
import pytest

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
from envyard.rllib import configure
from ray.rllib.algorithms.ppo import PPOConfig

pytestmark = pytest.mark.usefixtures("cluster")


def test_rllib_trains_on_turns_and_sees_every_result():
    config = PPOConfig().env_runners(num_env_runners=0).debugging(seed=0)
    config.training(train_batch_size_per_learner=100, minibatch_size=50, num_epochs=1)
    algorithm = configure(config, "classic/connect_four-v3").build_algo()
    results = algorithm.train()
    assert np.isfinite(results["learners"]["shared"]["total_loss"])
    for episode in algorithm.env_runner.sample(num_episodes=12):
        first, second = (episode.agent_episodes[f"player_{index}"] for index in range(2))
        assert first.is_done and second.is_done
        assert len(first) + len(second) == episode.env_t and len(first) - len(second) in (0, 1)
        # The last mover has won, or has played into a full column.
        last, other = (first, second) if len(first) > len(second) else (second, first)
        assert (last.get_return(), other.get_return()) in [(1, -1), (-1, 0)]
    algorithm.stop()
