"""TorchRL's `GymWrapper` takes our envs as they are, and collects from them what it collects from its own."""

import envyard
import pytest
from support import assert_same

pytest.importorskip("torchrl", reason="scripts/test-stacks has it")

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymEnv, GymWrapper, SerialEnv, StepCounter, TransformedEnv, check_env_specs
from torchrl.modules import QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate


def pair(name, **options):
    """Both with the same seeds. TorchRL's `set_seed` would give each env of a `SerialEnv` a hashed one."""
    ours = GymWrapper(envyard.make_vec(name, 3, autoreset_mode="Disabled", **options))
    theirs = SerialEnv(3, lambda: GymEnv(name))
    check_env_specs(ours)
    ours.set_seed(5)
    theirs.reset()  # This starts its envs.
    for index, env in enumerate(theirs._envs):
        env.set_seed(5 + index)
    return ours, theirs


def arrays(data):
    return {str(key): data[key].numpy() for key in sorted(data.keys(True, True), key=str)}


@pytest.mark.parametrize(
    ("name", "backend"),
    [("CartPole-v1", "native"), ("CartPole-v1", "python"), ("Pendulum-v1", "native"), ("FrozenLake-v1", "native")],
)
def test_rollouts_are_equal_also_where_a_transform_ends_episodes(name, backend):
    def rollout(env):
        torch.manual_seed(0)
        data = TransformedEnv(env, StepCounter(15)).rollout(50, break_when_any_done=False)
        env.close()
        return arrays(data)

    assert_same(*map(rollout, pair(name, backend=backend)))


def test_dqn_ends_with_the_same_weights():
    def weights(env):
        torch.manual_seed(0)
        network = torch.nn.Linear(4, 2)
        actor = QValueActor(
            TensorDictModule(network, ["observation"], ["action_value"]), spec=env.action_spec_unbatched
        )
        loss, before = DQNLoss(actor, action_space="one_hot"), network.weight.clone()
        optimizer, target = torch.optim.SGD(loss.parameters(), 0.1), SoftUpdate(loss, eps=0.9)
        collector = Collector(env, actor, frames_per_batch=60, total_frames=180)
        for batch in collector:
            optimizer.zero_grad()
            loss(batch.reshape(-1))["loss"].backward()
            optimizer.step()
            target.step()
        collector.shutdown()
        assert not before.equal(network.weight)
        return network.weight.detach().numpy()

    assert_same(*map(weights, pair("CartPole-v1")))
