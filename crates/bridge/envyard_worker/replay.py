"""Tells a new env all that an old one was told. `record.rs` writes the record, and describes it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import numbers
import os
import pickle
import random
import struct
import zlib
from typing import Any, Iterator

import numpy as np

from . import parallel, randomness
from .codec import DTYPES, decode
from .failure import Failure, summary
from .hosted import Hosted, layers

STEP, RESET, HOLD = 0, 1, 3
# Where simulators keep what scripts change in the middle of an episode.
_OF_SIMULATORS = ("data.qpos", "data.qvel", "data.xfrc_applied", "data.qfrc_applied", "data.mocap_pos", "model")
_ADVICE = "the env must do the same when it is told the same, so it must not read the clock or anything else outside it"


class Replay:
    """Plays a record back to the env in one place of a server. While it is entered, the server is at its service."""

    def __init__(self, server: Any, index: int) -> None:
        self.server, self.index = server, index
        self.observations, self.actions = (_rows(server.columns_memory, places, index) for places in server.columns)
        self.steps = self.episodes = self.steps_of_episode = 0
        self.is_whole = True
        self._leaves_by_message = b""

    def __enter__(self) -> Replay:
        self._replaced = write, _ = self.server.write_observation, self.server.timer

        def write_and_keep(index: int, observation: Any) -> bytes:
            self._leaves_by_message = bytes(write(index, observation))
            return self._leaves_by_message

        self.server.write_observation, self.server.timer = write_and_keep, None
        return self

    def __exit__(self, *_: object) -> None:
        self.server.write_observation, self.server.timer = self._replaced

    def place(self) -> str:
        """How far it has come."""
        when = f"step {self.steps_of_episode}" if self.steps_of_episode else "the reset"
        return f"{when} of episode {self.episodes} (step {self.steps} of the record)" if self.episodes else "its start"

    def entries(self, record: bytes) -> Iterator[tuple[Any, int, bool]]:
        """Each entry, its checksum, and whether it is the last."""
        at, width = 0, sum(map(len, self.actions))
        while at < len(record):
            if record[at] == ord("s"):
                entry, at = ("step", record[at + 1 : at + 1 + width], ()), at + 1 + width
            else:
                entry, at = decode(record, at + 9)
            at += 4
            yield entry, struct.unpack_from("=I", record, at - 4)[0], at == len(record)

    def play(self, entry: Any, checksum: int, must_work: bool) -> bool:
        """Carries out an entry, and returns whether the same has come of it."""
        (kind, *arguments), server, index = entry, self.server, self.index
        server.running[1] += 1
        server.enter(index)
        if kind == "step":
            action, sent = arguments
            for row in self.actions:
                row[:], action = action[: len(row)], action[len(row) :]
            self.steps, self.steps_of_episode = self.steps + 1, self.steps_of_episode + 1
            return self._advance(STEP, None, None, sent, checksum)
        if kind == "reset":
            self.episodes, self.steps_of_episode = self.episodes + 1, 0
            return self._advance(RESET, arguments[0], arguments[1], (), checksum)
        if kind == "build":
            server.envs[index] = server.make(index, *arguments)[0]
        elif kind == "load":
            server.envs[index], generators = server.unpickled(index, *arguments)
            server.generators.load(index, generators)
        elif kind in ("first reset", "episode"):
            server.generators.load(index, pickle.loads(arguments[0]))
            if kind == "episode":
                self.is_whole = False
                randomness.load(server.envs[index], arguments[1])
        elif kind == "gap":
            raise Failure("Snapshot", "the episode has become too long for its record to be kept")
        else:
            # A call that failed the first time may have got halfway.
            with contextlib.suppress(*[] if checksum or must_work else [Exception]):
                getattr(server, kind)(index, *arguments)
        return True

    def _advance(self, command: int, seed: Any, options: Any, sent: Any, checksum: int) -> bool:
        count, replies = len(self.server.envs), []  # type: ignore[var-annotated]
        commands = bytearray([HOLD]) * count
        commands[self.index] = command
        if isinstance(self.server.envs[self.index].env, parallel.World):
            for row in self.observations:  # The pool has cleared the observations of absent agents.
                row[:] = bytes(len(row))
        extras = [seed] * count, [options] * count, [[leaf] * count for leaf in sent]
        self.server.advance(b"A" + commands, replies, extras)
        ours = zlib.crc32(replies[-1][: 11 if command == STEP else 1] + self._leaves_by_message)
        for row in self.observations:
            ours = zlib.crc32(row, ours)
        return checksum in (0, max(ours, 1))


def _rows(memory: Any, places: list[Any], index: int) -> list[memoryview]:
    rows = []
    for offset, dtype, shape in filter(None, places):
        size = DTYPES[dtype].itemsize * int(np.prod(shape[1:]))
        rows.append(memoryview(memory)[offset + index * size :][:size])
    return rows


def restore(server: Any, index: int, record: bytes, attributes: dict[str, int], is_lent: bool) -> None:
    """Puts a new env in the server's place, and takes it through a record. Fails unless all comes out the same."""
    with Replay(server, index) as replay:
        try:
            is_same = all(replay.play(entry, checksum, False) for entry, checksum, _ in replay.entries(record))
        except Failure:
            raise
        except Exception as error:
            raise Failure("Snapshot", f"its replay fails at {replay.place()}: {summary(error)}") from error
    advice = _ADVICE if replay.is_whole else "its early episodes have been dropped, so raise `replay_seconds`"
    if not is_same:
        raise Failure("Snapshot", f"its replay first differs at {replay.place()}; {advice}")
    # What the record lacks may not have shown in any result yet.
    if is_lent or not replay.is_whole:
        ours = attribute_checksums(server.envs[index])
        for name in (name for name, checksum in attributes.items() if ours.get(name) != checksum):
            advice = (
                "changes to the env are recorded only if it is made with `workers=1`" if replay.is_whole else advice
            )
            raise Failure("Snapshot", f"`{name}` differs after its replay; {advice}")


def expect_no_written_file(hosted: Hosted, reason: str) -> None:
    """Fails if the env, a wrapper or one of their objects has a file that a second env would empty as it opens it."""
    holders = layers(hosted.env)
    for _ in range(2):
        holders = [value for holder in holders for value in getattr(holder, "__dict__", {}).values()]
        for file in (it for it in holders if isinstance(it, io.IOBase) and "w" in str(getattr(it, "mode", ""))):
            if isinstance(name := getattr(file, "name", None), str) and os.path.isfile(name):
                raise Failure("Snapshot", f"{reason}; and a replay would overwrite {name}, so write that elsewhere")
        holders = [it for it in holders if not inspect.ismodule(it) and not isinstance(it, type)]


def attribute_checksums(hosted: Hosted) -> dict[str, int]:
    """A checksum of each of the env's numbers, arrays and generators."""
    env, found = hosted.innermost, {}
    for name, value in getattr(env, "__dict__", {}).items():
        if isinstance(value, (np.random.Generator, np.random.RandomState, random.Random)):
            found[name] = repr(randomness.state_of(value)).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            found[name] = value.tobytes()
        elif isinstance(value, numbers.Number) and not isinstance(value, bool):
            found[name] = repr(value).encode()
    if type(getattr(env, "model", None)).__name__ == "MjModel":
        for path in _OF_SIMULATORS:
            value = functools.reduce(getattr, path.split("."), env)
            found[path] = value.tobytes() if isinstance(value, np.ndarray) else pickle.dumps(value, protocol=4)
    return {name: zlib.crc32(data) for name, data in found.items()}
