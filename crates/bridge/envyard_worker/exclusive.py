"""Knows the libraries that hold one world for each process."""

from __future__ import annotations

import weakref
from typing import Any

from .failure import Failure

ADVICE = "give each such env a process of its own with `workers=1` or more"
# The open env of each such library in the caller's process, whichever pool it belongs to.
_in_caller: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def library_in(names: set[str]) -> str | None:
    """The library that gives an env the whole process, from the names that its code uses."""
    if "RetroEnv" in names or "RetroEmulator" in names:
        return "the retro emulator"
    if "pybullet" in names and not names & {"BulletClient", "physicsClientId"}:
        return "PyBullet's default client"
    return None


def claim(library: str, owner: Any) -> None:
    """Gives the library's world in the caller's process to `owner`, unless an open env has it."""
    holder = _in_caller.get(library)
    if holder is not None and not holder.is_closed:
        message = f"{library} holds one world for each process, and another env in this one has it; {ADVICE}"
        raise Failure("InvalidArgument", message)
    _in_caller[library] = owner
