"""Seeds, filters and frames in RLlib's runners. These run in the test's own process, and start no Ray."""

import envyard
import numpy as np
import pytest
from support import assert_same

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
from envyard.rllib import GymnasiumVectorEnv, VectorEnv, configure
from parallel_toys import Shifts
from ray.rllib.algorithms.ppo import PPOConfig, PPOTorchPolicy

TRAINS = {"n_agents": 2, "tree_depth": 1}


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray is started only under scripts/offline"))


def ppo(seed=0, is_old=False):
    config = PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=2).debugging(seed=seed)
    return config.api_stack(enable_rl_module_and_learner=not is_old, enable_env_runner_and_connector_v2=not is_old)


def runner(config):
    old = {} if config.enable_env_runner_and_connector_v2 else {"default_policy_class": PPOTorchPolicy}
    return config.env_runner_cls(config=config, **old)


def grid_after(*seeds):
    world = envyard.make_parallel("Flatland-v0", **TRAINS)
    for seed in seeds:
        world.reset(seed=seed)
    return world.grid


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("config_seed", [None, 0])
def test_a_users_seed_reaches_a_world_at_any_time(is_old, config_seed):
    sampler = runner(configure(ppo(config_seed, is_old), "Flatland-v0", **TRAINS))
    env = sampler.env if is_old else sampler.env.envs[1].unwrapped
    # 42 is also the seed of RLlib's check, and 0 that of the config.
    for seed in (42, 0, 42):
        env.reset(seed=seed)
        assert_same(env.world.grid, grid_after(seed))


def test_a_seed_from_a_callback_is_the_stream_that_rllib_samples():
    def seed_pool(*, env, **_):
        env.reset(seed=123)

    sampler = runner(configure(ppo(), "CartPole-v1").callbacks(on_environment_created=seed_pool))
    pool = envyard.make_vec("CartPole-v1", 2)
    pool.reset(seed=123)
    assert_same([it.get_observations(0) for it in sampler.sample(num_timesteps=2)], list(pool.reset()[0]))

    sampler = runner(configure(ppo(), "Flatland-v0", **TRAINS).callbacks(on_environment_created=seed_pool))
    sampler.sample(num_timesteps=2)
    assert_same(sampler.env.envs[0].unwrapped.world.grid, grid_after(123, None))


def test_seeds_and_writes_reach_the_parts_of_the_old_vector_env():
    part = runner(configure(ppo(is_old=True), "CartPole-v1", backend="python")).env.get_sub_environments()[1]
    assert_same(part.reset(seed=9)[0], envyard.make("CartPole-v1").reset(seed=9)[0])
    part.gravity = 1.0
    assert part._envs.pool.get_attr("gravity") == (9.8, 1.0)


def test_at_a_time_limit_the_survivors_are_truncated_though_another_agent_has_terminated():
    sampler = runner(configure(ppo(), Shifts, max_episode_steps=3))
    episode = sampler.sample(num_episodes=1)[0]
    endings = {agent: (it.is_terminated, it.is_truncated) for agent, it in episode.agent_episodes.items()}
    assert endings == {"a": (True, False), "b": (False, True)}


def test_entries_of_no_agent_come_under_rllibs_own_key():
    class Weather(Shifts):
        def step(self, actions):
            *results, infos = super().step(actions)
            return *results, {**infos, "common": {"rain": self.now}}

    sampler = runner(configure(ppo(), Weather))
    assert sampler.sample(num_timesteps=4)
    env = sampler.env.envs[0].unwrapped
    env.reset()
    assert env.step({"a": 0, "b": 0})[4]["__common__"] == {"common": {"rain": 1}}


def test_writes_reach_a_world():
    sampler = runner(configure(ppo(), "mpe/simple_spread-v4"))
    env = sampler.env.envs[0].unwrapped
    env.max_cycles = 1
    env.reset()
    assert env.step(dict.fromkeys(env.agents, 0))[3]["__all__"] and env.max_cycles == 1


@pytest.mark.parametrize("name", ["normalize_observation", "normalize_reward"])
def test_a_filter_that_would_learn_apart_in_each_runner_is_refused(name):
    runner(configure(ppo(), "CartPole-v1", filters=[{"name": name, "frozen": True}]))
    for filters in (["flatten", name], [{"name": name, "frozen": True}, {"name": name, "frozen": False}]):
        with pytest.raises(ValueError, match=f"`{name}` would learn apart"):
            configure(ppo(), "CartPole-v1", filters=filters)
    for direct in (GymnasiumVectorEnv, VectorEnv):
        with pytest.raises(ValueError, match="frozen"):
            direct({"env": "CartPole-v1", "filters": [name]})


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("recipe", ["gymnasium", "ale", "train", "eval"])
def test_the_default_model_samples_a_recipes_frames_with_channels_last(recipe, is_old):
    config = ppo(is_old=is_old).env_runners(rollout_fragment_length=2)
    sampler = runner(configure(config, "ALE/Breakout-v5", preprocess=recipe))
    assert sampler.sample()
    stacks = envyard.make_vec("ALE/Breakout-v5", 2, preprocess=recipe).reset(seed=[4, 5])[0].transpose(0, 2, 3, 1)
    if is_old:
        assert_same(np.stack(sampler.env.vector_reset(seeds=[4, 5])[0]), stacks)
    else:
        assert_same(sampler.env.reset(seed=[4, 5])[0], stacks / np.float32(255))


def test_frames_may_stay_as_the_recipe_makes_them():
    config = configure(ppo(), "ALE/Pong-v5", preprocess="eval", adapt_frames=False)
    space = GymnasiumVectorEnv(config.env_config).single_observation_space
    assert (space.shape, space.dtype) == ((4, 84, 84), np.uint8)
