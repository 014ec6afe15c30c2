"""Our Flatland for code that was written for flatland-rl."""

from ._rail_env import RailEnv
from ._trees import NativeTreeObs

__all__ = ["NativeTreeObs", "RailEnv"]
