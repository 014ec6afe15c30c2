"""One vector env spread over a Ray cluster: an ordinary pool, each of whose chunks is a pool in an actor."""

from __future__ import annotations

import dataclasses
from typing import Any

from . import _actors
from ._errors import EnvError
from ._making import EnvSource, Order
from ._vec_env import VecEnv

__all__ = ["RayVecEnv", "make_vec"]


def make_vec(env: EnvSource | None = None, num_envs: int | None = None, shards: int = 2, **options: Any) -> RayVecEnv:
    """`envyard.make_vec`, with the envs dealt out to `shards` actors on the cluster's nodes in turn.

    `workers` counts the threads or processes of each shard; by default the shards of a node share its CPUs.
    """
    whole = Order.of_many(env, num_envs, options)
    order = _Spread(whole.env, whole.options, shards=shards)
    return RayVecEnv(order, order.build())


@dataclasses.dataclass(frozen=True)
class _Spread(Order):
    """An order whose pool has its envs in actors."""

    shards: int = 2

    def build(self) -> Any:
        num_envs = self.options["num_envs"]
        if self.shards < 1 or num_envs < 1:
            raise ValueError(f"num_envs and shards must be at least 1, not {num_envs} and {self.shards}")
        count = min(self.shards, num_envs)
        bounds = [num_envs * index // count for index in range(count + 1)]
        links: list[_actors.Link] = []
        for part in map(self.of_shard, map(range, bounds, bounds[1:])):
            links.append(_actors.Link(part, links))
        try:
            _actors.start(links)
        except ConnectionError as loss:
            raise EnvError(str(loss)) from None
        vars(self)["links"] = links
        try:
            return super().build()
        except BaseException as cause:
            for link in links:
                link.stop(cause)
            raise

    def arguments(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        env, options, context = super().arguments()
        return env, options, {**context, "shards": vars(self)["links"]}


class RayVecEnv(VecEnv):
    """Envs in Ray actors that step together. `make_vec` builds one. Its results equal those of a local pool."""

    @property
    def _links(self) -> list[_actors.Link]:
        return list(vars(self._order)["links"])

    @property
    def nodes(self) -> list[str | None]:
        """The id of the node on which each shard runs."""
        return [link.node for link in self._links]

    def __enter__(self) -> RayVecEnv:
        return self
