"""Pickles for workers, in which shared objects stay shared and large arrays are stored once.

The worker's `sharing.py` has what they unpickle to.
"""

from __future__ import annotations

import ctypes
import gc
import importlib
import io
import mmap
import multiprocessing.context
import multiprocessing.reduction
import operator
import os
import random
import sys
import tempfile
import types
from typing import IO, Any, cast

import cloudpickle
import numpy as np

LARGE_ARRAY_BYTES = 1 << 20


def _reserve_standard_streams() -> None:
    """Keeps our files off the numbers of closed streams, to which a stray print would write."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def nameless_file() -> IO[bytes]:
    """A file in memory, which ends with the last process that has it."""
    _reserve_standard_streams()
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("envyard context"), "r+b")
    return tempfile.TemporaryFile()


class _Call:
    """Unpickles to what a function returns."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.parts = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parts

    def __call__(self) -> None:
        """Lets `pickle` accept this in the place of a function."""


def _in_worker(name: str, module: str = "sharing") -> _Call:
    return _Call(getattr, _Call(importlib.import_module, f"envyard_worker.{module}"), name)


def is_shared(value: Any) -> bool:
    """Whether this is one of `multiprocessing`'s values, arrays, proxies, locks, queues or pipes."""
    if isinstance(value, ctypes._SimpleCData | ctypes.Array | ctypes.Structure):
        return hasattr(value, "_wrapper")
    homes = ("connection", "managers", "queues", "shared_memory", "sharedctypes", "synchronize")
    return any(
        base.__module__.removeprefix("multiprocessing.") in homes
        for base in type(value).__mro__
        if base.__module__.startswith("multiprocessing.")
    )


