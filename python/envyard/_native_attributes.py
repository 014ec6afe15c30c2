"""The attributes of one native env."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _ale, _generators, _native
from ._attributes import Attributes
from ._flatland_values import for_attribute
from ._links import NAMESPACE, LinkedArray, LinkedMethod, Path, linked, plain, spelt
from ._references import Registration

_T = TypeVar("_T")


class NativeAttributes(Attributes):
    """Reaches `Env::attribute`, whose names are dotted paths and whose writes are of whole values."""

    def __init__(self, pool: _native.Pool, env: int, registration: Registration | None) -> None:
        super().__init__(pool, env)
        self._id = registration.id if registration else None
        self._reference = registration if registration is not None and registration.entry_point else None
        is_atari = self._reference is not None and str(self._reference.entry_point).startswith("ale_py.")
        adapter = _ale if is_atari else registration and registration.minigrid_classes()
        self._adapted = adapter.ATTRIBUTES if adapter else {}
        self._linked_generator: np.random.Generator | None = None
        # A generator that the user has assigned, and the state in which we last saw it.
        self._shared_generator: np.random.Generator | None = None
        self._shared_state: Any = None
        # The arrays inside an object, such as `data.qpos`, which in the references change as the env steps.
        self._views: weakref.WeakValueDictionary[Path, NDArray[Any]] = weakref.WeakValueDictionary()

    def get(self, name: str) -> Any:
        if name in ("np_random", "_np_random"):
            return self._generator()
        if name == "np_random_seed":
            seed = self.last_seed() if self._shared_generator is None else None
            return -1 if seed is None else seed
        return self._adapted[name](self) if name in self._adapted else self.read((name,))

    def set(self, name: str, value: Any) -> bool:
        if name in ("np_random", "_np_random"):
            self._share(value)
            return True
        try:
            self.write((name,), value)
        except AttributeError:
            if self._has(name) or (self._reference is not None and self._reference.may_have_attribute(name)):
                raise AttributeError(f'`{name}` of a native env cannot be set; use backend="python"') from None
            return False
        return True

    def _has(self, name: str) -> bool:
        try:
            self.get(name)
        except AttributeError:
            return name == "render_mode"
        return True

    def _generator(self) -> np.random.Generator:
        if self._shared_generator is not None:
            return self._shared_generator
        if self._linked_generator is None:
            self._linked_generator = _generators.linked_generator(self.pool, self.env, self.last_seed())
            self.may_be_changed = True
        return self._linked_generator

    def copy_generator(self, generator: Any) -> None:
        """Gives the env's generator the state of another."""
        if not isinstance(generator, np.random.Generator):
            raise TypeError(f'np_random must be a numpy.random.Generator; {generator!r} needs backend="python"')
        state = generator.bit_generator.state
        self.release_generator()
        _generators.set_env_state(self.pool, self.env, state)
        self._shared_state, self.may_be_changed = state, True

    def _share(self, generator: Any) -> None:
        if generator is None or generator is not self._linked_generator:
            self.copy_generator(generator)
            self._shared_generator = generator
            self.on_follow()

    def release_generator(self) -> None:
        if self._linked_generator is not None:
            _generators.unlink(self._linked_generator)
        self._linked_generator = self._shared_generator = None

    def is_followed(self) -> bool:
        return self._shared_generator is not None or bool(self._views)

    def followed(self, run: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
        shared = self._shared_generator
        if shared is not None and (state := shared.bit_generator.state) != self._shared_state:
            _generators.set_env_state(self.pool, self.env, state)
            self._shared_state = state
        result = run(*args, **kwargs)
        if shared is not None:
            shared.bit_generator.state = _generators.env_state(self.pool, self.env)
            self._shared_state = shared.bit_generator.state
        for path, held in list(self._views.items()):
            fresh = self.copy(path)
            if fresh.shape == held.shape:
                held[...] = fresh
        return result

    def read(self, path: Path) -> Any:
        name, inside = _split(path)
        try:
            value = self.pool.get_attr(self.env, name)
        except TypeError:
            return LinkedMethod(self, path)
        if inside and is_namespace(value):
            raise TypeError(f'`{name}` of a native env has no items; use backend="python"')
        value = _follow(value, inside)
        # Without a reference there is no array of the env's that a script could expect to edit.
        if self._reference is None and not is_namespace(value):
            return value
        if not (isinstance(value, np.ndarray) and len(path) > 1 and _is_dotted(path)):
            return linked(self, path, value)
        held = self._views.get(path)
        if held is None or held.shape != value.shape:
            held = self._views[path] = np.array(value)
        held[...] = value
        self.on_follow()
        return LinkedArray.of(self, path, held)

    def copy(self, path: Path) -> Any:
        name, inside = _split(path)
        value = _follow(self.pool.get_attr(self.env, name), inside)
        if is_namespace(value):
            raise TypeError(f'`{name}` is a part of a native env, and cannot be taken whole; use backend="python"')
        return value

    def class_of(self, path: Path) -> type | None:
        return None

    def write(self, path: Path, value: Any) -> None:
        if _is_dotted(path):
            self.may_be_changed = True
            self.followed(self.pool.set_attr, self.env, spelt(path), self._given(path, value))
        else:
            self._edit(path[:-1], lambda holder: operator.setitem(holder, path[-1][0], plain(value)))

    def call(self, path: Path, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(path) > 1 and (hasattr(list, path[-1]) or hasattr(dict, path[-1])):
            name, inside = _split(path[:-1])
            if inside or not is_namespace(self.pool.get_attr(self.env, name)):
                return self._edit(path[:-1], operator.methodcaller(path[-1], *plain(args), **kwargs))
        self.may_be_changed = True
        return self.followed(self.pool.call, self.env, spelt(path), *self._given(path, (args, kwargs)))

    def _given(self, path: Path, value: Any) -> Any:
        return for_attribute(self._id, spelt(path), plain(value))

    def _edit(self, path: Path, edit: Callable[[Any], _T]) -> _T:
        name, inside = _split(path)
        whole = self.pool.get_attr(self.env, name)
        if is_namespace(whole):
            raise TypeError(f'the items of `{name}` of a native env cannot be set; use backend="python"')
        result = edit(_follow(whole, inside))
        self.write(tuple(name.split(".")), whole)
        return result

    def edit_array(self, path: Path, held: NDArray[Any], edit: Callable[[], Any]) -> Any:
        current = self.copy(path)
        if self._views.get(path) is held:
            held[...] = current
        elif (held.dtype, held.tobytes()) != (current.dtype, current.tobytes()):
            # The references replace such an array as they step, and the old one is then the caller's.
            return edit()
        return self.pass_on_edit(path, held, edit)


def is_namespace(value: Any) -> bool:
    """Whether a native env's answer stands for an object."""
    return isinstance(value, dict) and NAMESPACE in value


def _is_dotted(path: Path) -> bool:
    return all(isinstance(step, str) for step in path)


def _split(path: Path) -> tuple[str, Path]:
    """The name that the env knows, and the items inside its value."""
    count = next((index for index, step in enumerate(path) if not isinstance(step, str)), len(path))
    return ".".join(path[:count]), path[count:]


def _follow(value: Any, items: Path) -> Any:
    return functools.reduce(lambda holder, step: holder[step[0]], items, value)
