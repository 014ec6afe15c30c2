"""Trains one policy for all of Flatland's trains with RLlib's PPO."""

import time

import envyard.rllib
from ray.rllib.algorithms.ppo import PPOConfig

config = (
    PPOConfig()
    .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
    .training(train_batch_size_per_learner=1000, minibatch_size=250, num_epochs=4, lr=3e-3, vf_loss_coeff=0.01)
    .rl_module(model_config={"fcnet_hiddens": [64]})
    .debugging(seed=0)
)
# Short journeys, in trains that take five steps to reach full speed.
rails = {"rail_generator": "complex", "x_dim": 40, "y_dim": 40, "min_dist": 12, "max_dist": 14, "nr_extra": 0}
trains = {"n_agents": 2, "speed_ratios": {1: 1}, "acceleration_delta": 0.2, "malfunction_interval": None}

if __name__ == "__main__":
    algorithm = envyard.rllib.configure(config, "Flatland-v0", tree_depth=1, **rails, **trains).build_algo()
    started = time.perf_counter()
    for iteration in range(1, 13):
        print(f"iteration {iteration}: mean return {algorithm.train()['env_runners']['episode_return_mean']:.2f}")
    print(f"trained in {time.perf_counter() - started:.0f} s")
    algorithm.stop()
