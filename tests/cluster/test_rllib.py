"""RLlib on our envs. What matters is read from the episodes that RLlib itself sampled."""

import math
import subprocess
import sys
from pathlib import Path

import envyard
import numpy as np
import pytest

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
import ray
from envyard.rllib import MultiAgentEnv, VectorEnv, configure, set_attr
from ray.rllib.algorithms.ppo import PPOConfig

pytestmark = pytest.mark.usefixtures("cluster")

# Short episodes in which trains that drive at random sometimes arrive.
FLATLAND = {"n_agents": 4, "rail_generator": "complex", "x_dim": 12, "y_dim": 12, "min_dist": 3, "nr_extra": 2}
FLATLAND |= {"speed_ratios": {1.0: 1.0}, "observation_radius": 20}
SMALL = {"x_dim": 20, "y_dim": 20, "max_rail_pairs_in_city": 1, "tree_depth": 1, "speed_ratios": {1: 1}}


def ppo(seed=None, runners=0, envs=2):
    config = PPOConfig().env_runners(num_env_runners=runners, num_envs_per_env_runner=envs).debugging(seed=seed)
    config.training(train_batch_size_per_learner=200, minibatch_size=100, num_epochs=1)
    return config.rl_module(model_config={"fcnet_hiddens": [16]})


def runner(config, index=0):
    """A runner as RLlib would build it in an actor, but in this process."""
    return config.env_runner_cls(config=config, worker_index=index)


def first_observations(sampler, episodes=4):
    """They tell maps apart, and CartPole's starts."""
    sampled = sampler.sample(num_episodes=episodes, random_actions=True)
    parts = [getattr(episode, "agent_episodes", {0: episode}) for episode in sampled]
    return [b"".join(part[agent].get_observations(0).tobytes() for agent in sorted(part)) for part in parts]


@pytest.mark.parametrize(("env", "options"), [("CartPole-v1", {}), ("Flatland-v0", FLATLAND)])
def test_an_iteration_with_a_remote_runner_and_env_checks(env, options):
    config = configure(ppo(seed=0, runners=1).env_runners(sample_timeout_s=280), env, **options)
    assert not config.disable_env_checking
    algorithm = config.build_algo()
    try:
        sampled = algorithm.train()["env_runners"]
        assert sampled["num_env_steps_sampled"] >= 200 and math.isfinite(sampled["episode_return_mean"])
    finally:
        algorithm.stop()


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("FrozenLake-v1", {"backend": "python"}),
        ("Flatland-v0", {**FLATLAND, "step_memory": 2}),
        ("mpe/simple_spread-v4", {}),
    ],
)
def test_python_envs_and_observations_that_need_flattening_are_sampled(env, options):
    sampler = runner(configure(ppo(), env, **options))
    assert sum(map(len, sampler.sample(num_timesteps=30))) >= 30
    sampler.stop()


def test_at_the_end_of_a_time_limit_the_agents_are_truncated():
    [episode] = runner(configure(ppo(seed=0), "mpe/simple_spread-v4")).sample(num_episodes=1)
    for ended in [episode, *episode.agent_episodes.values()]:
        assert (ended.is_terminated, ended.is_truncated) == (False, True)


def test_at_the_step_limit_of_flatland_all_trains_are_terminated():
    mixed = 0
    for episode in runner(configure(ppo(seed=0), "Flatland-v0", **FLATLAND)).sample(num_episodes=30):
        trains = episode.agent_episodes.values()
        arrived = [train.get_infos(-1)["state"] == 6 for train in trains]
        assert all(ended.is_terminated and not ended.is_truncated for ended in [episode, *trains])
        assert all(sum(info["state"] == 6 for info in train.get_infos()) <= 1 for train in trains)
        mixed += any(arrived) and not all(arrived)
    assert mixed > 0


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize(("env", "options"), [("CartPole-v1", {}), ("Flatland-v0", FLATLAND)])
def test_no_two_envs_draw_the_same_episodes_even_after_a_rebuild(env, options, seed):
    # The user's own callback must not displace our seeding.
    config = configure(ppo(seed), env, **options).callbacks(on_environment_created=lambda **_: None)
    evaluation = config.copy(copy_frozen=False)
    evaluation.in_evaluation = True
    seen = []
    for sampler in [runner(config, 1), runner(config, 2), runner(evaluation, 1)]:
        seen += first_observations(sampler) + first_observations(sampler)
        sampler.make_env()
        seen += first_observations(sampler)
    assert len(set(seen)) == len(seen) >= 36
    assert set(first_observations(runner(config, 1))).isdisjoint(seen) == (seed is None)


def test_with_a_seed_a_whole_run_repeats():
    def run():
        algorithm = configure(ppo(seed=5), "Flatland-v0", **FLATLAND).build_algo()
        returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(2)]
        weights = algorithm.get_module("shared").get_state()
        algorithm.stop()
        return returns, weights

    np.testing.assert_equal(run(), run())


def test_a_file_is_read_in_the_caller_and_its_filters_shape_what_is_sampled(tmp_path):
    file = tmp_path / "env.toml"
    file.write_text(
        'env = "Pendulum-v1"\nnum_envs = 9\nfilters = [{name = "frame_stack", stack_size = 2}, "flatten"]\n'
    )
    config = configure(ppo(), config=file)
    file.unlink()
    episodes = runner(config).sample(num_timesteps=10)
    assert [episode.get_observations(0).shape for episode in episodes] == [(6,)] * 2


