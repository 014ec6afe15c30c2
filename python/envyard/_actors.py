"""The Ray actors that hold a pool's shards: placing them, reaching them and replacing them.

What is said to them is Rust's affair, in `crates/pool/src/shards`, and so are all rules about episodes.
"""

from __future__ import annotations

import collections
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
import ray.util.client
from ray.exceptions import ActorUnschedulableError, GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _connection
from ._errors import EnvError
from ._making import EnvConfig
from ._script_state import ScriptState

_log = logging.getLogger("envyard")
_SECONDS_TO_WARN = 30.0
# How long a reset waits for a shard to finish a call that its caller has walked away from.
_SECONDS_TO_SETTLE = 5.0


class _ShardConfig(EnvConfig):
    """One shard. Autoreset, first-ready batches and filters that mix envs are left to the caller."""

    def arguments(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        env, options, context = super().arguments()
        return env, {**options, "autoreset_mode": "Disabled", "batch_size": None}, {**context, "is_shard": True}


class _ShardActor:
    """The actor. Errors come back as values, so that Ray neither wraps nor logs them."""

    server: _connection.Server | None = None

    def build(self, config: EnvConfig, script: ScriptState) -> tuple[bytes, int] | Exception:
        try:
            script.apply(config)
            # With `workers=0` only the configuration holds the factories, which a restart needs.
            self.config, self.pool, self.buffer = config, config.build(), _connection.SharedBuffer()
            self.host = config.native.ShardHost(self.pool, self.buffer.allocate)
            return self.host.describe(), len(self.buffer.bytes)
        except Exception as error:
            return error

    def settle(self) -> None:
        if self.server is not None and self.server.has_caller:
            self.server.join()

    def listen(self, place: tuple[int, int]) -> _connection.Endpoint:
        self.server = _connection.Server(ray.util.get_node_ip_address(), self.buffer, self.host.answer, place)
        return self.server.endpoint

    def answer(self, request: bytes) -> tuple[bytes, list[tuple[int, _connection.Bytes]]]:
        reply, changed = self.host.answer(request)
        return reply, [(start, self.buffer.bytes[start:end].copy()) for start, end in changed]

    def close(self) -> Exception | None:
        self.settle()
        try:
            self.pool.close()
        except EnvError as error:
            return error
        return None


class ShardHandle:
    """The way to one shard, as Rust uses it. A lost actor shows as `ConnectionError` in the next reply."""

    description: bytes
    buffer: _connection.Bytes

    def __init__(self, config: EnvConfig, script: ScriptState, handles: Sequence[ShardHandle]) -> None:
        self.config, self.script, self.handles = config, script, handles
        self.node: str | None = None
        self.actor: Any = None
        # Without one, requests go through Ray.
        self.connection: _connection.Connection | None = None
        # The connection or Ray's future, while a reply is due.
        self.due: Any = None
        self.closing: Any = None
        self.loss = "the shard has not started"

    def launch(self, node: Mapping[str, Any], neighbours: int) -> Any:
        """Builds the envs on `node`. The actor reserves no CPU, so it never waits for one after a loss."""
        self.node = node["NodeID"]
        # Ray ignores a soft affinity for such an actor.
        placement = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        self.actor = ray.remote(_ShardActor).options(num_cpus=0, scheduling_strategy=placement).remote()
        options = {"workers": max(1, int(node["Resources"].get("CPU", 1)) // neighbours), **self.config.options}
        return self.actor.build.remote(_ShardConfig(self.config.env, options, self.config.first_env), self.script)

    def connect(self) -> None:
        """Under Ray Client the actors are on a network that the caller does not share."""
        if not ray.util.client.ray.is_connected():
            actor, neighbours = self.actor, [handle for handle in self.handles if handle.node == self.node]
            endpoint = ray.get(actor.listen.remote((neighbours.index(self), len(neighbours))))
            self.connection = _connection.connect(endpoint, lambda: ray.get(actor.__ray_ready__.remote()))
        self.buffer = np.zeros(len(self.buffer), np.uint8) if self.connection is None else self.connection.buffer
        self.due = None

    def send(self, request: bytes) -> None:
        if self.due is not None:
            self.stop("an earlier call was interrupted")
        if self.connection is not None:
            self.due = self.connection
            try:
                self.connection.send(request)
            except (RayError, OSError) as cause:
                self.stop(cause)
        elif self.actor is not None:
            self.due = self.actor.answer.remote(request)

    def is_ready(self) -> bool:
        return self.connection is None or self.connection.is_ready()

    def wait_any(self, shards: Sequence[int]) -> None:
        handles = [self.handles[index] for index in shards]
        connections = [
            handle.connection for handle in handles if handle.connection is not None and handle.due is not None
        ]
        if len(connections) == len(handles) and not _connection.wait_any(connections, 1.0):
            for handle in handles:
                try:
                    ray.get(handle.actor.__ray_ready__.remote())
                except RayError as cause:
                    handle.stop(cause)

    def receive(self) -> _connection.Bytes:
        if self.actor is not None:
            try:
                reply = self._relayed() if self.connection is None else self.connection.receive()
                self.due = None
                return reply
            except (RayError, OSError) as cause:
                self.stop(cause)
        raise ConnectionError(self.loss)

    def _relayed(self) -> _connection.Bytes:
        reply, parts = ray.get(self.due)
        for start, part in parts:
            self.buffer[start : start + len(part)] = part
        return np.frombuffer(reply, np.uint8)

    def reconnect(self) -> bool:
        """Returns whether that took a new actor."""
        if self.actor is not None and self.due is not None:
            self._disconnect()
            try:
                ray.get(self.actor.settle.remote(), timeout=_SECONDS_TO_SETTLE)
                self.connect()
            except RayError as cause:
                _log.warning("%s have not finished an interrupted call, and are built anew: %s", self._envs, cause)
                self.stop(cause)
        if self.actor is not None:
            return False
        start([self])
        return True

    def start_closing(self) -> None:
        if self.actor is not None and self.closing is None and ray.is_initialized():
            self._disconnect()
            self.closing = self.actor.close.remote()

    def close(self) -> None:
        self.start_closing()
        failure = None
        try:
            if self.actor is not None and ray.is_initialized():
                failure = self._wait_until_closed()
        except RayError as cause:
            _log.warning("%s were lost with their actor before they had closed: %s", self._envs, cause)
        finally:
            self.stop("the envs are closed")
        if failure is not None:
            raise failure

    @property
    def _envs(self) -> str:
        first, count = self.config.first_env, self.config.options["num_envs"]
        return f"envs {first} to {first + count - 1}"

    def _wait_until_closed(self) -> Any:
        """Waits until Ctrl-C at most. The option `timeout` bounds the wait from within the shard."""
        try:
            return ray.get(self.closing, timeout=_SECONDS_TO_WARN)
        except GetTimeoutError:
            _log.warning("%s have not finished closing for %d s", self._envs, _SECONDS_TO_WARN)
        return ray.get(self.closing)

    def _disconnect(self) -> None:
        if self.connection is not None:
            self.connection.close()
        self.connection = None

    def stop(self, cause: object) -> None:
        """Ends the actor, and notes why."""
        self.loss = f"{self._envs} were lost with their actor: {cause}"
        self._disconnect()
        actor, self.actor, self.due = self.actor, None, None
        if actor is not None and ray.is_initialized():
            ray.kill(actor)


def _nodes() -> list[dict[str, Any]]:
    """The live nodes, leaving out those without CPUs, such as many a head node."""
    if not ray.is_initialized():
        ray.init()
    nodes = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda node: node["NodeID"])
    return [node for node in nodes if node["Resources"].get("CPU")] or nodes


def _launch(waiting: Sequence[ShardHandle], shunned: set[str | None]) -> list[Any]:
    """Launches on the least busy nodes, and if it can, on none where a shard has just been lost."""
    everyone = waiting[0].handles
    nodes = [node for node in _nodes() if node["NodeID"] not in shunned]
    if not nodes:
        raise ConnectionError(waiting[0].loss)
    suspects = {handle.node for handle in everyone if handle.actor is None}
    nodes = [node for node in nodes if node["NodeID"] not in suspects] or nodes
    load = collections.Counter(handle.node for handle in everyone if handle.actor is not None)
    homes = []
    for _ in waiting:
        homes.append(min(nodes, key=lambda node: load[node["NodeID"]]))
        load[homes[-1]["NodeID"]] += 1
    return [handle.launch(node, load[node["NodeID"]]) for handle, node in zip(waiting, homes)]


def start(handles: Sequence[ShardHandle]) -> None:
    """Builds these shards. Ray lists a dead node for some seconds, so a shard may have to try another."""
    shunned: set[str | None] = set()
    try:
        while waiting := [handle for handle in handles if handle.actor is None]:
            for handle, reply in zip(waiting, _launch(waiting, shunned)):
                try:
                    built = ray.get(reply)
                    if isinstance(built, Exception):
                        raise built
                    handle.description, handle.buffer = built[0], np.zeros(built[1], np.uint8)
                    handle.connect()
                except RayError as cause:
                    handle.stop(cause)
                    is_alive = any(node["NodeID"] == handle.node for node in _nodes())
                    if is_alive and not isinstance(cause, ActorUnschedulableError):
                        raise ConnectionError(handle.loss) from None
                    shunned.add(handle.node)
    except BaseException as cause:
        for handle in handles:
            if handle.actor is not None:
                handle.stop(cause)
        raise
