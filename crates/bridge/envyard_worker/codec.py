"""Values as bytes, in the machine's byte order. `codec.rs` is the other end, and lists the tags."""

from __future__ import annotations

import collections
import functools
import io
import pickle
import random
import struct
import sys
import types
from typing import Any, Callable

import numpy as np

from .failure import Failure, summary

MAX_DEPTH = 58
DTYPES = [np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")]
DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
_STRUCT_CODES = "?bhiqBHIQefd"
# For each type of number: its form (plain or NumPy scalar) and its dtype's code.
_NUMBERS: dict[type, tuple[int, int]] = {dtype.type: (1, code) for code, dtype in enumerate(DTYPES)}
_NUMBERS.update({bool: (0, 0), int: (0, 4), float: (0, 11)})
_tagged = struct.Struct("=cq").pack


# A value may hold one list many times over, and so be tiny in Python and vast as a message.
_MOST_REPEATED_ITEMS = 100_000


def dumps(value: Any) -> bytes:
    """A pickle, by cloudpickle where that is installed, so that classes sent by value can go back."""
    data = io.BytesIO()
    pickler_class()(data, protocol=4).dump(value)
    return data.getvalue()


@functools.lru_cache(maxsize=None)
def pickler_class() -> Any:
    """A pickler whose pickles refer to the global generators, and leave alone the classes that are known already.

    Cloudpickle's would replace such a class's methods and attributes by copies, with copies of their globals.
    """
    try:
        import cloudpickle
    except ImportError:
        return pickle.Pickler

    # This is nested so that it travels by value too.
    def fill_if_new(cls: type, state: tuple[Any, Any, list[str]]) -> None:
        fill, attributes, own_methods = state
        if not any(name in vars(cls) for name in own_methods):
            fill(cls, attributes)

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, (random.Random, np.random.RandomState)):
                for module, name in ((random, "_inst"), (np.random.mtrand, "_rand")):
                    if value is vars(module)[name]:
                        return getattr, (module, name)
            reduced = super().reducer_override(value)
            if not isinstance(value, type) or reduced is NotImplemented or len(reduced) != 6:
                return reduced
            own = f"{value.__qualname__}."
            codes = {name: it for name, it in vars(value).items() if isinstance(it, types.FunctionType)}
            methods = [name for name, it in codes.items() if it.__qualname__.startswith(own)]
            return (*reduced[:2], (reduced[5], reduced[2], methods), None, None, fill_if_new)

    return Pickler


class _TooTangled(Exception):
    """A value refers to itself, is too deep or repeats too much to be spelt out."""


def encode(value: Any, levels: int = 0) -> bytes:
    """Any value. What Rust has no type for goes as a pickle, but for the outer `levels`, which Rust looks into."""
    try:
        return _encode(value, 0, {})
    except _TooTangled:
        if not levels or type(value) not in (dict, list):
            return _pickled(value)
    parts = value if type(value) is list else [part for entry in value.items() for part in entry]
    head = _tagged(b"l" if type(value) is list else b"m", len(value))
    return head + b"".join([encode(part, levels - 1) for part in parts])


