"""Gives each env a state of its own in the global generators, `random` and `np.random`.

Swapping states takes about a microsecond, so steps go without it until there is a sign of use: in an env's code, in a
constructor, a first or seeded reset or one of the first steps, which always have it, or in the one look after each
request.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
import pickle
import random
import struct
from typing import Any, Callable, Iterator, Sequence

import numpy as np

# Stands for the process itself where an env's index is expected.
PROCESS = -1
FIRST_STEPS = 32
_WORDS = 624


def _portable_states() -> tuple[Any, Any]:
    return np.random.get_state(legacy=False), random.getstate()


def _set_portable_states(states: Sequence[Any]) -> None:
    np.random.set_state(states[0])
    random.setstate(states[1])


def _place_of(pattern: bytes, sample: Any, owner: Any) -> Any:
    """The bytes of `owner` that lie where `pattern` does in `sample`, an object of its class."""
    offset = ctypes.string_at(id(sample), type(sample).__basicsize__).index(pattern)
    return (ctypes.c_char * len(pattern)).from_address(id(owner) + offset)


def _direct_access() -> tuple[Callable[[], Any], Callable[[Any], None]]:
    """Reads and writes both states as bytes. Raises where they are not laid out as expected."""
    legacy, plain = vars(np.random.mtrand)["_rand"], vars(random)["_inst"]
    twister = legacy._bit_generator
    if type(twister) is not np.random.MT19937 or type(legacy) is not np.random.RandomState:
        raise ValueError("the generator has been replaced")
    numpy_words = (ctypes.c_char * (4 * _WORDS + 4)).from_address(twister.ctypes.state_address)
    sample = np.random.RandomState(0)
    sample.set_state(("MT19937", np.arange(_WORDS, dtype=np.uint32), 0, 1, 0.123))
    spare_normal = _place_of(struct.pack("id", 1, 0.123), sample, legacy)
    other = type(plain)(0)
    *words, position = other.getstate()[1]
    python_words = _place_of(struct.pack(f"i{_WORDS}I", position, *words), other, plain)
    # The memory must outlive a later `set_bit_generator`.
    vars(numpy_words)["owner"] = twister

    def read() -> Any:
        return numpy_words.raw, spare_normal.raw, python_words.raw, plain.gauss_next

    def write(state: Any) -> None:
        numpy_words.raw, spare_normal.raw, python_words.raw, plain.gauss_next = state

    return read, write


def _access() -> tuple[Callable[[], Any], Callable[[Any], None]]:
    try:
        return _direct_access()
    except (ValueError, AttributeError):  # The public way takes a hundred times as long.
        return lambda: pickle.dumps(_portable_states()), lambda state: _set_portable_states(pickle.loads(state))


def _derived(*parts: Any) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16], "little")


def _seed_numpy(seed: int) -> None:
    np.random.seed([seed >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)])


class Generators:
    """The states of one worker's envs. `callers_seeds` gives a number for each generator's state in the caller."""

    def __init__(self, callers_seeds: Callable[[], Sequence[int]] | None, first_seeds: Sequence[int] | None) -> None:
        self._read, self._write = _access()
        self._callers_seeds = callers_seeds
        self._latest_seeds: Sequence[int] | None = None
        self._first_seeds = first_seeds or [_derived(os.urandom(16))] * 2
        self._running, self._states = PROCESS, {PROCESS: self._read()}
        # For each env, the seeds of its states, until it has changed those.
        self._seeds: dict[int, list[int] | None] = {}
        self.awaiting_reset: set[int] = set()
        # Whether steps swap states, and whether counting them can no longer change that.
        self.swaps, self.is_settled, self._steps_to_watch = True, False, FIRST_STEPS
        self.first_env = 0

    def count_step(self) -> None:
        """Stops the swapping once the first steps have shown no use."""
        self._steps_to_watch -= 1
        if self._steps_to_watch < 0:
            self.swaps, self.is_settled = False, True

    def note_use(self) -> None:
        """Swaps from now on."""
        self.swaps = self.is_settled = True

    def switch(self, env: int) -> None:
        """Puts an env's state, or the process's, in the generators."""
        state, running = self._read(), self._running
        if state != self._states[running]:
            self._states[running], self._seeds[running] = state, None
            self.note_use()
        if env != running:
            self._write(self._states[env])
            self._running = env

    def accept_process_state(self) -> None:
        """Takes what is in the generators as the process's state, and no sign of use."""
        self._states[PROCESS] = self._read()

    @contextlib.contextmanager
    def of_process(self, _: Any = None) -> Iterator[None]:
        """Surrounds what happens once for each worker, such as an import, and so must be no env's doing."""
        running = self._running
        self.switch(PROCESS)
        try:
            yield
        finally:
            self.accept_process_state()
            self.switch(running)

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Surrounds what must leave no trace in the generators."""
        state = self._read()
        try:
            yield
        finally:
            self._write(state)

    def seed_process(self) -> None:
        """Makes a worker's own state follow from the caller's."""
        self._seed(PROCESS, [_derived(seed) for seed in self._first_seeds])

    def _seed(self, env: int, seeds: list[int]) -> None:
        self.switch(PROCESS)
        _seed_numpy(seeds[0])
        random.seed(seeds[1])
        self._states[env], self._seeds[env], self._running = self._read(), seeds, env

    def building_seeds(self, env: int) -> Any:
        """The seeds of the state in which an env is built."""
        return [_derived(seed, self.first_env + env) for seed in self._first_seeds]

    def start_building(self, env: int, seeds: list[int] | None) -> None:
        """Switches to a new state for an env, by default from its own seeds."""
        self._seed(env, seeds or self.building_seeds(env))
        self.awaiting_reset.add(env)

    def start_reset(self, env: int, seed: int | None) -> None:
        """Switches to an env. Trainers seed the caller after they have built the envs, so a first reset looks again."""
        if env in self.awaiting_reset:
            self.awaiting_reset.remove(env)
            self.switch(PROCESS)
            if self._seeds[env] is not None and (self._callers_seeds or seed is not None):
                bases = self._latest_seeds = self._latest_seeds or (self._callers_seeds or (lambda: (0, 1)))()
                self._seed(env, [_derived(base, self.first_env + env, seed) for base in bases])
        self.switch(env)

    def reseed(self, env: int, seed: int) -> None:
        """Switches to a new state for an env that is running."""
        self._seed(env, [_derived(base, seed) for base in (0, 1)])

    def finish_request(self) -> None:
        """Returns to the process's state, and notices any use of it."""
        self._latest_seeds = None
        if self._running != PROCESS or self._read() != self._states[PROCESS]:
            self.switch(PROCESS)

    def save(self, env: int) -> Any:
        """An env's state, for a snapshot."""
        self.switch(env)
        return self._seeds[env], None if self._seeds[env] else _portable_states(), env in self.awaiting_reset

    def load(self, env: int, saved: Any) -> None:
        """Takes what `save` gave."""
        if saved is None:  # The env was a lone one in the caller.
            return
        seeds, states, awaits_reset = saved
        if seeds:
            self._seed(env, seeds)
        else:
            self.switch(env)
            _set_portable_states(states)
            self.switch(env)
        (self.awaiting_reset.add if awaits_reset else self.awaiting_reset.discard)(env)


class CallersGenerators(Generators):
    """For a lone env in the caller, which uses the caller's own."""

    def __init__(self) -> None:
        self.swaps, self.is_settled, self.awaiting_reset = False, True, set()
        self._read, self._write = _access()

    def _leave_alone(self, *_: Any) -> None:
        pass

    switch = note_use = building_seeds = start_building = _leave_alone  # type: ignore[assignment]
    start_reset = reseed = save = load = _leave_alone  # type: ignore[assignment]
