import argparse
import functools
import sys

import maze
import numpy as np
from gymnasium.envs.classic_control import cartpole
from pools import make, show

sys.argv += ["--level", "7"]
maze.GOAL, maze.PRICES, maze.ARGUMENTS = 42, np.arange(4.0), argparse.Namespace(rate=0.5)
maze.WALLS.append(8)
maze.RULES.lives, maze.OPTIONS["gain"], maze.Maze.size = 9, 6, 11
maze.bonus = lambda: 13
maze.Maze.speed = lambda self: 17
show(make([maze.Maze] * 3))

stock_step = cartpole.CartPoleEnv.step


@functools.wraps(stock_step)
def generous_step(self, action):
    observation, reward, *rest = stock_step(self, action)
    return observation, reward + 4, *rest


cartpole.CartPoleEnv.step = generous_step
show(make([cartpole.CartPoleEnv] * 3))
