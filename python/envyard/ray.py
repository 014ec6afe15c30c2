"""One vector env spread over a Ray cluster: each shard is an actor that holds one of our pools."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
import ray.util.client
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _batches, _line
from ._errors import EnvError
from ._making import EnvSource, Order
from ._vec_env import Flags, Infos, LazyVectorEnv, VecEnv

__all__ = ["RayVecEnv", "make_vec"]


def make_vec(env: EnvSource, num_envs: int | None = None, shards: int = 2, **options: Any) -> RayVecEnv:
    """`envyard.make_vec`, with the envs dealt out to `shards` actors on the cluster's nodes in turn.

    `workers` counts the threads or processes of each shard; by default the shards of a node share its CPUs.
    """
    return RayVecEnv(Order.of_many(env, num_envs, options), shards)


class _Host:
    """The actor. Errors come back as values, so that Ray neither wraps nor logs them."""

    server: threading.Thread | None = None

    def listen(self) -> tuple[Any, bytes]:
        if self.server is not None:
            self.server.join()  # A step that the caller walked away from must not run beside later calls.
        self.server, invitation = _line.listen(ray.util.get_node_ip_address(), self.run)
        return invitation

    def run(self, name: str, *arguments: Any) -> Any:
        try:
            return getattr(self, name)(*arguments)
        except Exception as error:
            return error

    def build(self, order: Order) -> dict[str, Any]:
        self.envs = VecEnv(order, order.build())
        names = ["single_observation_space", "single_action_space", "metadata", "render_mode", "spec", "backend"]
        return {name: getattr(self.envs, name) for name in names}

    def forward(self, method: str, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
        return getattr(self.envs, method)(*arguments, **named)

    def step(self, actions: Any) -> Any:
        return self.envs.step(actions)

    def check(self, actions: Any) -> None:
        self.envs._pool.check_actions(actions)

    def resume(self, seeds: list[int | None], ended: list[int]) -> Any:
        result = self.envs.reset(seed=seeds)
        self.envs._pool.end_episodes(ended)
        return result


class _Shard:
    """Some consecutive envs, and what is needed to go on if their actor is lost."""

    def __init__(self, order: Order, rows: range) -> None:
        self.order, self.rows = order, rows
        self.actor: Any = None
        # Steps go this way, where the actor can be reached directly.
        self.line: _line.Line | None = None
        self.awaits_step = False
        self.node: str | None = None
        self.losses = 0
        self.loss = EnvError("the shard has not started")
        self.seeds: list[int | None] = [None] * len(rows)
        self.observations: Any = None
        # Under next-step autoreset, the envs whose next step is a reset.
        self.ended = np.zeros(len(rows), bool)

    def part(self, each: Any) -> Any:
        return each[self.rows.start : self.rows.stop]

    def start(self, node: Mapping[str, Any], neighbours: int) -> Any:
        """Builds the envs on `node`. The actor reserves no CPU, so it never waits for one after a loss."""
        self.node = node["NodeID"]
        # Ray ignores a soft affinity for such an actor.
        placement = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        self.actor = ray.remote(_Host).options(num_cpus=0, scheduling_strategy=placement).remote()
        options = {"workers": max(1, int(node["Resources"].get("CPU", 1)) // neighbours), **self.order.options}
        return self.send("build", Order(self.order.env, options, self.rows.start))

    def send(self, name: str, *arguments: Any) -> Any:
        return self.actor.run.remote(name, *arguments)

    def connect(self) -> None:
        """Opens a new line. Under Ray Client the actors are on a network that the caller does not share."""
        self.hang_up()
        if not ray.util.client.ray.is_connected() and isinstance(
            invitation := self.receive(self.send("listen")), tuple
        ):
            actor = self.actor
            with contextlib.suppress(RayError):
                self.line = _line.connect(invitation[0], invitation[1], lambda: ray.get(actor.__ray_ready__.remote()))

    def hang_up(self) -> None:
        if self.line is not None:
            self.line.close()
        self.line, self.awaits_step = None, False

    def send_step(self, actions: Any) -> Any:
        if self.line is None:
            return self.send("step", actions)
        self.awaits_step = True
        # A loss shows in the reply.
        with contextlib.suppress(OSError, RayError):
            self.line.send(("step", actions))
        return self.line

    def receive(self, reply: Any) -> Any:
        """The result or the exception. After a loss there is no actor."""
        try:
            if not isinstance(reply, _line.Line):
                return ray.get(reply)
            result, self.awaits_step = reply.receive(), False
            return result
        except (RayError, OSError) as cause:
            self.stop()
            self.loss = EnvError(f"envs {self.rows.start} to {self.rows.stop - 1} were lost with their actor: {cause}")
            self.loss.env_index = self.rows.start
            return self.loss

    def stop(self) -> None:
        self.hang_up()
        if self.actor is not None:
            ray.kill(self.actor)
        self.actor = None


def _nodes() -> list[dict[str, Any]]:
    """The live nodes, leaving out those without CPUs, such as many a head node."""
    if not ray.is_initialized():
        ray.init()
    nodes = sorted((node for node in ray.nodes() if node["Alive"]), key=lambda node: node["NodeID"])
    return [node for node in nodes if node["Resources"].get("CPU")] or nodes


def _raise_any(results: Sequence[Any]) -> Sequence[Any]:
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


class RayVecEnv(LazyVectorEnv):
    """Envs in Ray actors that step together. `make_vec` builds one. Its results equal those of a local pool."""

    backend: str

    def __init__(self, order: Order, shards: int) -> None:
        self._shards: list[_Shard] = []
        self.num_envs = order.options["num_envs"]
        if shards < 1 or self.num_envs < 1:
            raise ValueError(f"num_envs and shards must be at least 1, not {self.num_envs} and {shards}")
        if order.options.get("batch_size") is not None:
            raise ValueError("shards do not offer first-ready batches, so `batch_size` cannot be given")
        count = min(shards, self.num_envs)
        bounds = [self.num_envs * index // count for index in range(count + 1)]
        self._shards = [_Shard(order.of_shard(rows), rows) for rows in map(range, bounds, bounds[1:])]
        self._sizes = [len(shard.rows) for shard in self._shards]
        self._restarts = order.options.get("restarts", 0)
        self._unusable: str | None = "the envs must all be reset first"
        try:
            facts = self._start(self._shards)
            for shard, own in zip(self._shards, facts):
                if any(own[name] != facts[0][name] for name in ("single_observation_space", "single_action_space")):
                    raise ValueError(f"the spaces of env {shard.rows.start} are not those of the first env")
        except BaseException:
            self.close()
            raise
        vars(self).update(facts[0])
        self.autoreset_mode: AutoresetMode = self.metadata["autoreset_mode"]

    @property
    def nodes(self) -> list[str | None]:
        """The id of the node on which each shard runs."""
        return [shard.node for shard in self._shards]

    def _start(self, shards: Sequence[_Shard]) -> Sequence[Any]:
        """Starts these shards on the least busy nodes. Ray may still list a node that has just been lost."""
        facts: dict[_Shard, Any] = {}
        while waiting := [shard for shard in shards if shard not in facts]:
            nodes = _nodes()
            suspects = {shard.node for shard in self._shards if shard.actor is None}
            nodes = [node for node in nodes if node["NodeID"] not in suspects] or nodes
            load = collections.Counter(shard.node for shard in self._shards if shard.actor is not None)
            homes = []
            for _ in waiting:
                homes.append(min(nodes, key=lambda node: load[node["NodeID"]]))
                load[homes[-1]["NodeID"]] += 1
            replies = [shard.start(node, load[node["NodeID"]]) for shard, node in zip(waiting, homes)]
            results = [shard.receive(reply) for shard, reply in zip(waiting, replies)]
            alive = {node["NodeID"] for node in _nodes()}
            for shard, result in zip(waiting, results):
                if shard.actor is not None or shard.node in alive or not alive:
                    facts[shard] = _raise_any([result])[0]
        for shard in shards:
            shard.connect()
        return [facts[shard] for shard in shards]

    def _ask(self, name: str, arguments: Sequence[Sequence[Any] | None]) -> list[Any]:
        """Each shard's result or exception. A shard without arguments is not asked."""
        if self.closed:
            raise RuntimeError("the envs are closed")
        for shard in self._shards:
            if shard.awaits_step:  # Ctrl-C has left a reply on the line.
                shard.connect()
        _raise_any([shard.loss for shard in self._shards if shard.actor is None])
        replies = [None if own is None else shard.send(name, *own) for shard, own in zip(self._shards, arguments)]
        return [None if reply is None else shard.receive(reply) for shard, reply in zip(self._shards, replies)]

    def _expect_running(self) -> None:
        if self._unusable and not self.closed:
            raise RuntimeError(self._unusable)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Infos]:
        """Starts new episodes: in all envs, or in those of `options["reset_mask"]`. Env `i` gets `seed + i`."""
        seeds, mask = _batches.seeds_of(seed, self.num_envs), _batches.mask_of(options, self.num_envs)
        if not mask.all():
            self._expect_running()
        elif not self.closed and (lost := [shard for shard in self._shards if shard.actor is None]):
            self._start(lost)
            for shard in lost:
                # Their streams are gone, and their first seeds would replay old episodes.
                shard.losses += 1
                seeds[shard.rows.start : shard.rows.stop] = [
                    derived if given is None else given for given, derived in zip(shard.part(seeds), _new_seeds(shard))
                ]

        def call(shard: _Shard) -> Any:
            own = {**options, "reset_mask": shard.part(mask)} if options and "reset_mask" in options else options
            return ("reset", (), {"seed": shard.part(seeds), "options": own}) if shard.part(mask).any() else None

        before, self._unusable = self._unusable, "an earlier call failed, so all envs must be reset first"
        results = self._ask("forward", [call(shard) for shard in self._shards])
        if all(result is None or isinstance(result, ValueError | TypeError) for result in results):
            self._unusable = before
        for shard, result in zip(self._shards, _raise_any(results)):
            if result is not None:
                shard.observations, shard.ended = result[0], shard.ended & ~shard.part(mask)
                chosen = zip(shard.part(seeds), shard.part(mask), shard.seeds)
                shard.seeds = [new if is_reset and new is not None else old for new, is_reset, old in chosen]
        self._unusable = None
        return self._joined([{} if result is None else result[1] for result in results])

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """Steps every env, and returns observations, rewards, terminated, truncated and infos."""
        self._expect_running()
        parts = [(part,) for part in _batches.split(self.single_action_space, actions, self._sizes)]
        awaits_reset = self.autoreset_mode is AutoresetMode.DISABLED and any(it.ended.any() for it in self._shards)
        # No shard may move if another would refuse. Plainly good actions are spared the extra round trip.
        if awaits_reset or not _batches.is_plainly_valid(self.single_action_space, actions):
            _raise_any([it for it, shard in zip(self._ask("check", parts), self._shards) if shard.actor is not None])
        # This stays if a shard fails, or if Ctrl-C comes while they step.
        self._unusable = "an earlier call failed, so all envs must be reset first"
        replies = [None if it.actor is None else it.send_step(*part) for it, part in zip(self._shards, parts)]
        results: list[Any] = [
            it.loss if reply is None else it.receive(reply) for it, reply in zip(self._shards, replies)
        ]
        for index, shard in enumerate(self._shards):
            if shard.actor is None and shard.losses < self._restarts:
                results[index] = self._replace(shard, str(results[index]))
        for shard, (observations, _, terminated, truncated, _) in zip(self._shards, _raise_any(results)):
            shard.observations = observations
            if self.autoreset_mode is not AutoresetMode.SAME_STEP:
                shard.ended = terminated | truncated
        self._unusable = None
        rewards, terminated, truncated = (np.concatenate([result[at] for result in results]) for at in (1, 2, 3))
        observations, infos = self._joined([result[4] for result in results])
        return observations, rewards, terminated, truncated, infos

    def _replace(self, shard: _Shard, cause: str) -> Any:
        """Builds a lost shard anew, and reports its episodes as truncated, as a pool does for a failed env."""
        shard.losses += 1
        self._start([shard])
        size, space, cut = len(shard.rows), self.single_observation_space, ~shard.ended
        is_same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        reply = shard.send("resume", _new_seeds(shard), [] if is_same_step else np.flatnonzero(cut).tolist())
        observations, infos = _raise_any([shard.receive(reply)])[0]
        everyone = np.ones(size, bool)
        marks = {"restarted": everyone, "restart_cause": np.full(size, cause, object)}
        marks |= {f"_{key}": everyone for key in marks}
        if is_same_step:
            last = np.fromiter(iterate(batch_space(space, size), _batches.join(space, [shard.observations])), object)
            infos = infos | {"final_obs": last, "_final_obs": everyone, "final_info": marks, "_final_info": everyone}
        else:
            observations, infos = _batches.choose(space, cut, shard.observations, observations), marks
        return observations, np.zeros(size), ~everyone, cut, infos

    def _joined(self, infos: Sequence[Infos]) -> tuple[Any, Infos]:
        observations = _batches.join(self.single_observation_space, [shard.observations for shard in self._shards])
        return observations, _batches.join_infos(infos, self._sizes)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of each env, or reads an attribute that is no method."""
        results = self._ask("forward", [("call", (name, *args), kwargs)] * len(self._shards))
        return tuple(value for values in _raise_any(results) for value in values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each env. As in Gymnasium, a method is called."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env. A list or tuple gives each its own value."""
        each = _batches.one_for_each(values, self.num_envs)
        _raise_any(self._ask("forward", [("set_attr", (name, shard.part(each)), {}) for shard in self._shards]))

    def render(self) -> tuple[Any, ...]:
        """Each env's picture or text."""
        return self.call("render")

    def close_extras(self, **kwargs: Any) -> None:
        """Closes every env, and ends the actors."""
        if ray.is_initialized():
            alive = [shard for shard in self._shards if shard.actor is not None]
            with contextlib.suppress(RayError):
                ray.get([shard.send("forward", "close", (), {}) for shard in alive], timeout=1.8)
            for shard in alive:
                shard.stop()

    def __enter__(self) -> RayVecEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _new_seeds(shard: _Shard) -> list[int | None]:
    """Seeds for rebuilt envs, which follow from their last ones but do not replay their episodes."""
    sequences = (
        None if seed is None else np.random.SeedSequence(seed, spawn_key=(shard.losses,)) for seed in shard.seeds
    )
    return [None if sequence is None else int(sequence.generate_state(1)[0]) for sequence in sequences]
