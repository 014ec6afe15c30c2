"""Gives the attributes of a native Atari env the types and signatures that they have in ale-py."""

from __future__ import annotations

import enum
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._links import LinkedObject, Source

Pixels = NDArray[np.uint8]


class ALEState(bytes):
    """A state that `cloneState` has saved. It can be pickled, and restored in any native env of its game."""

    __slots__ = ()

    def equals(self, other: ALEState) -> bool:
        """Whether the two states are the same."""
        return self == other


def _actions(numbers: list[int]) -> list[Any]:
    """ale-py's own constants, or without that package their numbers."""
    try:
        return list(map(importlib.import_module("ale_py").Action, numbers))
    except ImportError:
        return numbers


def _into_buffer(name: str) -> Callable[..., Pixels | None]:
    def get(self: ALEInterface, buffer: Pixels | None = None) -> Pixels | None:
        array: Pixels = self._call(name)
        if buffer is None:
            return array
        if not isinstance(buffer, np.ndarray) or (buffer.dtype, buffer.shape) != (array.dtype, array.shape):
            raise ValueError(f"{name} needs a uint8 array of shape {array.shape}")
        buffer[...] = array
        return None

    return get


class ALEInterface(LinkedObject):
    """The `ale` of a native env. The methods that are not here go to the env as they are."""

    __slots__ = ()

    getScreen = _into_buffer("getScreen")
    getScreenRGB = _into_buffer("getScreenRGB")
    getScreenGrayscale = _into_buffer("getScreenGrayscale")
    getRAM = _into_buffer("getRAM")

    def _call(self, name: str, *args: Any) -> Any:
        return self._envyard_source.call(("ale", name), args, {})

    def act(self, action: Any, paddle_strength: float = 1.0) -> int:
        """Plays one frame, and returns its reward."""
        if paddle_strength != 1.0:
            raise ValueError('a paddle_strength other than 1 needs backend="python"')
        return int(self._call("act", action.value if isinstance(action, enum.Enum) else action))

    def game_over(self, with_truncation: bool = True) -> bool:
        """Whether the game has ended."""
        return bool(self._call("game_over", with_truncation))

    def getMinimalActionSet(self) -> list[Any]:
        """The actions that the game tells apart."""
        return _actions(self._call("getMinimalActionSet"))

    def getLegalActionSet(self) -> list[Any]:
        """All actions that the game allows."""
        return _actions(self._call("getLegalActionSet"))

    def cloneState(self, include_rng: bool = False) -> ALEState:
        """The emulator's state, with the generator of sticky actions if asked."""
        return ALEState(self._call("cloneState", include_rng))

    def cloneSystemState(self) -> ALEState:
        """The emulator's state with its generator."""
        return self.cloneState(include_rng=True)

    def restoreState(self, state: ALEState) -> None:
        """Returns to a state."""
        self._call("restoreState", bytes(state) if isinstance(state, bytes) else None)

    restoreSystemState = restoreState


def _keys_to_action(source: Source) -> dict[tuple[str, ...], int]:
    keys = {"NOOP": "e", "FIRE": " ", "UP": "w", "LEFT": "a", "DOWN": "s", "RIGHT": "d"}
    meanings = enumerate(source.call(("get_action_meanings",), (), {}))
    return {tuple(sorted(keys[part] for part in keys if part in meaning)): index for index, meaning in meanings}


ATTRIBUTES: dict[str, Callable[[Source], Any]] = {
    "ale": lambda source: ALEInterface(source, ("ale",)),
    "clone_state": lambda source: ALEInterface(source, ("ale",)).cloneState,
    "restore_state": lambda source: ALEInterface(source, ("ale",)).restoreState,
    "get_keys_to_action": lambda source: functools.partial(_keys_to_action, source),
    "_action_set": lambda source: tuple(_actions(source.copy(("_action_set",)))),
}
"""What makes each of these attributes of an env."""
