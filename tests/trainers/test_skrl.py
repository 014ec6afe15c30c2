"""skrl takes our envs as they are, and learns from them what it learns from Gymnasium's."""

import envyard
import gymnasium as gym
import pytest
from support import assert_same, sync

pytest.importorskip("skrl", reason="scripts/test-stacks has it")

from skrl.agents.torch.ppo import PPO
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from skrl.utils.model_instantiators.torch import categorical_model, deterministic_model, gaussian_model


def weights(env):
    set_seed(3)
    env = wrap_env(env)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space, "device": env.device}
    network = [{"name": "net", "input": "OBSERVATIONS", "layers": [8], "activations": "tanh"}]
    policy = categorical_model if isinstance(env.action_space, gym.spaces.Discrete) else gaussian_model
    models = {
        "policy": policy(**spaces, network=network, output="ACTIONS"),
        "value": deterministic_model(**spaces, network=network, output="ONE"),
    }
    for role, model in models.items():
        model.init_state_dict(role=role)
    settings = {"rollouts": 32, "learning_epochs": 2, "experiment": {"write_interval": 0, "checkpoint_interval": 0}}
    memory = RandomMemory(memory_size=32, num_envs=env.num_envs, device=env.device)
    agent = PPO(models=models, memory=memory, cfg=settings, **spaces)
    before = [part.clone() for part in models["policy"].parameters()]
    SequentialTrainer(
        env=env, agents=agent, cfg={"timesteps": 96, "headless": True, "close_environment_at_exit": False}
    ).train()
    env.close()
    after = list(models["policy"].parameters())
    assert not any(old.equal(new) for old, new in zip(before, after))
    return [part.detach().cpu().numpy() for part in after]


@pytest.mark.parametrize(
    ("name", "backend"), [("CartPole-v1", "native"), ("CartPole-v1", "python"), ("Pendulum-v1", "native")]
)
def test_ppo_ends_with_the_same_weights(name, backend):
    ours = envyard.make_vec(name, 4, backend=backend, max_episode_steps=20)
    assert_same(weights(ours), weights(sync(name, 4, max_episode_steps=20)))


def test_so_it_does_on_a_lone_env():
    assert_same(weights(envyard.make("CartPole-v1")), weights(gym.make("CartPole-v1")))