def test_the_old_vector_env_equals_a_pool(make_vec):
    envs, pool = VectorEnv({"env": "CartPole-v1", "num_envs": 3}), make_vec("CartPole-v1", 3, autoreset_mode="Disabled")
    np.testing.assert_equal(envs.vector_reset(seeds=[4, 5, 6]), (list(pool.reset(seed=4)[0]), [{}] * 3))
    for _ in range(40):
        *results, _ = envs.vector_step([1, 0, 1])
        np.testing.assert_equal(results, [list(column) for column in pool.step([1, 0, 1])[:4]])
        for index in np.flatnonzero(results[2]):
            expected = pool.reset(options={"reset_mask": np.arange(3) == index})[0][index]
            np.testing.assert_equal(envs.reset_at(index), (expected, {}))
    lakes = VectorEnv({"env": "FrozenLake-v1", "num_envs": 2, "backend": "python"})
    assert [part.nrow for part in lakes.get_sub_environments()] == [4, 4]
    lakes.close()


@pytest.mark.parametrize(("env", "options"), [("CartPole-v1", {}), ("Flatland-v0", FLATLAND)])
def test_the_old_api_stack_trains(env, options):
    config = PPOConfig().api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=3).debugging(seed=0)
    config.training(train_batch_size=300, minibatch_size=150, num_epochs=1, model={"fcnet_hiddens": [16]})
    algorithm = configure(config, env, **options).build_algo()
    sampled = algorithm.train()["env_runners"]
    assert sampled["num_episodes"] >= 3
    assert env != "Flatland-v0" or 0 < sampled["custom_metrics"]["score_mean"] < 1
    assert env != "CartPole-v1" or algorithm.env_runner.env.num_envs == 3
    algorithm.stop()


@pytest.mark.parametrize("is_new", [True, False])
def test_the_default_model_trains_on_an_atari_recipe(is_new):
    config = PPOConfig().api_stack(enable_rl_module_and_learner=is_new, enable_env_runner_and_connector_v2=is_new)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=2)
    config.training(train_batch_size=16, minibatch_size=8, num_epochs=1)
    algorithm = configure(config, "ALE/Breakout-v5", preprocess="train").build_algo()
    result = algorithm.train()
    learner = result["learners"] if is_new else result["info"]["learner"]
    losses = learner["default_policy"] if is_new else learner["default_policy"]["learner_stats"]
    assert math.isfinite(losses["total_loss"])
    algorithm.stop()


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


class FarAway:
    """An observation builder for flatland-rl."""

    def reset(self, env):
        self.env = env

    def get(self, handle):
        return np.float32([handle, np.inf, -np.inf])

    def get_many(self, handles):
        return {handle: self.get(handle) for handle in handles}


@pytest.mark.parametrize("observation", ["tree", "split_tree"])
def test_the_default_model_sees_no_infinities(observation):
    config = configure(ppo(seed=0), "Flatland-v0", **SMALL, observation=observation, step_memory=2)
    for episode in runner(config).sample(num_timesteps=10):
        for train in episode.agent_episodes.values():
            assert np.isfinite(train.get_observations()).all()
            assert np.isfinite(train.get_extra_model_outputs("action_dist_inputs")).all()
    raw = MultiAgentEnv(configure(ppo(), "Flatland-v0", observation=observation, keep_infinities=True).env_config)
    assert any(np.isinf(part).any() for part in raw.reset()[0][0])


def test_a_world_with_a_builder_has_no_infinities_and_shows_its_results():
    options = {"obs_builder": FarAway(), "max_agents": 8, "skip_to_choice": True, "max_episode_steps": 60}
    sampler = runner(configure(ppo(seed=0, envs=1), "Flatland-v0", **options))
    env = sampler.env.envs[0].unwrapped
    env.set_attr("episode_arguments", {"n_agents": 8})
    [episode] = sampler.sample(num_episodes=1)
    assert all(it.get_observations(0).tolist() == [train, 1000, -1] for train, it in episode.agent_episodes.items())
    assert episode.agent_episodes and len(env.trains["state"]) == 8
    assert sampler.get_metrics()["score_mean"].peek() == pytest.approx(env.score)


def test_a_single_agent_env_takes_attributes_and_evaluation_seeds():
    config = ppo(seed=0).evaluation(evaluation_config={"explore": False})
    algorithm = configure(config, "CartPole-v1", evaluation_seeds=range(4)).build_algo()
    set_attr(algorithm, "gravity", 3.0)
    assert algorithm.env_runner.env.unwrapped.get_attr("gravity") == (3.0, 3.0)
    assert len({algorithm.evaluate()["env_runners"]["episode_return_mean"] for _ in range(3)}) == 1
    algorithm.stop()


def test_importing_envyard_imports_no_framework():
    script = "import sys, envyard; assert not {'ray', 'torch', 'pettingzoo'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert envyard.rllib.configure is configure


@pytest.mark.full
@pytest.mark.timeout(900)
def test_ppo_solves_cart_pole():
    config = PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=16).debugging(seed=0)
    config.training(lr=3e-4, num_epochs=6, vf_loss_coeff=0.01).rl_module(model_config={"fcnet_hiddens": [32]})
    algorithm = configure(config, "CartPole-v1").build_algo()
    assert any(algorithm.train()["env_runners"]["episode_return_mean"] >= 475 for _ in range(100))
    algorithm.stop()


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_flatland_example_learns():
    example = Path(__file__).parents[2] / "examples" / "rllib_flatland.py"
    printed = subprocess.run([sys.executable, example], check=True, stdout=subprocess.PIPE, text=True).stdout
    returns = [float(line.rpartition(" ")[2]) for line in printed.splitlines() if line.startswith("iteration")]
    # The first iteration is sampled by the untrained policy. Returns are penalties.
    assert np.mean(returns[-3:]) > returns[0] / 2
