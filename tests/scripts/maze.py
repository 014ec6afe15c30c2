"""A user's module with an env, settings, a logger and a registration."""

import argparse
import dataclasses
import logging

import gymnasium as gym
import numpy as np
from pools import Probe


@dataclasses.dataclass
class Rules:
    lives: int = 3


GOAL, WALLS, PRICES, RULES, ARGUMENTS, LEVEL = 1, [1], np.zeros(2), Rules(), None, None
OPTIONS = {"gain": 1, "logger": logging.getLogger("maze")}
log = logging.getLogger("maze")
log.setLevel(logging.ERROR)


def bonus():
    return 0


class Maze(Probe):
    size = 5

    def __init__(self, doors=1, walls=WALLS):
        super().__init__(Maze.facts, 11)
        self.doors, self.walls = doors, walls

    def speed(self):
        return 1

    def facts(self):
        parser = argparse.ArgumentParser()
        parser.add_argument("--level", type=int, default=1)
        level, given = parser.parse_known_args()[0].level, getattr(ARGUMENTS, "rate", 0)
        changed = [GOAL, sum(self.walls), PRICES.sum(), RULES.lives, OPTIONS["gain"], self.size, bonus(), self.speed()]
        return [level, given, self.doors, *changed]


gym.register("Maze-v0", "maze:Maze")
