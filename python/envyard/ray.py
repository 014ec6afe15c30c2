"""One vector env spread over a Ray cluster: an ordinary pool, each of whose chunks is a pool in an actor."""

from __future__ import annotations

import dataclasses
import functools
import operator
from typing import Any

from . import _actors, _gymnasium
from ._errors import EnvError
from ._making import EnvConfig, EnvSource
from ._option_types import Unpack, VectorOptions
from ._parallel import ParallelVecEnv
from ._script_state import ScriptState
from ._vec_env import VecEnv

__all__ = ["RayParallelVecEnv", "RayVecEnv", "make_parallel_vec", "make_vec"]

_MOST_SHARDS = 1024


def make_vec(
    env: EnvSource | None = None, num_envs: int | None = None, shards: int = 2, **options: Unpack[VectorOptions]
) -> RayVecEnv:
    """`envyard.make_vec`, with the envs dealt out to `shards` actors on the cluster's nodes in turn.

    `workers` counts the threads or processes of each shard; by default the shards of a node share its CPUs.
    """
    config = _sharded(EnvConfig.of_many(env, num_envs, options).with_gymnasiums_defaults(), shards)
    return RayVecEnv(config, config.build())


def make_parallel_vec(
    env: EnvSource | None = None, num_envs: int | None = None, shards: int = 2, **options: Unpack[VectorOptions]
) -> RayParallelVecEnv:
    """`envyard.make_parallel_vec`, with the worlds dealt out as in `make_vec`."""
    config = _sharded(EnvConfig.of_many(env, num_envs, options), shards)
    return RayParallelVecEnv(config, config.build())


def _sharded(whole: EnvConfig, shards: int) -> _ShardedConfig:
    if not 1 <= operator.index(shards) <= _MOST_SHARDS:
        raise ValueError(f"shards must be between 1 and {_MOST_SHARDS}, not {shards}")
    if whole.options.get("render_mode") == "human":
        raise ValueError('shards cannot show a window; use render_mode="rgb_array"')
    return _ShardedConfig(whole.env, whole.options, shards=shards)


@dataclasses.dataclass(frozen=True)
class _ShardedConfig(EnvConfig):
    """A configuration whose pool has its envs in actors."""

    shards: int = 2

    @functools.cached_property
    def handles(self) -> list[_actors.ShardHandle]:
        """Empty until the pool is built."""
        return []

    def _launch(self) -> list[_actors.ShardHandle]:
        num_envs = self.options["num_envs"]
        count = min(self.shards, num_envs)
        bounds = [num_envs * index // count for index in range(count + 1)]
        script = ScriptState.for_envs(self)
        self.handles.extend(
            [_actors.ShardHandle(self.of_shard(envs), script, self.handles) for envs in map(range, bounds, bounds[1:])]
        )
        try:
            _actors.start(self.handles)
        except ConnectionError as loss:
            raise EnvError(str(loss)) from None
        return self.handles

    def arguments(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        env, options, context = super().arguments()
        return env, options, {**context, "shards": self._launch}

    def build(self) -> Any:
        try:
            return super().build()
        except BaseException as cause:
            for handle in self.handles:
                handle.stop(cause)
            raise


_Spread = _ShardedConfig
"""The name under which pickles of release 0.1.0 hold it."""


class RayVecEnv(VecEnv, _gymnasium.VectorEnv):
    """A `VecEnv` whose envs are in Ray actors. `make_vec` builds one. Its results equal those of a local pool."""

    _config: _ShardedConfig

    @property
    def nodes(self) -> list[str | None]:
        """The id of the node on which each shard runs."""
        return [handle.node for handle in self._config.handles]

    def __enter__(self) -> RayVecEnv:
        return self


class RayParallelVecEnv(RayVecEnv, ParallelVecEnv):
    """A `ParallelVecEnv` whose worlds are in Ray actors. `make_parallel_vec` builds one."""
