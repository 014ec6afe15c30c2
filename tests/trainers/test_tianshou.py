"""The Tianshou adapter equals Tianshou's own vector env, down to the trained weights."""

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import assert_same
from toy_envs import Counter

pytest.importorskip("tianshou", reason="scripts/test-stacks has it")

import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, VectorEnvNormObs
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net


class Mirror(Counter):
    """Observes its action, which is a dict."""

    def __init__(self):
        super().__init__(5)
        self.observation_space = self.action_space = gym.spaces.Dict(
            a=gym.spaces.Box(0, 1, (2,)), b=gym.spaces.Discrete(3)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"a": self.np_random.random(2, np.float32), "b": 0}, {"options": str(options or None)}

    def step(self, action):
        return action, *super().step(action)[1:]


def dummy(env, count, **kwargs):
    return DummyVectorEnv([env if callable(env) else lambda: gym.make(env, **kwargs)] * count)


@pytest.mark.parametrize("env", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1", "Taxi-v3", Mirror])
def test_any_envs_step_and_reset_as_in_dummy_vector_env(env):
    def story(envs):
        choices, spaces = np.random.default_rng(0), envs.action_space
        told = [envs.seed(3), envs.reset(), envs.reset(2, seed=8)]
        for _ in range(60):
            ids = choices.permutation(4)[: choices.integers(1, 5)]
            told.append(envs.step(np.array([spaces[env].sample() for env in ids]), ids))
            if (ended := told[-1][2] | told[-1][3]).any():
                told.append(envs.reset(ids[ended], options={"low": -0.01} if env == "CartPole-v1" else None))
        envs.close()
        return [told[0], *((*it[:1], *(np.float64(part) for part in it[1:-1]), it[-1]) for it in told[1:])]

    limit = {} if callable(env) else {"max_episode_steps": 9}
    ours, theirs = story(envyard.tianshou.make_vec(env, 4, workers=0, **limit)), story(dummy(env, 4, **limit))
    assert len(theirs) > 66
    np.testing.assert_equal(*([[np.asarray(part).tolist() for part in it] for it in told] for told in (ours, theirs)))


@pytest.mark.parametrize("backend", ["native", "python"])
def test_dqn_ends_with_the_same_weights(backend):
    def weights(make):
        torch.manual_seed(0), np.random.seed(0)
        training, test = VectorEnvNormObs(make(4)), make(3)
        training.seed(0), test.seed(9)
        network = Net(state_shape=(4,), action_shape=2, hidden_sizes=[8])
        before = next(network.parameters()).clone()
        policy = DiscreteQLearningPolicy(model=network, action_space=test.action_space[0], eps_training=0.5)
        learner = DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.01))
        collector = Collector(learner, training, VectorReplayBuffer(400, 4), exploration_noise=True)
        collector.collect(n_step=20, random=True, reset_before_collect=True)
        result = learner.run_training(
            OffPolicyTrainerParams(
                training_collector=collector,
                test_collector=Collector(learner, test),
                max_epochs=2,
                epoch_num_steps=80,
                collection_step_num_env_steps=8,
                test_step_num_episodes=5,
                batch_size=16,
                update_step_num_gradient_steps_per_sample=0.125,
                verbose=False,
                show_progress=False,
            )
        )
        training.close(), test.close()
        assert not before.equal(next(network.parameters()))
        return result.best_reward, [part.detach().numpy() for part in network.parameters()]

    ours = weights(lambda count: envyard.tianshou.make_vec("CartPole-v1", count, backend=backend))
    assert_same(ours, weights(lambda count: dummy("CartPole-v1", count)))


def test_attributes_and_frames_are_those_of_the_named_envs():
    envs = envyard.tianshou.make_vec(Counter, 3, render_mode="ansi", workers=1)
    envs.reset()
    envs.set_env_attr("episode_length", 1, [2])
    assert envs.step(torch.zeros(2, dtype=int), [2, 0])[2].tolist() == [True, False]
    assert (envs.get_env_attr("episode_length"), envs.get_env_attr("add", 0)[0](2)) == ([3, 3, 1], 3)
    assert (len(envs), envs.render(), envs.observation_space) == (3, ["1", "0", "1"], [Counter().observation_space] * 3)
    envs.close()


def test_what_cannot_be_done_is_refused_before_any_env_moves():
    envs = envyard.tianshou.make_vec("mock/StepCount-v0", 2)
    envs.reset()
    for actions, ids, error in [([0, 0], [1, 1], ValueError), ([0], None, ValueError), ([0], [2], IndexError)]:
        with pytest.raises(error):
            envs.step(actions, ids)
    assert envs.step([0, 0])[0].tolist() == [1, 1]
    with pytest.raises(TypeError, match="autoreset_mode"):
        envyard.tianshou.make_vec("CartPole-v1", 2, autoreset_mode="SameStep")
    with pytest.raises(TypeError, match="flatten"):
        envyard.tianshou.make_vec("Blackjack-v1", 2)
