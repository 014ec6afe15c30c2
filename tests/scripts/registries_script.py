import os
import threading

import ale_py
import gymnasium as gym
import maze
import pettingzoo
from pools import Probe, make, show


class Seven(Probe):
    def __init__(self):
        super().__init__(lambda _: 7)


def counted(name):
    os.write(1, b"a factory runs\n")
    return gym.make(name)


def registered(_):
    return ["Taxi-v4" in gym.registry, pettingzoo.spec("parallel", "Duel-v0").kwargs["rounds"]]


gym.register_envs(ale_py)
gym.register("Seven-v0", "__main__:Seven")
gym.register("Maze-v0", "maze:Maze", kwargs={"doors": 4}, max_episode_steps=2)
gym.register("NeverUsed-v0", maze.Maze, kwargs={"doors": threading.Lock()})
gym.spec("PongNoFrameskip-v4").kwargs["obs_type"] = "ram"
del gym.registry["Taxi-v4"]
pettingzoo.register("parallel", "Duel-v0", "absent:Duel", kwargs={"rounds": 5})

show(make([lambda: counted("Seven-v0")] * 3))
show(make([lambda: gym.make("Maze-v0")] * 3), steps=2)
show(make([lambda: gym.make("PongNoFrameskip-v4")]))
show(make([lambda: Probe(registered, 2)]))
