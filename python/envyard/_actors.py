"""The Ray actors that hold a pool's shards: placing them, reaching them and replacing them.

What is said to them is Rust's affair, in `crates/pool/src/shards`, and so are all rules about episodes.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
import ray.util.client
from ray.exceptions import ActorUnschedulableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _line
from ._errors import EnvError
from ._making import EnvConfig
from ._vec_env import VecEnv

# How long a shard gets to finish a call that its caller has walked away from, and to close its envs.
_SECONDS_TO_SETTLE = 5.0
_SECONDS_TO_CLOSE = 1.8


class _Part(EnvConfig):
    """The configuration of a shard. Autoreset, first-ready batches and filters that mix envs are the caller's."""

    def arguments(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        env, options, context = super().arguments()
        return env, {**options, "autoreset_mode": "Disabled", "batch_size": None}, {**context, "is_shard": True}


class _Host:
    """The actor. Errors come back as values, so that Ray neither wraps nor logs them."""

    server: _line.Server | None = None

    def build(self, config: EnvConfig) -> tuple[bytes, int] | Exception:
        try:
            self.envs, self.room = VecEnv(config, config.build()), _line.Room()
            self.host = self.envs._pool.host(self.room.allocate)
            return self.host.describe(), len(self.room.bytes)
        except Exception as error:
            return error

    def settle(self) -> None:
        if self.server is not None and self.server.has_caller:
            self.server.join()

    def listen(self, place: tuple[int, int]) -> _line.Invitation:
        self.server = _line.Server(ray.util.get_node_ip_address(), self.room, self.host.answer, place)
        return self.server.invitation

    def answer(self, request: bytes) -> tuple[bytes, list[tuple[int, _line.Bytes]]]:
        reply, changed = self.host.answer(request)
        return reply, [(start, self.room.bytes[start:end].copy()) for start, end in changed]

    def close(self) -> Exception | None:
        try:
            self.envs.close()
        except EnvError as error:
            return error
        return None


class Link:
    """The way to one shard, as Rust uses it. A lost actor shows as `ConnectionError` in the next reply."""

    description: bytes
    room: _line.Bytes

    def __init__(self, config: EnvConfig, links: Sequence[Link]) -> None:
        self.config, self.links = config, links
        self.node: str | None = None
        self.actor: Any = None
        # Without one, requests go through Ray.
        self.line: _line.Line | None = None
        # The line or Ray's future, while a reply is due.
        self.due: Any = None
        self.closing: Any = None
        self.loss = "the shard has not started"

    def launch(self, node: Mapping[str, Any], neighbours: int) -> Any:
        """Builds the envs on `node`. The actor reserves no CPU, so it never waits for one after a loss."""
        self.node = node["NodeID"]
        # Ray ignores a soft affinity for such an actor.
        placement = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        self.actor = ray.remote(_Host).options(num_cpus=0, scheduling_strategy=placement).remote()
        options = {"workers": max(1, int(node["Resources"].get("CPU", 1)) // neighbours), **self.config.options}
        return self.actor.build.remote(_Part(self.config.env, options, self.config.first_env))

    def connect(self) -> None:
        """Under Ray Client the actors are on a network that the caller does not share."""
        if not ray.util.client.ray.is_connected():
            actor, neighbours = self.actor, [link for link in self.links if link.node == self.node]
            invitation = ray.get(actor.listen.remote((neighbours.index(self), len(neighbours))))
            self.line = _line.connect(invitation, lambda: ray.get(actor.__ray_ready__.remote()))
        self.room = np.zeros(len(self.room), np.uint8) if self.line is None else self.line.room
        self.due = None

    def send(self, request: bytes) -> None:
        if self.due is not None:
            self.stop("an earlier call was interrupted")
        if self.line is not None:
            self.due = self.line
            try:
                self.line.send(request)
            except (RayError, OSError) as cause:
                self.stop(cause)
        elif self.actor is not None:
            self.due = self.actor.answer.remote(request)

    def is_ready(self) -> bool:
        return self.line is None or self.line.is_ready()

    def wait_any(self, shards: Sequence[int]) -> None:
        links = [self.links[index] for index in shards]
        lines = [link.line for link in links if link.line is not None and link.due is not None]
        if len(lines) == len(links) and not _line.wait_any(lines, 1.0):
            for link in links:
                try:
                    ray.get(link.actor.__ray_ready__.remote())
                except RayError as cause:
                    link.stop(cause)

    def receive(self) -> _line.Bytes:
        if self.actor is not None:
            try:
                reply = self._relayed() if self.line is None else self.line.receive()
                self.due = None
                return reply
            except (RayError, OSError) as cause:
                self.stop(cause)
        raise ConnectionError(self.loss)

    def _relayed(self) -> _line.Bytes:
        reply, parts = ray.get(self.due)
        for start, part in parts:
            self.room[start : start + len(part)] = part
        return np.frombuffer(reply, np.uint8)

    def mend(self) -> bool:
        """Returns whether that took a new actor."""
        if self.actor is not None and self.due is not None:
            self._hang_up()
            try:
                ray.get(self.actor.settle.remote(), timeout=_SECONDS_TO_SETTLE)
                self.connect()
            except RayError as cause:
                self.stop(cause)
        if self.actor is not None:
            return False
        start([self])
        return True

    def start_closing(self) -> None:
        if self.actor is not None and self.closing is None and ray.is_initialized():
            self._hang_up()
            self.closing = self.actor.close.remote()

    def close(self) -> None:
        self.start_closing()
        failure = None
        if self.actor is not None and ray.is_initialized():
            with contextlib.suppress(RayError):
                failure = ray.get(self.closing, timeout=_SECONDS_TO_CLOSE)
        self.stop("the envs are closed")
        if failure is not None:
            raise failure

    def _hang_up(self) -> None:
        if self.line is not None:
            self.line.close()
        self.line = None

    def stop(self, cause: object) -> None:
        """Ends the actor, and notes why."""
        first, count = self.config.first_env, self.config.options["num_envs"]
        self.loss = f"envs {first} to {first + count - 1} were lost with their actor: {cause}"
        self._hang_up()
        actor, self.actor, self.due = self.actor, None, None
        if actor is not None and ray.is_initialized():
            ray.kill(actor)


def _nodes() -> list[dict[str, Any]]:
    """The live nodes, leaving out those without CPUs, such as many a head node."""
    if not ray.is_initialized():
        ray.init()
    nodes = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda node: node["NodeID"])
    return [node for node in nodes if node["Resources"].get("CPU")] or nodes


def _launch(waiting: Sequence[Link], shunned: set[str | None]) -> list[Any]:
    """Launches on the least busy nodes, and if it can, on none where a shard has just been lost."""
    everyone = waiting[0].links
    nodes = [node for node in _nodes() if node["NodeID"] not in shunned]
    if not nodes:
        raise ConnectionError(waiting[0].loss)
    suspects = {link.node for link in everyone if link.actor is None}
    nodes = [node for node in nodes if node["NodeID"] not in suspects] or nodes
    load = collections.Counter(link.node for link in everyone if link.actor is not None)
    homes = []
    for _ in waiting:
        homes.append(min(nodes, key=lambda node: load[node["NodeID"]]))
        load[homes[-1]["NodeID"]] += 1
    return [link.launch(node, load[node["NodeID"]]) for link, node in zip(waiting, homes)]


def start(links: Sequence[Link]) -> None:
    """Builds these shards. Ray lists a dead node for some seconds, so a shard may have to try another."""
    shunned: set[str | None] = set()
    try:
        while waiting := [link for link in links if link.actor is None]:
            for link, reply in zip(waiting, _launch(waiting, shunned)):
                try:
                    built = ray.get(reply)
                    if isinstance(built, Exception):
                        raise built
                    link.description, link.room = built[0], np.zeros(built[1], np.uint8)
                    link.connect()
                except RayError as cause:
                    link.stop(cause)
                    is_alive = any(node["NodeID"] == link.node for node in _nodes())
                    if is_alive and not isinstance(cause, ActorUnschedulableError):
                        raise ConnectionError(link.loss) from None
                    shunned.add(link.node)
    except BaseException as cause:
        for link in links:
            if link.actor is not None:
                link.stop(cause)
        raise
