"""A Python env that costs next to nothing, so that a timing shows what is around it."""

import sys
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import spaces


class DictEnv(gymnasium.Env[Any, Any]):
    """Dict observations, and an info on every step."""

    observation_space = spaces.Dict(place=spaces.Box(0, 99, (8,)), phase=spaces.Discrete(4))
    action_space = spaces.Discrete(2)

    def __init__(self, _rllib_config: object = None) -> None:
        self.steps = 0

    def observe(self) -> dict[str, Any]:
        return {"phase": self.steps % 4, "place": np.full(8, self.steps, np.float32)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {"steps": 0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.steps += 1
        return self.observe(), 1.0, self.steps == 50, False, {"steps": self.steps}


# Workers and Ray's actors cannot import this file.
cloudpickle.register_pickle_by_value(sys.modules[__name__])
