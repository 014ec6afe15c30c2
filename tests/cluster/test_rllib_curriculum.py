"""Curricula, evaluation and results under RLlib."""

import envyard
import numpy as np
import pytest

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
import ray
import tree
from envyard.rllib import MultiAgentEnv, configure, set_attr
from test_rllib import ppo, runner

pytestmark = pytest.mark.usefixtures("cluster")

SMALL = {"x_dim": 20, "y_dim": 20, "max_rail_pairs_in_city": 1, "tree_depth": 1, "speed_ratios": {1: 1}}


def trains_in(runners):
    def count(sampler):
        sampler.sample(num_timesteps=1, force_reset=True)
        return [env.unwrapped.number_of_agents for env in sampler.env.envs]

    return runners.foreach_env_runner(count, local_env_runner=not runners.num_remote_env_runners())


def score_of_idle_trains(seed, **options):
    env = envyard.make_parallel("Flatland-v0", **SMALL, **options)
    env.reset(seed=seed)
    while env.agents:
        env.step({})
    return env.score


@pytest.mark.parametrize("remote", [0, pytest.param(2, marks=pytest.mark.full)])
def test_training_and_evaluation_have_their_own_episodes(remote):
    config = ppo(seed=0).evaluation(evaluation_num_env_runners=remote)
    options = {**SMALL, "n_agents": 2, "max_agents": 5, "skip_to_choice": True}
    algorithm = configure(config, "Flatland-v0", evaluation_seeds=[3, 4, 5], **options).build_algo()
    set_attr(algorithm, "episode_arguments", {"n_agents": 4})
    set_attr(algorithm, "autoreset_options", {"regenerate_rail": False})
    with pytest.raises(ValueError, match="max_agents=5"):
        set_attr(algorithm, "episode_arguments", {"n_agents": 6})
    # In one step no train departs, so the scores depend on the seeds alone.
    set_attr(algorithm, "_max_episode_steps", 1, evaluation=True)
    grids = []
    for trains in (3, 5):
        set_attr(algorithm, "number_of_agents", trains, evaluation=True)
        result = algorithm.train()
        expected = [score_of_idle_trains(seed, n_agents=trains, max_episode_steps=1) for seed in (3, 4, 5)]
        assert result["evaluation"]["env_runners"]["score_mean"] == pytest.approx(np.mean(expected))
        assert result["evaluation"]["env_runners"]["num_episodes"] == 3
        assert 0 < result["env_runners"]["share_arrived_mean"] < 1 and 0 < result["env_runners"]["score_mean"] < 1
        grids.append([env.unwrapped.grid for env in algorithm.env_runner.env.envs])
    assert np.array_equal(*grids) and not np.array_equal(*grids[0])
    algorithm.env_runner.make_env()
    assert trains_in(algorithm.env_runner_group) == [[4, 4]]
    algorithm.stop()


@pytest.mark.full
@pytest.mark.timeout(600)
def test_a_runner_that_ray_starts_anew_is_at_the_same_stage():
    config = ppo(runners=1).fault_tolerance(delay_between_env_runner_restarts_s=0)
    algorithm = configure(config, "Flatland-v0", **SMALL).build_algo()
    set_attr(algorithm, "number_of_agents", 3)
    runners = algorithm.env_runner_group
    ray.kill(runners._worker_manager.actors()[1], no_restart=False)
    while not algorithm.train()["fault_tolerance"]["num_remote_worker_restarts"]:
        pass
    assert trains_in(runners) == [[3, 3]]
    algorithm.stop()


def test_only_trains_with_a_choice_act_and_no_reward_is_lost():
    sampler = runner(configure(ppo(seed=0, envs=1), "Flatland-v0", **SMALL, n_agents=(2, 5), skip_to_choice=True))
    scores, arrivals = [], []
    for _ in range(6):
        [episode] = sampler.sample(num_episodes=1)
        world, trains = sampler.env.envs[0].unwrapped.world, episode.agent_episodes.values()
        assert all(info["has_choice"] for train in trains for info in train.get_infos()[:-1])
        paid = sum(max(train.get_return(), -world.max_steps) for train in trains)
        scores.append(1 + paid / world.max_steps / world.number_of_agents)
        assert scores[-1] == pytest.approx(world.score)
        arrivals.append(np.mean(world.trains["state"] == 6))
    metrics = sampler.get_metrics()
    assert metrics["score_mean"].peek() == pytest.approx(np.mean(scores))
    assert metrics["share_arrived_mean"].peek() == pytest.approx(np.mean(arrivals))


@pytest.mark.parametrize("observation", ["tree", "split_tree"])
def test_the_default_model_sees_no_infinities(observation):
    config = configure(ppo(seed=0), "Flatland-v0", **SMALL, observation=observation, step_memory=2)
    for episode in runner(config).sample(num_timesteps=10):
        for train in episode.agent_episodes.values():
            assert np.isfinite(train.get_observations()).all()
            assert np.isfinite(train.get_extra_model_outputs("action_dist_inputs")).all()
    raw = MultiAgentEnv(configure(ppo(), "Flatland-v0", observation=observation, keep_infinities=True).env_config)
    assert any(np.isinf(part).any() for part in tree.flatten(raw.reset()[0]))


def test_a_single_agent_env_takes_attributes_and_evaluation_seeds():
    config = ppo(seed=0).evaluation(evaluation_config={"explore": False})
    algorithm = configure(config, "CartPole-v1", evaluation_seeds=range(4)).build_algo()
    set_attr(algorithm, "gravity", 3.0)
    assert algorithm.env_runner.env.unwrapped.get_attr("gravity") == (3.0, 3.0)
    assert len({algorithm.evaluate()["env_runners"]["episode_return_mean"] for _ in range(3)}) == 1
    algorithm.stop()
