"""RLlib on our envs. What matters is read from the episodes that RLlib itself sampled."""

import math
import subprocess
import sys
from pathlib import Path

import envyard
import numpy as np
import pytest

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
from envyard.rllib import VectorEnv, configure
from ray.rllib.algorithms.ppo import PPOConfig

pytestmark = pytest.mark.usefixtures("cluster")

# Short episodes in which trains that drive at random sometimes arrive.
FLATLAND = {"n_agents": 4, "rail_generator": "complex", "x_dim": 12, "y_dim": 12, "min_dist": 3, "nr_extra": 2}
FLATLAND |= {"speed_ratios": {1.0: 1.0}, "observation_radius": 20}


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