def _encode(value: Any, depth: int, seen: dict[int, int]) -> bytes:
    """`seen` has the ids of the containers so far, and under 0 the number of items that have been repeated."""
    kind = type(value)
    if kind is np.ndarray and value.dtype in DTYPE_CODES:
        header = struct.pack(f"=cBq{value.ndim}q", b"a", DTYPE_CODES[value.dtype], value.ndim, *value.shape)
        return header + bytes(value.tobytes())
    if kind is str or kind is np.str_:
        try:
            text = value.encode()
            return _tagged(b"s", len(text)) + bytes(text)
        except UnicodeEncodeError:
            pass
    elif kind is float:
        return struct.pack("=cd", b"d", value)
    elif kind is bool:
        return b"t" if value else b"f"
    elif kind is int:
        if -(2**63) <= value < 2**63:
            return _tagged(b"i", value)
    elif value is None:
        return b"n"
    elif kind is bytes:
        return _tagged(b"b", len(value)) + bytes(value)
    elif isinstance(value, np.generic) and value.dtype in DTYPE_CODES:
        return b"S" + bytes([DTYPE_CODES[value.dtype]]) + value.tobytes()
    else:
        is_dict = kind is dict or kind is collections.OrderedDict
        tag = b"l" if kind is list else b"u" if kind is tuple else b"g" if kind.__name__ == "GraphInstance" else None
        if is_dict or tag:
            if id(value) in seen:
                seen[0] = seen.get(0, 0) + len(value)
            if depth >= MAX_DEPTH or seen.get(0, 0) > _MOST_REPEATED_ITEMS:
                raise _TooTangled
            seen[id(value)] = 1
            items = [part for entry in value.items() for part in entry] if is_dict else value
            return b"".join([_tagged(tag or b"m", len(value)), *[_encode(item, depth + 1, seen) for item in items]])
    return _pickled(value)


def _pickled(value: Any) -> bytes:
    try:
        pickled = dumps(value)
    except Exception as error:
        raise Failure(
            "MalformedResult", f"a {type(value).__name__} cannot leave the worker: {summary(error)}"
        ) from None
    return _tagged(b"p", len(pickled)) + pickled


class InfosByAgent(dict):  # type: ignore[type-arg]
    """An info whose values are the agents' infos."""


_packers: dict[tuple[Any, ...], tuple[bytes, Callable[..., bytes]] | None] = {}


def encode_info(info: dict[Any, Any]) -> bytes:
    """An info. One that holds only numbers takes a single call of a packer that is kept for its keys."""
    if type(info) is InfosByAgent:
        return encode(dict(info), 2)
    signature = (*info, *map(type, info.values()))
    try:
        packer = _packers[signature]
    except KeyError:
        if len(_packers) > 256:
            _packers.clear()
        packer = _packers[signature] = _packer(info)
    if packer:
        try:
            return packer[0] + packer[1](*info.values())
        except struct.error:  # An integer of more than 64 bits.
            pass
    return encode(dict(info), 1)


def _packer(info: dict[Any, Any]) -> tuple[bytes, Callable[..., bytes]] | None:
    if not all(type(key) is str and key.isprintable() and type(value) in _NUMBERS for key, value in info.items()):
        return None
    numbers = [_NUMBERS[type(value)] for value in info.values()]
    keys = b"".join(encode(key) + bytes(number) for key, number in zip(info, numbers))
    layout = struct.Struct("=" + "".join(_STRUCT_CODES[code] for _, code in numbers))
    return _tagged(b"N", len(keys)) + keys, layout.pack


def decode(data: bytes, at: int = 0) -> tuple[Any, int]:
    """The value that starts at `at`, and where it ends."""
    tag, at = chr(data[at]), at + 1
    if tag in "ntf":
        return {"n": None, "t": True, "f": False}[tag], at
    if tag in "aS":
        dtype, at = DTYPES[data[at]], at + 1
        shape: tuple[int, ...] = ()
        if tag == "a":
            (axes,) = struct.unpack_from("=q", data, at)
            shape, at = struct.unpack_from(f"={axes}q", data, at + 8), at + 8 + 8 * axes
        array = np.ndarray(shape, dtype, data, at).copy()
        return array if tag == "a" else array[()], at + array.nbytes
    (number,), at = struct.unpack_from("=d" if tag == "d" else "=q", data, at), at + 8
    if tag in "id":
        return number, at
    if tag in "sbp":
        raw = data[at : at + number]
        return raw.decode() if tag == "s" else raw if tag == "b" else pickle.loads(raw), at + number
    items = []
    for _ in range(2 * number if tag == "m" else number):
        item, at = decode(data, at)
        items.append(item)
    if tag == "m":
        return dict(zip(items[::2], items[1::2])), at
    if tag == "g":
        return (sys.modules.get("gymnasium") or sys.modules["gym"]).spaces.GraphInstance(*items), at
    return items if tag == "l" else tuple(items), at
