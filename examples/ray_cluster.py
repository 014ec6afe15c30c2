"""Steps 4,096 envs on a Ray cluster: the one that RAY_ADDRESS names, or else a new one on this machine."""

import time

import envyard.ray

with envyard.ray.make_vec("CartPole-v1", 4096, shards=2) as envs:
    observations, _ = envs.reset(seed=0)
    episodes, started = 0, time.perf_counter()
    for _ in range(1000):
        # Push the cart under the falling pole.
        actions = (observations[:, 2] + observations[:, 3] > 0).astype(int)
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        episodes += (terminated | truncated).sum()
    print(f"{episodes} episodes on {len(set(envs.nodes))} nodes in {time.perf_counter() - started:.1f} s")
