"""A fast, exact runtime for reinforcement-learning environments."""

from ._check import Finding, Report, check
from ._env import Env, make
from ._errors import EnvError, EnvTimeoutError, SnapshotError, UnknownEnvError
from ._native import __version__
from ._native import ids as native_ids
from ._vec_env import VecEnv, make_vec

__all__ = [
    "Env",
    "EnvError",
    "EnvTimeoutError",
    "Finding",
    "Report",
    "SnapshotError",
    "UnknownEnvError",
    "VecEnv",
    "__version__",
    "check",
    "make",
    "make_vec",
    "native_ids",
]
