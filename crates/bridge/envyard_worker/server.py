"""Carries out requests on one worker's envs. `worker.rs` is the other end, and describes the messages."""

from __future__ import annotations

import contextlib
import io
import mmap
import os
import pickle
import platform
import struct
import sys
import types
from typing import Any, Iterator

import numpy as np

from . import aec, caller, exclusive, parallel, randomness, replay, script, spaces
from .atari import AtariFrames
from .codec import DTYPES, decode, encode, encode_info
from .failure import Failure, describe, malformed
from .generators import PROCESS, Generators
from .hosted import Hosted, layers, library_of
from .inspection import inspect
from .making import make
from .pickling import exact_pickle
from .timing import TimedEnv
from .usage import GLOBAL_GENERATOR, names_used_by

ADVANCE = ord("A")
STEP, HOLD, RESET_AND_REPORT = 0, 3, 4
# The levels of a reply that Rust reads, and that must therefore not go as one pickle.
_STRUCTURE = {"build": 2, "each": 1}
_NUMBERS = {float, int, np.float64, np.float32}
_FLAGS = {bool, np.bool_}
_transition = struct.Struct("=cd??").pack


class Server:
    """The envs of one worker, and their columns in shared memory."""

    def __init__(self, memory: int, generators: Generators) -> None:
        self.memory, self.generators = memory, generators
        # The env that is running, counted from 1, for the parent to blame if this process dies or hangs.
        # Then a count of replayed entries, by which the parent sees that a long replay is not stuck.
        self.running = memoryview(mmap.mmap(memory, 16)).cast("q")
        self.timer: list[TimedEnv] | None = None
        self.envs: list[Hosted] = []
        self.recipes: list[dict[str, Any]] = []
        self.places: dict[int, int] = {}
        # The envs that a restore has replaced, with their generators, until it is known to have worked.
        self.replaced: dict[int, tuple[Hosted, Any]] = {}

    def handle(self, request: bytes) -> bytes:
        """The reply to a request."""
        replies: list[bytes] = []
        try:
            if request[0] == ADVANCE:
                self.advance(request, replies)
            else:
                name, env, *arguments = decode(request, 1)[0]
                self.enter(env)
                replies += b"V", encode(getattr(self, name)(env, *arguments), _STRUCTURE.get(name, 0))
        except BaseException as error:
            replies.append(b"E" + encode((self.running[0] - 1, *self.describe_error(error))))
        self.running[0] = 0
        return b"".join(replies)

    def describe_error(self, error: BaseException) -> tuple[str, str, str]:
        """The kind, the message and the traceback."""
        kind, message, traceback = describe(error)
        if type(error).__name__ == "BdbQuit" or isinstance(error, EOFError) or "/dev/tty" in message:
            message += "; if that needs a terminal, which a worker lacks, run the env in the caller with `workers=0`"
        return kind, message, traceback

    def enter(self, index: int) -> None:
        """Marks the start of a call into an env."""
        self.running[0] = index + 1
        if index < len(self.envs):
            self.generators.switch(index)

    def advance(self, request: bytes, replies: list[bytes], extras: Any = (None, None, ())) -> None:
        """Gives each env its command. This loop is the worker's whole cost for a step."""
        envs, running, write, reply = self.timer or self.envs, self.running, self.write_observation, replies.append
        end = 1 + len(envs)
        commands = request[1:end]
        seeds, options, sent = decode(request, end)[0] if len(request) > end else extras
        actions = self.read_actions(iter(sent)) if STEP in commands else ()
        generators = self.generators
        if not generators.is_settled:
            generators.count_step()
        swaps = generators.swaps
        for index, command in enumerate(commands):
            if command == HOLD:
                continue
            running[0] = index + 1
            if command == STEP:
                if swaps:
                    generators.switch(index)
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
                if command == RESET_AND_REPORT:
                    reply(self.start_of(index, "episode", randomness.save(self.envs[index])))
                head, (observation, info) = b"r", self.reset(index, seeds, options, replies)
                swaps = generators.swaps
            if type(info) is not dict and not isinstance(info, dict):
                raise malformed("a dict as the info", info)
            reply(head + (encode_info(info) if info else b"n") + write(index, observation))

    def start_of(self, index: int, kind: str, *more: Any) -> bytes:
        """For an env's record, the state of the generators from which a reset starts."""
        return b"o" + encode((kind, pickle.dumps(self.generators.save(index), protocol=4), *more))

    def reset(self, index: int, seeds: Any, options: Any, replies: list[bytes]) -> tuple[Any, Any]:
        """Resets one env, with its own copy of the options."""
        seed = seeds[index] if seeds else None
        seed = None if seed is None else int.from_bytes(seed, "little")
        generators, hosted = self.generators, self.envs[index]
        swaps = generators.swaps or seed is not None or index in generators.awaiting_reset
        if swaps:
            generators.start_reset(index, seed)
        reset, own = (self.timer or self.envs)[index].reset, options[index] if options else None
        if hosted.entropy is None:
            result = reset(seed=seed, options=own)
        else:
            entropy, hosted.entropy = hosted.entropy, None
            replies.append(self.start_of(index, "first reset"))
            with randomness.entropy_from(entropy + b"reset"):
                result = reset(seed=seed, options=own)
        if swaps:
            generators.switch(PROCESS)
        self.expect_fixed_spaces(hosted)
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise malformed("an observation and an info", result)
        return result[0], result[1]

    def build(self, _: int, shared: dict[str, Any], recipes: list[Any], entropy: list[bytes]) -> dict[str, Any]:
        """Builds the envs, and describes them. It stops after one that needs the process to itself."""
        self.recipes = [{**shared, **recipe} for recipe in recipes]
        self.generators.first_env, self.bounds_may_differ = shared["first_env"], shared["bounds_may_differ"]
        for index in range(len(recipes)):
            self.running[0] = index + 1
            hosted, limit = self.make(index, entropy[index])
            self.envs.append(hosted)
            if index == 0:
                self.spaces = hosted.spaces()
            self.expect_same_spaces(hosted)
            if self.is_full(hosted):
                break
        first, places = self.envs[0], range(len(self.envs))
        self.timer = [TimedEnv(self, index) for index in places] if shared["timings"] else None
        return {
            "spaces": spaces.descriptions(*self.spaces),
            "layouts": encode(spaces.layouts(*self.spaces)),
            "has_agents": isinstance(first.env, parallel.World),
            "takes_turns": isinstance(first.env, aec.Game),
            "metadata": {key: value for key, value in first.metadata().items() if _travels(value)},
            "max_episode_steps": limit,
            "reward_threshold": getattr(getattr(first.env, "spec", None), "reward_threshold", None),
            "interpreter": (sys.executable, platform.python_version()),
            "sys_path": [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)],
            "generator_seeds": [self.generators.building_seeds(index) for index in places],
            "library": library_of(first.env),
            "identities": [_identity(hosted.env) for hosted in self.envs],
        }

    def make(self, index: int, entropy: bytes, seeds: Any = None) -> tuple[Hosted, int | None]:
        """A new env for a place, and its time limit. `seeds` stand in for the place's own in the global generators."""
        recipe = self.recipes[index]
        shared, own = map(self.open_arguments, self.carried_arguments(recipe["place"]))
        self.generators.start_building(index, seeds)
        with randomness.entropy_from(entropy):
            hosted, limit = make({**recipe, "kwargs": {**shared, **recipe["kwargs"], **own}})
        hosted.entropy = entropy
        place = self.places.get(id(hosted.innermost), index)
        if place != index and self.envs[place].innermost is hosted.innermost:
            advice = "build a new env on each call, as `lambda: MyEnv()` does"
            raise Failure("InvalidArgument", f"the factory has returned the same object as for another env; {advice}")
        self.places[id(hosted.innermost)] = index
        return self.admit(hosted), limit

    def admit(self, hosted: Hosted) -> Hosted:
        """Notes what a new env needs of the process."""
        names = names_used_by(hosted.env)
        if GLOBAL_GENERATOR in names:
            self.generators.note_use()
        hosted.exclusive_library = exclusive.library_in(names)
        hosted.is_in_library = bool(hosted.exclusive_library) or "pybullet" in names
        return hosted

    def carried_arguments(self, place: int) -> list[dict[str, Any]]:
        """The arguments that the caller passes on itself: those of all envs, and those of one."""
        carried: list[dict[str, Any]] = (
            caller.ask("arguments", place) if caller.facts.get("has_arguments") else [{}, {}]
        )
        return carried

    def open_arguments(self, carried: dict[str, Any]) -> dict[str, Any]:
        """Each is a pickle or, in the caller, perhaps a function that gives it."""
        return {name: script.loads(it) if isinstance(it, bytes) else it() for name, it in carried.items()}

    def is_full(self, latest: Hosted) -> bool:
        """Whether no more envs may join this process."""
        return latest.exclusive_library is not None

    def expect_same_spaces(self, hosted: Hosted) -> None:
        """Fails unless an env can share a batch with the first."""
        describe_pair = spaces.layouts if self.bounds_may_differ else spaces.descriptions
        ours, theirs = describe_pair(*hosted.spaces()), describe_pair(*self.spaces)
        for side, name in enumerate(("observation", "action")):
            if encode(ours[side]) != encode(theirs[side]):
                got, first = hosted.spaces()[side], self.spaces[side]
                raise Failure("InvalidArgument", f"its {name} space is {got}, but an earlier env's is {first}")

    def expect_fixed_spaces(self, hosted: Hosted) -> None:
        """Fails if an env has taken on spaces whose values would be lost or refused."""
        now, before = hosted.spaces(), hosted.checked_spaces
        if now[0] is not before[0] or now[1] is not before[1]:
            for name, new, old in zip(("observation", "action"), now, self.spaces):
                if not spaces.can_carry(old, new, name == "action"):
                    raise Failure("MalformedResult", f"its {name} space has become {new}, from {old}; {spaces.FIXED}")
            hosted.checked_spaces = now

    def attach(self, _: int, size: int, observations: list[Any], actions: list[Any], *stacked: bool) -> None:
        """Maps the columns, each given as its offset, dtype and shape, or as None.

        With many agents, `stacked` says whether the observations and the actions have an agent axis.
        """
        memory, env = mmap.mmap(self.memory, size), self.envs[0].env
        self.columns_memory, self.columns = memory, (observations, actions)

        def columns(places: list[Any]) -> Iterator[spaces.Column]:
            return (place and np.ndarray(place[2], DTYPES[place[1]], memory, place[0]) for place in places)

        seen, chosen = columns(observations), columns(actions)
        if stacked:
            seen, chosen = (parallel.by_agent(*pair, len(env.action_space)) for pair in zip((seen, chosen), stacked))
        self.write_observation = (parallel if stacked else spaces).observation_writer(env.observation_space, seen)
        self.read_actions = spaces.action_reader(env.action_space, chosen, len(self.envs))

    def rebuild(self, index: int, entropy: bytes) -> None:
        """Replaces a failed env by a new one."""
        failed = self.envs[index]
        if failed.is_lent:
            return
        # Its first failure has been reported. It may hold what the new one needs, such as a port or a simulator.
        with contextlib.suppress(Exception):
            failed.close()
        hosted = self.make(index, entropy)[0]
        self.expect_same_spaces(hosted)
        self.envs[index] = hosted

    def each(self, first: int, method: str, arguments: list[list[Any]]) -> list[Any]:
        """What a method gives for each env from `first` on, with that env's arguments."""
        answers = []
        for index, own in enumerate(arguments, first):
            self.enter(index)
            answers.append(getattr(self, method)(index, *own))
        return answers

    def render(self, index: int) -> Any:
        """One env's picture or text."""
        return self.envs[index].render()

    def get(self, index: int, name: str) -> Any:
        """An attribute. A method would take a copy of the env with it, and then act on that."""
        if name == "envyard:timings" and self.timer:
            return self.timer[index].report()
        found = self.envs[index].get(name)
        if isinstance(found, (types.MethodType, types.BuiltinMethodType)):
            raise Failure("WrongType", f"`{name}` is a method; call it")
        return found

    def set(self, index: int, name: str, value: Any) -> Any:
        """Sets an attribute, or makes another change that a new env would need too."""
        hosted, result = self.envs[index], None
        if name == "envyard:apply":
            is_ours = isinstance(hosted.env, (parallel.World, AtariFrames))
            function = eval(value, {"np": np}) if isinstance(value, str) else value
            result = function(hosted.env.env if is_ours else hosted.env)
        elif name == "envyard:reseed":
            seed = int.from_bytes(value, "little")
            self.generators.reseed(index, seed)
            randomness.reseed(hosted, seed, self.generators.swaps and self.generators.is_settled)
        elif name in ("observation_space", "action_space") and value != self.envs[index].get(name):
            raise Failure("InvalidArgument", f"`{name}` cannot be set: {spaces.FIXED}")
        else:
            hosted.set(name, value)
        self.expect_fixed_spaces(hosted)
        return result

    def call(self, index: int, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Calls a method, or reads what is none."""
        if name == "envyard:inspect":
            return inspect(self.envs[index], *args)
        found = self.envs[index].get(name)
        result = found(*args, **kwargs) if callable(found) else found
        self.expect_fixed_spaces(self.envs[index])
        return result

    def save(self, index: int) -> Any:
        """One env's pickle, and then that of its state in the global generators.

        If it has none that is exact: the reason, and what a replay of its record is to be checked against.
        """
        hosted, generators = self.envs[index], self.generators.save(index)
        reason = f"no snapshot can be made: its state lies in {hosted.exclusive_library or 'PyBullet'}"
        # The trial copy may draw as it is unpickled.
        with self.generators.undone():
            try:
                if not hosted.is_in_library:
                    return exact_pickle(hosted.env) + pickle.dumps(generators, protocol=4)
            except Failure as refusal:
                reason = self.describe_error(refusal)[1]
        replay.expect_no_written_file(hosted, reason)
        return reason, replay.attribute_checksums(hosted), hosted.is_lent

    def unpickled(self, index: int, data: bytes) -> tuple[Hosted, Any]:
        """The env in what `save` gave, and its state in the global generators."""
        pickles = io.BytesIO(data)
        with self.generators.undone():
            hosted = self.admit(Hosted(pickle.load(pickles), self.envs[index].render_mode))
        hosted.checked_spaces = self.spaces
        self.expect_fixed_spaces(hosted)
        return hosted, pickle.load(pickles) if pickles.tell() < len(data) else self.generators.save(index)

    def replayed(self, index: int, data: tuple[Any, ...], old: tuple[Hosted, Any]) -> tuple[Hosted, Any]:
        """A new env that has been taken through a record, and its state in the global generators."""
        record, _, _, attributes, is_lent = data
        if old[0].exclusive_library:
            self.replaced.setdefault(index, old)
            old[0].close()
        try:
            replay.restore(self, index, record, attributes, is_lent)
        except BaseException:
            if self.envs[index] is not old[0] and not old[0].is_closed:
                with contextlib.suppress(Exception):
                    self.envs[index].close()
                self.envs[index] = old[0]
            self.generators.load(index, old[1])
            raise
        return self.envs[index], self.generators.save(index)

    def load(self, index: int, data: Any) -> None:
        """Replaces one env by a pickled or a recorded one or, for None, by the one that an earlier call has kept."""
        old = self.envs[index], self.generators.save(index)
        if data is None:
            hosted, generators = self.replaced.pop(index, old)
            if hosted.is_closed:
                raise Failure("Snapshot", "the env has had to make way for the one that was to replace it")
        else:
            hosted, generators = self.unpickled(index, data) if type(data) is bytes else self.replayed(index, data, old)
        self.envs[index] = hosted
        self.generators.load(index, generators)
        if data is not None and index not in self.replaced:
            self.replaced[index] = old
        elif hosted is not old[0]:
            with self.generators.undone():
                self.close_all({index: old[0]})

    def forget(self, _: int) -> None:
        """Closes the envs that `load` has kept."""
        replaced, self.replaced = self.replaced, {}
        with self.generators.undone():
            self.close_all({index: hosted for index, (hosted, _) in replaced.items()})

    def close(self, _: int) -> None:
        """Closes every env."""
        with contextlib.suppress(Exception):
            self.forget(0)
        try:
            self.close_all(dict(enumerate(self.envs)))
        finally:
            self.envs = []

    def close_all(self, envs: dict[int, Hosted]) -> None:
        """Closes these envs, and then raises the first error."""
        errors = []
        for index, hosted in envs.items():
            self.running[0] = index + 1
            if hosted is self.envs[index]:
                self.generators.switch(index)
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
