"""PPO on Atari in one file, in the manner of CleanRL. Pong needs a few million steps, and so a GPU."""

import argparse
import time
from typing import Any

import envyard
import gymnasium as gym
import numpy as np
import torch
from torch import nn

DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS, VALUE_WEIGHT = 0.99, 0.95, 0.1, 0.01, 0.5
LEARNING_RATE, EPOCHS, MINIBATCHES = 2.5e-4, 4, 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--env", default="PongNoFrameskip-v4")
parser.add_argument("--steps", type=int, default=10_000_000)
parser.add_argument("--envs", type=int, default=8)
parser.add_argument("--rollout", type=int, default=128, help="steps of each env between updates")
parser.add_argument("--without-envyard", action="store_true", help="use SB3's wrappers, which give the same episodes")
arguments = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)


def reference_env() -> gym.Env[Any, Any]:
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    env = AtariWrapper(gym.wrappers.RecordEpisodeStatistics(gym.make(f"ale_py:{arguments.env}")))
    return gym.wrappers.FrameStackObservation(gym.wrappers.ReshapeObservation(env, (84, 84)), 4, padding_type="zero")


started = time.perf_counter()
envs: gym.vector.VectorEnv[Any, Any, Any]
if arguments.without_envyard:
    envs = gym.vector.SyncVectorEnv([reference_env] * arguments.envs, autoreset_mode="SameStep")
else:
    options: dict[str, Any] = {"preprocess": "train", "episode_statistics": True, "autoreset_mode": "SameStep"}
    envs = envyard.make_vec(arguments.env, arguments.envs, **options)
assert isinstance(envs.single_action_space, gym.spaces.Discrete)


def layer(module: nn.Conv2d | nn.Linear, gain: float = 2**0.5) -> nn.Module:
    nn.init.orthogonal_(module.weight, gain)
    if module.bias is not None:
        nn.init.zeros_(module.bias)
    return module


trunk = nn.Sequential(
    *(layer(nn.Conv2d(4, 32, 8, stride=4)), nn.ReLU(), layer(nn.Conv2d(32, 64, 4, stride=2)), nn.ReLU()),
    *(layer(nn.Conv2d(64, 64, 3)), nn.ReLU(), nn.Flatten(), layer(nn.Linear(64 * 7 * 7, 512)), nn.ReLU()),
)
actor, critic = layer(nn.Linear(512, int(envs.single_action_space.n)), 0.01), layer(nn.Linear(512, 1), 1.0)
network = nn.ModuleList([trunk, actor, critic]).to(device)
optimizer = torch.optim.Adam(network.parameters(), eps=1e-5)


def judge(frames: torch.Tensor) -> tuple[Any, torch.Tensor]:
    """The distribution of actions, and the value."""
    features = trunk(frames / 255)
    return torch.distributions.Categorical(logits=actor(features)), critic(features).squeeze(-1)


def tensor(array: Any) -> torch.Tensor:
    return torch.as_tensor(array, device=device)


frames, scores = tensor(envs.reset(seed=0)[0]), []
batch_size = arguments.envs * arguments.rollout
for done_steps in range(0, arguments.steps, batch_size):
    # Play. Results belong to us, so they can be kept with no copy.
    rollout = []
    with torch.no_grad():
        for _ in range(arguments.rollout):
            policy, value = judge(frames)
            action = policy.sample()
            following, reward, terminated, truncated, infos = envs.step(action.cpu().numpy())
            goes_on = tensor(~(terminated | truncated))
            rollout.append((frames, action, policy.log_prob(action), value, tensor(reward).float(), goes_on))
            frames = tensor(following)
            # A lost life ends an episode, but the statistics are of whole games, with raw scores.
            if "episode" in (last := infos.get("final_info", {})):
                scores += list(last["episode"]["r"][last["_episode"]])
        next_value = judge(frames)[1]

    # Generalised advantage estimation.
    seen, actions, old_log_probs, values, rewards, continues = (torch.stack(column) for column in zip(*rollout))
    advantages, trace = torch.zeros_like(values), torch.zeros_like(next_value)
    for t in reversed(range(arguments.rollout)):
        surprise = rewards[t] + DISCOUNT * continues[t] * next_value - values[t]
        advantages[t] = trace = surprise + DISCOUNT * TRACE_DECAY * continues[t] * trace
        next_value = values[t]

    # Learn.
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done_steps / arguments.steps)
    batch = [column.flatten(0, 1) for column in (seen, actions, old_log_probs, advantages, advantages + values)]
    for _ in range(EPOCHS):
        for rows in torch.randperm(batch_size).chunk(MINIBATCHES):
            shown, taken, old_log_prob, advantage, target = (column[rows] for column in batch)
            policy, value = judge(shown)
            ratio = (policy.log_prob(taken) - old_log_prob).exp()
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            loss = VALUE_WEIGHT * (value - target).square() / 2 - gain - ENTROPY_BONUS * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
    score = f"{np.mean(scores[-20:]):.1f}" if scores else "none yet"
    print(f"{done_steps + batch_size} steps, mean score {score}")

print(f"trained in {time.perf_counter() - started:.1f} s")
envs.close()
