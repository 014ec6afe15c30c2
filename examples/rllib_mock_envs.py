"""Plays the native counterparts of RLlib's mock envs."""

import envyard
import envyard.rllib

# MockEnv, MockEnv2 and MockEnv3.
for name in ("mock/Constant-v0", "mock/StepCount-v0", "mock/Timestep-v0"):
    env = envyard.make(name, episode_length=3)
    env.reset(seed=0)
    observations, rewards, terminated, *_ = zip(*(env.step(0) for _ in range(3)))
    print(name, [int(each) for each in observations], [float(each) for each in rewards], bool(terminated[-1]))

# VectorizedMockEnv and MockVectorEnv, behind RLlib's `VectorEnv`.
for name in ("mock/Constant-v0", "mock/SharedCartPole-v1"):
    envs = envyard.rllib.VectorEnv({"env": name, "num_envs": 2, "episode_length": 3})
    envs.vector_reset(seeds=[0, 1])
    endings = []
    for step in range(1, 7):
        _, _, terminated, truncated, _ = envs.vector_step([0, 1])
        for index in range(envs.num_envs):
            if terminated[index] or truncated[index]:
                endings.append(step)
                envs.reset_at(index)
    print(name, "ends at the steps", endings)
    envs.close()
