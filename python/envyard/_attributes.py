"""The attributes of one env of a pool: what all backends share, and the two places where a Python env can be."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from . import _native
from ._links import LinkedObject, Path, linked, plain, spelt

_T = TypeVar("_T")
# The worker's `access.py` answers these.
_ACCESS, _WRITE = "envyard:access", "envyard:write "


def ask_worker(pool: _native.Pool, env: int, request: str, *arguments: Any) -> Any:
    """Calls a function of the worker's `access.py` on a Python env."""
    return pool.call(env, _ACCESS, (request, *arguments), {})


class Attributes:
    """Reads and writes that take effect in the env, or raise."""

    def __init__(self, pool: _native.Pool, env: int) -> None:
        self.pool, self.env = pool, env
        self.may_be_changed = False
        """Whether the env may have been changed through this."""
        self.on_follow: Callable[[], None] = lambda: None
        """Called when `is_followed` has become true."""

    def get(self, name: str) -> Any:
        """An attribute, or a link to it."""
        raise NotImplementedError

    def set(self, name: str, value: Any) -> bool:
        """Sets an attribute, or returns false if the name can mean nothing to the env."""
        raise NotImplementedError

    def write(self, path: Path, value: Any) -> None:
        """Sets an attribute or an item."""
        raise NotImplementedError

    def unwrapped(self) -> Any:
        """The env inside all wrappers, or None if the object that has these attributes can stand for it."""
        return None

    def last_seed(self) -> int | None:
        """The seed that the env was last given."""
        seed = self.pool.last_seed(self.env)
        return None if seed is None else int.from_bytes(seed, "little")

    def is_followed(self) -> bool:
        """Whether the caller holds objects that must be kept in step with the env."""
        return False

    def followed(self, run: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
        """Runs a call that uses the env, and keeps those objects in step."""
        return run(*args, **kwargs)

    def release_generator(self) -> None:
        """Called before a seeded reset, which gives the env a new generator."""

    def note_restore(self) -> None:
        """Called after a restore."""

    def note_drop_before_use(self) -> None:
        """Called when the env's owner is dropped, if it never reset the env."""

    def pass_on_edit(self, path: Path, held: NDArray[Any], edit: Callable[[], _T]) -> _T:
        """Edits `held`, which equals the env's array, and then the env's. If either fails, `held` is as it was."""
        before = held.copy()
        try:
            result = edit()
            self.write((*path, (...,)), held)
        except BaseException:
            held[...] = before
            raise
        return result


class CallerAttributes(Attributes):
    """A lone Python env in this process, whose own objects are handed out."""

    def __init__(self, pool: _native.Pool, server: Callable[[], Any]) -> None:
        super().__init__(pool, 0)
        self._server = server
        self._references_at_first_use: int | None = None
        self.note_restore()

    def note_restore(self) -> None:
        # Kept, so that the env can be looked at after a failure and after `close`.
        self.hosted = self._server().envs[0]
        self.hosted.lend()

    def get(self, name: str) -> Any:
        found = self.hosted.find(name)
        self.may_be_changed |= not isinstance(found, int | float | str | None)
        return found

    def set(self, name: str, value: Any) -> bool:
        self.may_be_changed = True
        self.hosted.set_innermost_if_new(name, value)
        return True

    def unwrapped(self) -> Any:
        if self._references_at_first_use is None:
            self._references_at_first_use = sys.getrefcount(self.hosted.unwrapped())
        self.may_be_changed = True
        return self.hosted.unwrapped()

    def note_drop_before_use(self) -> None:
        # After `env = make(...).unwrapped` the real env is the user's to step and to close.
        first = self._references_at_first_use
        if first is not None and sys.getrefcount(self.hosted.unwrapped()) > first:
            self.hosted.is_closed = True


class WorkerAttributes(Attributes):
    """A Python env in a worker, for whose objects links are handed out."""

    _is_wrapped: bool | None = None

    def get(self, name: str) -> Any:
        return self.read((name,))

    def set(self, name: str, value: Any) -> bool:
        self.write((name,), value)
        return True

    def unwrapped(self) -> Any:
        if self._is_wrapped is None:
            self._is_wrapped = self._ask("is_wrapped")
        return LinkedObject(self, ("unwrapped",)) if self._is_wrapped else None

    def _ask(self, request: str, *arguments: Any) -> Any:
        return ask_worker(self.pool, self.env, request, *arguments)

    def _ask_about(self, request: str, path: Path, *arguments: Any) -> Any:
        is_found, answer = self._ask(request, path, *arguments)
        if not is_found:
            raise answer
        return answer

    def read(self, path: Path) -> Any:
        """The value, with links in place of all that can be edited."""
        return linked(self, path, self._ask_about("read", path))

    def copy(self, path: Path) -> Any:
        """A copy of the value."""
        return self._ask_about("copy", path)

    def class_of(self, path: Path) -> type | None:
        """The value's class, if this process can have it."""
        with contextlib.suppress(Exception):
            kind: type = self.copy((*path, "__class__"))
            return kind
        return None

    def write(self, path: Path, value: Any) -> None:
        # As `set_attr`, under a name for each place, so that a restart repeats it.
        self.may_be_changed = True
        self.pool.set_attr(self.env, _WRITE + spelt(path), (path, plain(value)))

    def call(self, path: Path, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls a method. Arrays that it fills, as `ale.getScreen(buffer)` does, are filled here too."""
        self.may_be_changed = True
        result, filled = self._ask_about("call", path, plain(args), plain(kwargs))
        for place, array in filled.items():
            (kwargs[place] if isinstance(place, str) else args[place])[...] = array
        return result

    def edit_array(self, path: Path, held: NDArray[Any], edit: Callable[[], Any]) -> Any:
        """Runs `edit`, which changes `held`, the array that was read from `path`, and passes the change on."""
        current = self.copy(path)
        if getattr(current, "shape", None) != held.shape or current.tobytes() != held.tobytes():
            raise ValueError(
                f"the env's `{spelt(path)}` has changed since this array was read: "
                "read it again to edit the env's, or edit a `.copy()`"
            )
        return self.pass_on_edit(path, held, edit)
