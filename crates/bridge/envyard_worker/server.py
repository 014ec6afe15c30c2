"""Carries out requests on one worker's envs. `worker.rs` is the other end, and describes the messages."""

from __future__ import annotations

import mmap
import os
import pickle
import platform
import select
import socket
import struct
import sys
import time
import types
from typing import Any, Iterator

import numpy as np

from . import parallel, spaces
from .codec import DTYPES, decode, encode, encode_info
from .failure import Failure, describe, malformed
from .hosted import Hosted, layers, library_of
from .inspection import inspect
from .making import make
from .pickling import exact_pickle

ADVANCE = ord("A")
STEP, HOLD = 0, 3
# How long to poll for the next request before sleeping. Waking takes as long as many cheap steps.
POLL_SECONDS = 0.001
MOST_SLEEPS = 255
_NUMBERS = {float, int, np.float64, np.float32}
_FLAGS = {bool, np.bool_}
_transition = struct.Struct("=cd??").pack
_length = struct.Struct("=Q")


class Server:
    """The envs of one worker, and their columns in shared memory."""

    def __init__(self, memory: int, in_caller: bool = False) -> None:
        self.memory, self.in_caller = memory, in_caller
        # The env that is running, counted from 1, for the parent to blame if this process dies or hangs.
        self.running = memoryview(mmap.mmap(memory, 8)).cast("q")
        self.envs: list[Hosted] = []
        self.recipes: list[dict[str, Any]] = []
        self.replaced: dict[int, Hosted] = {}

    def handle(self, request: bytes) -> bytes:
        """The reply to a request."""
        replies: list[bytes] = []
        try:
            if request[0] == ADVANCE:
                self.advance(request, replies)
            else:
                name, env, *arguments = decode(request, 1)[0]
                self.running[0] = env + 1
                replies += b"V", encode(getattr(self, name)(env, *arguments))
        except BaseException as error:
            # In the caller's own process, this is the user's Ctrl-C.
            if self.in_caller and isinstance(error, KeyboardInterrupt):
                raise
            replies.append(b"E" + encode((self.running[0] - 1, *describe(error))))
        self.running[0] = 0
        return b"".join(replies)

    def advance(self, request: bytes, replies: list[bytes]) -> None:
        """Gives each env its command. This loop is the worker's whole cost for a step."""
        envs, running, write, reply = self.envs, self.running, self.write_observation, replies.append
        end = 1 + len(envs)
        seeds, options, sent = decode(request, end)[0] if len(request) > end else (None, None, ())
        actions = self.read_actions(iter(sent)) if STEP in request[1:end] else ()
        for index, command in enumerate(request[1:end]):
            if command == HOLD:
                continue
            running[0] = index + 1
            if command == STEP:
                result = envs[index].step(actions[index])
                try:
                    observation, reward, terminated, truncated, info = result
                except (TypeError, ValueError):
                    raise malformed("observation, reward, terminated, truncated and info", result) from None
                if type(reward) not in _NUMBERS or reward != reward:
                    reward = _reward(reward)
                if type(terminated) not in _FLAGS or type(truncated) not in _FLAGS:
                    terminated, truncated = _flag(terminated, "terminated"), _flag(truncated, "truncated")
                head = _transition(b"s", reward, terminated, truncated)
            else:
                head, (observation, info) = b"r", self.reset(index, seeds, options)
            if type(info) is not dict and not isinstance(info, dict):
                raise malformed("a dict as the info", info)
            reply(head + (encode_info(info) if info else b"n") + write(index, observation))

    def reset(self, index: int, seeds: list[Any] | None, options: list[Any] | None) -> tuple[Any, Any]:
        """Resets one env, with its own copy of the options."""
        seed = seeds[index] if seeds else None
        seed = None if seed is None else int.from_bytes(seed, "little")
        result = self.envs[index].reset(seed=seed, options=options[index] if options else None)
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise malformed("an observation and an info", result)
        return result[0], result[1]

    def build(self, _: int, shared: dict[str, Any], recipes: list[dict[str, Any]]) -> dict[str, Any]:
        """Builds the envs, and describes them."""
        self.recipes = [{**shared, **recipe} for recipe in recipes]
        for index, recipe in enumerate(self.recipes):
            self.running[0] = index + 1
            hosted, limit = make(recipe)
            self.envs.append(hosted)
            if index == 0:
                self.spaces = self.describe_spaces(hosted)
            self.expect_same_spaces(hosted)
        first = self.envs[0]
        return {
            "spaces": self.spaces,
            "has_agents": isinstance(first.env, parallel.World),
            "metadata": {key: value for key, value in first.metadata().items() if _travels(value)},
            "max_episode_steps": limit,
            "reward_threshold": getattr(getattr(first.env, "spec", None), "reward_threshold", None),
            "interpreter": (sys.executable, platform.python_version()),
            "library": library_of(first.env),
            "identities": [_identity(hosted.env) for hosted in self.envs],
        }

    def describe_spaces(self, hosted: Hosted) -> tuple[Any, Any]:
        """The observation space and the action space, for Rust."""
        return spaces.describe(hosted.env.observation_space), spaces.describe(hosted.env.action_space)

    def expect_same_spaces(self, hosted: Hosted) -> None:
        """Fails unless an env can share a batch with the first."""
        for name, ours, theirs in zip(("observation", "action"), self.describe_spaces(hosted), self.spaces):
            if encode(ours) != encode(theirs):
                got, first = (getattr(each.env, f"{name}_space") for each in (hosted, self.envs[0]))
                raise Failure("InvalidArgument", f"its {name} space is {got}, but an earlier env's is {first}")

    def attach(self, _: int, size: int, observations: list[Any], actions: list[Any], *stacked: bool) -> None:
        """Maps the columns, each given as its offset, dtype and shape, or as None.

        With many agents, `stacked` says whether the observations and the actions have an agent axis.
        """
        memory, env = mmap.mmap(self.memory, size), self.envs[0].env

        def columns(places: list[Any]) -> Iterator[spaces.Column]:
            return (place and np.ndarray(place[2], DTYPES[place[1]], memory, place[0]) for place in places)

        seen, chosen = columns(observations), columns(actions)
        if stacked:
            seen, chosen = (parallel.by_agent(*pair, len(env.action_space)) for pair in zip((seen, chosen), stacked))
        self.write_observation = (parallel if stacked else spaces).observation_writer(env.observation_space, seen)
        self.read_actions = spaces.action_reader(env.action_space, chosen, len(self.envs))

    def rebuild(self, index: int) -> None:
        """Replaces a failed env by a new one."""
        hosted = make(self.recipes[index])[0]
        self.expect_same_spaces(hosted)
        failed, self.envs[index] = self.envs[index], hosted
        try:
            failed.close()
        except Exception:  # Its first failure has been reported.
            pass

    def each(self, _: int, method: str, count: int) -> list[Any]:
        """What a method gives for each of the first `count` envs."""
        answers = []
        for index in range(count):
            self.running[0] = index + 1
            answers.append(getattr(self, method)(index))
        return answers

    def render(self, index: int) -> Any:
        """One env's picture or text."""
        return self.envs[index].render()

    def get(self, index: int, name: str) -> Any:
        """An attribute. A method would take a copy of the env with it, and then act on that."""
        found = self.envs[index].get(name)
        if isinstance(found, (types.MethodType, types.BuiltinMethodType)):
            raise Failure("WrongType", f"`{name}` is a method; call it")
        return found

    def set(self, index: int, name: str, value: Any) -> None:
        """Sets an attribute."""
        self.envs[index].set(name, value)

    def call(self, index: int, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Calls a method, or reads what is none."""
        if name == "envyard:inspect":
            return inspect(self.envs[index], *args)
        found = self.envs[index].get(name)
        return found(*args, **kwargs) if callable(found) else found

    def save(self, index: int) -> bytes:
        """One env's pickle."""
        return exact_pickle(self.envs[index].env)

    def load(self, index: int, data: bytes | None, keeps: bool) -> None:
        """Replaces one env by a pickled one or, for None, by the one that an earlier call has kept."""
        if data is None:
            self.envs[index] = self.replaced.pop(index, self.envs[index])
            return
        hosted = Hosted(pickle.loads(data), self.envs[index].render_mode)
        self.expect_same_spaces(hosted)
        if keeps:
            self.replaced[index] = self.envs[index]
        self.envs[index] = hosted

    def forget(self, _: int) -> None:
        """Drops the envs that `load` has kept."""
        self.replaced.clear()

    def close(self, _: int) -> None:
        """Closes every env, and then raises the first error."""
        envs, self.envs, errors = self.envs, [], []
        for index, hosted in enumerate(envs):
            self.running[0] = index + 1
            try:
                hosted.close()
            except Exception as error:
                errors.append((index, error))
        for index, first in errors:
            self.running[0] = index + 1
            raise first


def _reward(value: Any) -> float:
    reward = float(spaces.converted(value, np.dtype(float), (), "reward"))
    if reward != reward:
        raise Failure("MalformedResult", "expected a number as the reward, got NaN")
    return reward


def _flag(value: Any, name: str) -> bool:
    return bool(spaces.converted(value, np.dtype(bool), (), f"flag `{name}`"))


def _travels(value: Any) -> bool:
    try:
        return bool(encode(value))
    except Failure:
        return False


def _identity(env: Any) -> str:
    """What tells the envs of different factories apart, and is the same in every process."""
    spec = getattr(getattr(env, "unwrapped", env), "spec", None)
    return " of ".join(type(layer).__name__ for layer in layers(env)) + f" {getattr(spec, 'id', '')}".rstrip()


def serve(parent: socket.socket, memory: int) -> None:
    """Answers requests until the parent closes its end, and then closes the envs."""
    # Once glibc has freed a block this large, it stops handing each picture's memory back and faulting it in anew.
    bytes(8 << 20)
    server = Server(memory)
    poller = select.poll()
    poller.register(parent, select.POLLIN)
    poll, clock, give_way, receive, send = poller.poll, time.monotonic, os.sched_yield, parent.recv, parent.sendall
    # Polling is a waste while the caller's pauses outlast it, and on a busy machine each turn of it loses a whole
    # time slice. So after it has failed we sleep through some requests at once, ever more if it keeps failing.
    sleeps = backoff = 0
    length_of = _length.unpack_from
    while True:
        if sleeps:
            sleeps -= 1
        else:
            deadline = clock() + POLL_SECONDS
            give_way()  # The parent may be waiting for this core, to read our reply.
            while not poll(0) and clock() < deadline:
                give_way()
            if clock() > deadline:
                sleeps, backoff = backoff, min(2 * backoff + 1, MOST_SLEEPS)
            elif backoff:
                backoff -= 1 + backoff // 16
        data = receive(4096)
        if not data:
            break
        while missing := 8 - len(data) + (length_of(data)[0] if len(data) >= 8 else 0):
            more = receive(missing, socket.MSG_WAITALL)
            if not more:
                return
            data += more
        reply = server.handle(data[8:])
        send(_length.pack(len(reply)) + reply)
    reply = b"Z" + server.handle(b"C" + encode(("close", 0)))
    send(_length.pack(len(reply)) + reply)
