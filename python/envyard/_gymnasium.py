"""All that differs between the versions of Gymnasium, from 0.29.1 on.

Version 1.0 rewrote the vector envs, and 1.1 added the autoreset modes.
"""

from __future__ import annotations

import enum
import functools
import pickle
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from ._references import same

_Class = TypeVar("_Class", bound=type[Any])

_IS_0_29 = gymnasium.__version__.startswith("0.")

VECTOR_DEFAULTS = {"autoreset_mode": "SameStep"} if _IS_0_29 else {}
"""The options with which the pool behaves as this version's vector envs do."""
HAS_FLAT_INFOS = _IS_0_29
"""Whether a batch of infos holds each env's dicts and arrays as objects, and has the key `final_observation`."""
NO_TIME_LIMIT = sys.maxsize if _IS_0_29 else -1
"""The `max_episode_steps` for which `gymnasium.make` never truncates."""
FORMER_ATARI_ENTRY_POINT = "shimmy.atari_env:AtariEnv"
"""The class under which version 0.29's Atari extra registers ale-py's ids."""

if TYPE_CHECKING or hasattr(gymnasium.vector, "AutoresetMode"):
    from gymnasium.vector import AutoresetMode as AutoresetMode
else:

    class AutoresetMode(enum.Enum):
        """What happens when an episode ends."""

        NEXT_STEP = "NextStep"
        SAME_STEP = "SameStep"
        DISABLED = "Disabled"


if TYPE_CHECKING or not _IS_0_29:
    from gymnasium.vector.utils import batch_differing_spaces as batch_differing_spaces

    EnvBase = gymnasium.Env[Any, Any]
    VectorEnv = gymnasium.vector.VectorEnv[Any, Any, Any]
    VectorEnvBase = VectorEnv
else:
    VectorEnv = gymnasium.vector.VectorEnv

    class VectorEnvBase(VectorEnv, gymnasium.experimental.vector.VectorEnv):
        """Each of this version's two sets of vector wrappers insists on a base class of its own."""

        is_vector_env, closed, viewer = True, False, None

    class EnvBase(gymnasium.Env):
        """For an object that stands for an env, whose `reward_range` the base class's would hide."""

        @functools.cached_property
        def reward_range(self) -> tuple[float, float]:
            """Under Gymnasium 0.29, the least and the greatest reward."""
            try:
                return tuple(self.__getattr__("reward_range"))
            except AttributeError:
                return gymnasium.Env.reward_range

    def batch_differing_spaces(spaces: Sequence[gymnasium.Space[Any]]) -> gymnasium.Space[Any]:
        if any(space != spaces[0] for space in spaces):
            raise ValueError(
                "Gymnasium 0.29 cannot batch spaces that differ; give `observation_mode` a batch's space and one env's"
            )
        return batch_space(spaces[0], len(spaces))


def adapt_vector_env(cls: _Class) -> _Class:
    """Gives a class of vector envs the `np_random` and the `reset_wait` of this version."""
    if not _IS_0_29:
        return cls
    start, finish = cls.reset_async, cls.reset_wait

    @functools.wraps(start)
    def reset_async(self: Any, seed: Any = None, options: Any = None) -> None:
        start(self, seed, options)
        self._pending_reset = seed, options

    # This version's wrappers give the arguments to both halves of a reset.
    @functools.wraps(finish)
    def reset_wait(self: Any, timeout: float | None = None, seed: Any = None, options: Any = None) -> Any:
        pairs = zip((seed, options), vars(self).get("_pending_reset", ()))
        if not all(repeated is None or same(repeated, first) for repeated, first in pairs):
            raise ValueError("the reset has begun: its `seed` and `options` go to `reset_async`")
        result = finish(self, timeout)
        vars(self).pop("_pending_reset", None)
        return result

    cls.reset_async, cls.reset_wait, cls.np_random = reset_async, reset_wait, gymnasium.Env.np_random
    return cls


def declared_space(entry_point: str | None, space: Any) -> Any:
    """A native env's observation space with the bounds that this version declares, which saved models are held to."""
    if _IS_0_29 and entry_point == "gymnasium.envs.classic_control.cartpole:CartPoleEnv":
        return gymnasium.spaces.Box(np.nan_to_num(space.low), np.nan_to_num(space.high))
    return space


class Unpickler(pickle.Unpickler):
    """Opens a pool's settings under older versions of Gymnasium and NumPy than those that pickled them."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("gymnasium.vector.vector_env", "AutoresetMode"):
            return AutoresetMode
        if np.__version__.startswith("1."):
            module = module.replace("numpy._core.", "numpy.core.")
        return super().find_class(module, name)
