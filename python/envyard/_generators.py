"""A native env's random generator, as one of NumPy's."""

from __future__ import annotations

import contextlib
import threading
from typing import Any

import numpy as np

from . import _native


def env_state(pool: _native.Pool, env: int) -> dict[str, Any]:
    """The state of an env's generator, as `bit_generator.state` has it."""
    state, increment, spare = pool.get_attr(env, "np_random")
    words = {"state": int.from_bytes(state, "big"), "inc": int.from_bytes(increment, "big")}
    return {"bit_generator": "PCG64", "state": words, "has_uint32": int(spare is not None), "uinteger": spare or 0}


def set_env_state(pool: _native.Pool, env: int, state: Any) -> None:
    """Gives an env's generator a `bit_generator.state`."""
    if state["bit_generator"] != "PCG64":
        raise ValueError(f'a native env draws from PCG64; {state["bit_generator"]} needs backend="python"')
    words = [state["state"][name].to_bytes(16, "big") for name in ("state", "inc")]
    pool.set_attr(env, "np_random", (*words, state["uinteger"] if state["has_uint32"] else None))


_OWN_STATE: Any = np.random.PCG64.state


class _Exchange:
    """Takes the place of a bit generator's lock, which NumPy holds for every draw.

    It fetches the env's state before the draw and hands it back after, so the env's own steps pay nothing.
    """

    def __init__(self, bits: np.random.PCG64, pool: _native.Pool, env: int) -> None:
        self.bits, self.env, self.pool = bits, env, pool
        self.is_linked, self._lock, self._depth = True, threading.RLock(), 0
        self._fetched: dict[str, Any] = {}

    def acquire(self) -> None:
        self._lock.acquire()
        self._depth += 1
        try:
            if self._depth == 1 and self.is_linked:
                self._fetched = env_state(self.pool, self.env)
                _OWN_STATE.__set__(self.bits, self._fetched)
        except BaseException:
            self._leave()
            raise

    def release(self, *exception: object) -> None:
        try:
            if self._depth == 1 and self.is_linked and (state := _OWN_STATE.__get__(self.bits)) != self._fetched:
                set_env_state(self.pool, self.env, state)
        finally:
            self._leave()

    def _leave(self) -> None:
        self._depth -= 1
        self._lock.release()

    __enter__, __exit__ = acquire, release


class PCG64(np.random.PCG64):
    """NumPy's, whose state may lie in a native env. A state names the class, so the name must stay."""

    exchange: _Exchange | None = None

    @property
    def lock(self) -> Any:  # type: ignore[override]
        """What a `Generator` holds while it draws."""
        return self.exchange or super().lock

    @property
    def state(self) -> Any:
        """The state, as NumPy has it."""
        with self.exchange or contextlib.nullcontext():
            return _OWN_STATE.__get__(self)

    @state.setter
    def state(self, value: Any) -> None:
        with self.exchange or contextlib.nullcontext():
            _OWN_STATE.__set__(self, value)

    def advance(self, delta: int) -> Any:
        """Skips `delta` draws."""
        with self.exchange or contextlib.nullcontext():
            return super().advance(delta)

    def random_raw(self, size: Any = None, output: Any = True) -> Any:
        """The next 64-bit words."""
        with self.exchange or contextlib.nullcontext():
            return super().random_raw(size, output)

    def __reduce__(self) -> Any:
        copy = np.random.PCG64(self.seed_seq)  # type: ignore[arg-type]
        copy.state = self.state
        return copy.__reduce__()


def linked_generator(pool: _native.Pool, env: int, seed: int | None) -> np.random.Generator:
    """A generator that draws from the env's stream. `seed` is for `spawn`. Raises if the env has none."""
    env_state(pool, env)
    bits = PCG64(seed)
    bits.exchange = _Exchange(bits, pool, env)
    return np.random.Generator(bits)


def unlink(generator: np.random.Generator) -> None:
    """Leaves a linked generator with the state that it has now, as a seeded reset leaves Gymnasium's old one."""
    exchange: Any = generator.bit_generator.lock
    try:
        with exchange:
            pass
    except RuntimeError:  # The envs have failed, and the last state that it saw must do.
        pass
    exchange.is_linked, exchange.pool = False, None
