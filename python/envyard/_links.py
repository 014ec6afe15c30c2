"""Stand-ins for the attributes of an env that is out of Python's reach. An edit of one reaches the env."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Path = tuple[Any, ...]
"""The way from an env to a value: attributes are texts, and the key of an item is a tuple of one."""

# The one key of a dict that stands for an object. A native env's holds True, or the length of a sequence.
NAMESPACE = "envyard:namespace"
CALLABLE = "envyard:callable"


class Source(Protocol):
    """An env whose attributes can be reached by path."""

    def read(self, path: Path) -> Any:
        """The value, with links in place of all that can be edited."""

    def copy(self, path: Path) -> Any:
        """A copy of the value."""

    def class_of(self, path: Path) -> type | None:
        """The value's class, if this process can have it."""

    def write(self, path: Path, value: Any) -> None:
        """Sets an attribute or an item."""

    def call(self, path: Path, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls a method, and returns a copy of its result."""

    def edit_array(self, path: Path, held: NDArray[Any], edit: Callable[[], Any]) -> Any:
        """Runs `edit`, which changes `held`, the array that was read from `path`, and passes the change on."""


def spelt(path: Path) -> str:
    """The path as Python code."""
    return "".join(f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in path).lstrip(".")


def linked(source: Source, path: Path, value: Any) -> Any:
    """What an env has sent for `path`, with links in place of all that can be edited."""
    if type(value) is np.ndarray:
        return LinkedArray.of(source, path, np.array(value))
    if type(value) in (list, tuple):
        items = [linked(source, (*path, (index,)), item) for index, item in enumerate(value)]
        return tuple(items) if type(value) is tuple else LinkedList(items).link(source, path)
    if type(value) is not dict:
        return value
    if CALLABLE in value:
        return LinkedMethod(source, path)
    if NAMESPACE in value:
        length = value[NAMESPACE]
        return LinkedObject(source, path) if length is True else LinkedSequence(source, path, length)
    return LinkedDict({key: linked(source, (*path, (key,)), item) for key, item in value.items()}).link(source, path)


def plain(value: Any) -> Any:
    """The value with copies in place of linked arrays and containers."""
    kind = type(value)
    if kind is LinkedArray:
        return np.array(value)
    if kind in (list, tuple, LinkedList, LinkedSequence):
        return (tuple if kind is tuple else list)(map(plain, value))
    return {key: plain(item) for key, item in value.items()} if kind in (dict, LinkedDict) else value


def _itself(value: Any) -> Any:
    return value


class LinkedArray(np.ndarray[Any, Any]):
    """An env's array, or a view of it. Its memory is read-only, so an edit that we cannot pass on raises."""

    _link: tuple[Source, Path, NDArray[Any]] | None

    @classmethod
    def of(cls, source: Source, path: Path, held: NDArray[Any]) -> LinkedArray:
        """Links `held`, a writable copy of the array at `path`."""
        array = held.view(cls)
        array._link, array.flags.writeable = (source, path, held), False
        return array

    def __array_finalize__(self, parent: Any) -> None:
        link = getattr(parent, "_link", None)
        self._link = link if link is not None and np.may_share_memory(self.view(np.ndarray), link[2]) else None

    def _edit(self, edit: Callable[[NDArray[Any]], Any]) -> Any:
        writable = self.view(np.ndarray)
        if self._link is None:
            return edit(writable)
        writable.flags.writeable = True
        source, path, held = self._link
        return source.edit_array(path, held, lambda: edit(writable))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._edit(lambda array: array.__setitem__(key, value))

    def fill(self, value: Any) -> None:
        """Sets every element."""
        self[...] = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        def bare(each: Any) -> Any:
            return each.view(np.ndarray) if isinstance(each, LinkedArray) else each

        run, out = getattr(ufunc, method), kwargs.pop("out", ())
        arguments, kwargs = [*map(bare, inputs)], {name: bare(each) for name, each in kwargs.items()}
        if method == "at" and isinstance(inputs[0], LinkedArray):
            return inputs[0]._edit(lambda array: run(array, *arguments[1:]))
        if len(out) == 1 and isinstance(out[0], LinkedArray):
            out[0]._edit(lambda array: run(*arguments, out=array, **kwargs))
            return out[0]
        return run(*arguments, **kwargs, **({"out": tuple(map(bare, out))} if out else {}))

    def copy(self, order: Any = "C") -> NDArray[Any]:  # type: ignore[override]
        """A plain array, which belongs to the caller."""
        return np.array(self, order=order)

    def __copy__(self) -> NDArray[Any]:  # type: ignore[override]
        return self.copy()

    def __deepcopy__(self, memo: Any) -> NDArray[Any]:  # type: ignore[override]
        return self.copy()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.copy().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


class _LinkedContainer:
    """A list or dict as it was read. A method that edits it runs on the env's, which is then read again."""

    _source: Source
    _path: Path

    def __init_subclass__(cls, edits: str) -> None:
        for name in edits.split():
            setattr(cls, name, _editing(name))

    def link(self, source: Source, path: Path) -> Any:
        self._source, self._path = source, path
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        self._source.write((*self._path, (key,)), value)
        self._take(self._source.read(self._path))

    def _take(self, fresh: Any) -> None:
        raise NotImplementedError

    def __reduce_ex__(self, protocol: Any) -> Any:
        return plain(self).__reduce_ex__(protocol)


def _editing(name: str) -> Callable[..., Any]:
    def edit(self: _LinkedContainer, /, *args: Any, **kwargs: Any) -> Any:
        # An iterator cannot travel.
        args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
        result = self._source.call((*self._path, name), args, kwargs)
        self._take(self._source.read(self._path))
        if name == "setdefault":
            return self[args[0]]  # type: ignore[index]
        return self if name.startswith("__i") else result

    return edit


class LinkedList(
    _LinkedContainer,
    list[Any],
    edits="append clear extend insert pop remove reverse sort __delitem__ __iadd__ __imul__",
):
    """An env's list."""

    def _take(self, fresh: Any) -> None:
        list.__setitem__(self, slice(None), fresh)


class LinkedDict(_LinkedContainer, dict[Any, Any], edits="clear pop popitem setdefault update __delitem__ __ior__"):
    """An env's dict."""

    def _take(self, fresh: Any) -> None:
        dict.clear(self)
        dict.update(self, fresh)


class LinkedObject:
    """Any other object of an env. Every use of it goes to the env, and `copy.copy` gives a copy of it."""

    __slots__ = ("_envyard_path", "_envyard_source")
    _envyard_source: Source
    _envyard_path: Path

    def __init__(self, source: Source, path: Path) -> None:
        object.__setattr__(self, "_envyard_source", source)
        object.__setattr__(self, "_envyard_path", path)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._envyard_source.class_of(self._envyard_path) or type(self)

    def __getattr__(self, name: str) -> Any:
        # NumPy would take the address in `__array_interface__` for one of this process.
        if name.startswith("__") and name not in ("__name__", "__dict__"):
            raise AttributeError(name)
        return self._envyard_source.read((*self._envyard_path, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._envyard_source.write((*self._envyard_path, name), value)

    def __getitem__(self, key: Any) -> Any:
        return self._envyard_source.read((*self._envyard_path, (key,)))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._envyard_source.write((*self._envyard_path, (key,)), value)

    def __delitem__(self, key: Any) -> None:
        _call(self, "__delitem__", key)

    def __delattr__(self, name: str) -> None:
        _call(self, "__delattr__", name)

    def __len__(self) -> int:
        return int(_call(self, "__len__"))

    def __bool__(self) -> bool:
        for name in ("__bool__", "__len__"):
            try:
                return bool(_call(self, name))
            except TypeError:
                continue
        return True

    def __iter__(self) -> Iterator[Any]:
        whole = _copy(self)
        if hasattr(whole, "keys") or not hasattr(whole, "__getitem__"):
            return (item for item in whole)
        return (self[index] for index in range(len(whole)))

    def __contains__(self, item: Any) -> bool:
        return item in _copy(self)

    def __eq__(self, other: object) -> bool:
        if issubclass(type(other), LinkedObject):
            return _place(self) == _place(other) or bool(_copy(self) == _copy(other))  # type: ignore[arg-type]
        return _copy(self) == other  # type: ignore[no-any-return]

    def __hash__(self) -> int:
        return hash(spelt(self._envyard_path))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.array(_copy(self), dtype)
        array.flags.writeable = bool(copy)
        return array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _itself, (_copy(self),)

    def __repr__(self) -> str:
        return f"<the env's {spelt(self._envyard_path)}>"


def _place(link: LinkedObject) -> tuple[Source, Path]:
    return link._envyard_source, link._envyard_path


def _copy(link: LinkedObject) -> Any:
    return list(link) if type(link) is LinkedSequence else link._envyard_source.copy(link._envyard_path)


def _call(link: LinkedObject, name: str, *args: Any) -> Any:
    try:
        return link._envyard_source.call((*link._envyard_path, name), args, {})
    except AttributeError:
        raise TypeError(f"{link!r} has no {name}") from None


class LinkedMethod(LinkedObject):
    """A method of an env, or of one of its objects."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._envyard_source.call(self._envyard_path, args, kwargs)


class LinkedSequence(LinkedObject):
    """An object of a native env that has items, whose names are their indices."""

    __slots__ = ("_envyard_length",)
    _envyard_length: int

    def __init__(self, source: Source, path: Path, length: int) -> None:
        super().__init__(source, path)
        object.__setattr__(self, "_envyard_length", length)

    def __len__(self) -> int:
        return self._envyard_length

    def __bool__(self) -> bool:
        return len(self) > 0

    def __getitem__(self, key: Any) -> Any:
        found = range(len(self))[key]
        return [self[index] for index in found] if isinstance(found, range) else getattr(self, str(found))

    def __setitem__(self, key: Any, value: Any) -> None:
        setattr(self, str(range(len(self))[key]), value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))
