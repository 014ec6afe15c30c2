"""The example wheel's envs in Ray's processes, which have not imported it."""

import envyard
import pytest
from support import assert_same_run, reference

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
pytest.importorskip("thermostat", reason="scripts/test builds and installs it")
from ray.rllib.algorithms.ppo import PPOConfig

pytestmark = pytest.mark.usefixtures("cluster")


def test_shards_run_it_natively():
    envs = envyard.ray.make_vec("Room-v0", 3, shards=2)
    assert envs.backend == "native"
    assert_same_run([envs], reference("Room-v0", 3), 30)
    envs.close()


@pytest.mark.parametrize("env", ["thermostat:Room-v0", "thermostat:House-v0"])
def test_rllib_samples_whole_days(env):
    config = envyard.rllib.configure(PPOConfig().env_runners(num_env_runners=0), env)
    episodes = config.env_runner_cls(config=config).sample(num_episodes=2, random_actions=True)
    assert [len(episode) for episode in episodes] == [24, 24]
