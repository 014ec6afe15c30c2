"""A fast, exact runtime for reinforcement-learning environments."""

import importlib
from typing import TYPE_CHECKING, Any

from ._aec import AECVecEnv, make_aec, make_aec_vec
from ._check import Finding, Report, check
from ._crashes import replay
from ._env import Env, make
from ._errors import EnvError, EnvTimeoutError, SnapshotError, UnknownEnvError
from ._native import __version__
from ._option_types import Options, VectorOptions
from ._parallel import ParallelVecEnv, make_parallel, make_parallel_vec
from ._vec_env import VecEnv, make_vec
from ._wheels import native_ids

if TYPE_CHECKING:
    from ._aec_env import AECEnv as AECEnv
    from ._parallel_env import ParallelEnv as ParallelEnv

__all__ = [
    "AECVecEnv",
    "Env",
    "EnvError",
    "EnvTimeoutError",
    "Finding",
    "Options",
    "ParallelVecEnv",
    "Report",
    "SnapshotError",
    "UnknownEnvError",
    "VecEnv",
    "VectorOptions",
    "__version__",
    "check",
    "make",
    "make_aec",
    "make_aec_vec",
    "make_parallel",
    "make_parallel_vec",
    "make_vec",
    "native_ids",
    "replay",
]


def __getattr__(name: str) -> Any:
    """Imports each framework only for those who use it."""
    if name in ("flatland", "ray", "rllib", "sb3", "tianshou"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "AECEnv":
        return importlib.import_module(f"{__name__}._aec_env").AECEnv
    if name != "ParallelEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._parallel_env import ParallelEnv

    return ParallelEnv