class SharedObjects:
    """What one pool's pickles refer to. It all stays alive for the workers that a restart brings."""

    def __init__(self, in_caller: bool) -> None:
        self.files: list[IO[bytes]] = []
        self.locks: dict[int, Any] = {}
        self.in_caller = in_caller
        # How many arrays and shared objects have been pickled so far.
        self.arrays_met = self.objects_met = 0
        self._kept: list[Any] = []
        self._stored: dict[Any, int] = {}
        self._store: int | None = None
        self._keys: dict[tuple[int, int, int], int] = {}

    def __del__(self) -> None:
        for file in self.files:
            file.close()

    def dumps(self, value: Any) -> bytes:
        """A pickle that only this pool's workers can open."""
        data, before = io.BytesIO(), multiprocessing.context.get_spawning_popen()
        # `multiprocessing` pickles its objects only for a process that is starting, which this object plays.
        multiprocessing.context.set_spawning_popen(cast(Any, self))
        try:
            _Pickler(data, self).dump(value)
        finally:
            multiprocessing.context.set_spawning_popen(before)
        return data.getvalue()

    def dumps_or_stand_in(self, value: Any) -> bytes:
        """The same, but a shared object that cannot travel becomes one that says so when it is used."""
        try:
            return self.dumps(value)
        except TypeError as error:
            if not is_shared(value):
                raise
            return self.dumps(_Call(_in_worker("Unreachable"), str(error)))

    def duplicate_for_child(self, descriptor: int) -> Any:
        """Keeps a copy of a descriptor, and returns its key. On Windows, returns what unpickles to a handle's copy."""
        if sys.platform == "win32":
            return _Call(_in_worker("callers_handle", "system"), descriptor)
        status = os.fstat(descriptor)
        identity = descriptor, status.st_dev, status.st_ino
        if identity not in self._keys:
            _reserve_standard_streams()
            self._keys[identity] = len(self.files)
            self.files.append(io.FileIO(os.dup(descriptor)))
        return self._keys[identity]

    def DupFd(self, key: int) -> Any:
        """What unpickles to the means of fetching a descriptor."""
        return self.files[key].fileno() if self.in_caller else _Call(_in_worker("Descriptor"), key)

    def reduce_shared(self, value: Any) -> Any:
        """How an object of `multiprocessing` is pickled."""
        self.objects_met += 1
        self._kept.append(value)
        if self.in_caller:
            return tuple, ()
        if sys.platform == "win32":
            # Any lock can be shared there, but a connection's own pickle could be opened only once.
            if type(value).__name__ in ("Connection", "PipeConnection"):
                return type(value), (self.duplicate_for_child(value.fileno()), value.readable, value.writable)
            return _special_reduction(value)
        if hasattr(type(value), "get_lock"):
            self.locks[id(value.get_lock())] = value.get_lock()
        # Only a lock that has a name can be opened by another process.
        if getattr(getattr(value, "__dict__", {}).get("_semlock"), "name", "") is None:
            if id(value) not in self.locks:
                raise TypeError(
                    "a lock, queue or event of multiprocessing's fork context cannot reach envyard's workers, which "
                    'are fresh processes; make it with multiprocessing.get_context("spawn"), or with a Manager'
                )
            return _in_worker("CallersLock"), (id(value),)
        return _special_reduction(value)

    def reduce_array(self, array: Any) -> Any:
        """How an array is pickled."""
        if array.dtype.hasobject or not array.size:
            return NotImplemented
        if shared := self._shared_memory_of(array):
            self.objects_met += 1
            memory, start = shared
            offset, strides = array.ctypes.data - start, array.strides
        elif array.nbytes >= LARGE_ARRAY_BYTES:
            self.arrays_met += 1
            is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
            place = self._place_in_store(array.T if is_fortran else array)
            assert self._store is not None
            memory = _Call(_in_worker("mapped"), self.DupFd(self._store), place, array.nbytes, False)
            offset, strides = 0, array.strides if is_fortran else None
        else:
            return NotImplemented
        return _in_worker("array_in"), (memory, offset, array.shape, array.dtype, strides, array.flags.writeable)

    def _place_in_store(self, array: Any) -> int:
        identity = array.ctypes.data, array.shape, array.strides, array.dtype
        if identity not in self._stored:
            if self._store is None:
                self._store = len(self.files)
                self.files.append(nameless_file())
            file = self.files[self._store]
            place = file.seek(-(-file.seek(0, os.SEEK_END) // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY)
            try:
                file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                file.flush()
            except OSError as error:
                advice = "raise the limit on file size (ulimit -f) or on memory, or load it in the env"
                raise OSError(f"cannot share an array of {array.nbytes} bytes: {error}; {advice}") from None
            # Its address must not pass to another array.
            self._kept.append(array)
            self._stored[identity] = place
        return self._stored[identity]

    def _shared_memory_of(self, array: Any) -> tuple[Any, int] | None:
        """What unpickles to the shared memory that an array lies in, and that memory's address here."""
        owner = array
        while isinstance(owner, np.ndarray | memoryview):
            if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap) and owner.filename:
                mode = {"r": "r", "c": None}.get(owner.mode, "r+")
                reopened = _Call(np.memmap, os.fspath(owner.filename), "u1", mode, owner.offset, (owner.nbytes,))
                return (reopened, owner.ctypes.data) if mode else None
            owner = owner.obj if isinstance(owner, memoryview) else owner.base
        if is_shared(owner):
            return owner, ctypes.addressof(owner)
        if isinstance(owner, mmap.mmap):
            for holder in gc.get_objects():
                if type(holder).__name__ == "SharedMemory" and vars(holder).get("_mmap") is owner:
                    start = np.frombuffer(owner, np.uint8).ctypes.data
                    if sys.platform == "win32":
                        self._kept.append(holder)
                        return _Call(mmap.mmap, -1, len(owner), holder.name), start
                    file = self.DupFd(self.duplicate_for_child(holder._fd))
                    return _Call(_in_worker("mapped"), file, 0, len(owner), True), start
        return None


def _special_reduction(value: Any) -> Any:
    reduce = vars(multiprocessing.reduction.ForkingPickler)["_extra_reducers"].get(type(value))
    return reduce(value) if reduce else NotImplemented


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def __init__(self, file: IO[bytes], shared: SharedObjects) -> None:
        super().__init__(file, protocol=4)
        self._shared = shared

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray or kind is np.memmap:
            return self._shared.reduce_array(value)
        # A copy would give `from random import random` the same numbers in every env.
        for module, name in ((random, "_inst"), (np.random.mtrand, "_rand")):
            if value is vars(module)[name]:
                return getattr, (module, name)
        if is_shared(value):
            return self._shared.reduce_shared(value)
        if kind.__module__ == "multiprocessing.heap":
            return _special_reduction(value)
        # Cloudpickle leaves out the file, which tracebacks, warnings and log records name.
        if kind is types.CodeType:
            function, arguments = self.dispatch_table[kind](value)
            return operator.methodcaller("replace", co_filename=value.co_filename), (_Call(function, *arguments),)
        # Under `functools.wraps`, a function of the script has the name of the one that it replaces.
        if kind is types.FunctionType and value.__globals__.get("__name__") == "__main__":
            return self._dynamic_function_reduce(value)
        return super().reducer_override(value)
