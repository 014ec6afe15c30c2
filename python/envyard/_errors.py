"""The exceptions, and which of them stands for each kind of error in Rust."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._crashes import Crash


class EnvError(RuntimeError):
    """An env raised, crashed, hung or returned something malformed."""

    env_index: int | None = None
    """The env that failed."""
    traceback: str | None = None
    """The env's Python traceback, which the message holds too."""
    _crash: Crash | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all that the failed env has been told to a file, from which `envyard.replay` reproduces this."""
        if self._crash is None:
            raise ValueError("this error has no record: only a Python env that fails once it is built has one")
        data = self._crash.file()
        with open(path, "wb") as file:
            file.write(data)


class EnvTimeoutError(EnvError, TimeoutError):
    """An env did not return within `timeout`."""


class UnknownEnvError(EnvError, ValueError):
    """No env has the id, or something that it needs is not installed."""


class SnapshotError(ValueError, RuntimeError):
    """A snapshot cannot be made, or cannot be restored here."""


_CLASSES: dict[str, type[BaseException]] = {
    "InvalidArgument": ValueError,
    "InvalidAction": ValueError,
    "FailedConversion": ValueError,
    "Unsupported": ValueError,
    "UnknownArgument": TypeError,
    "WrongType": TypeError,
    "MissingAttribute": AttributeError,
    "MalformedResult": EnvError,
    "EnvFailure": EnvError,
    "Lost": EnvError,
    "Timeout": EnvTimeoutError,
    "UnknownEnv": UnknownEnvError,
    "Snapshot": SnapshotError,
    "System": OSError,
    "Interrupted": KeyboardInterrupt,
}


def from_native(
    kind: str, message: str, env_index: int | None, traceback: str | None, record: bytes | None
) -> BaseException:
    """The exception for an error from Rust."""
    error = _CLASSES.get(kind, RuntimeError if env_index is None else EnvError)(message)
    if isinstance(error, EnvError):
        error.env_index, error.traceback = env_index, traceback
        if record is not None:
            from ._crashes import Crash

            error._crash = Crash(record)
    # An env that ran in this process has left its own exception, whose frames a debugger can enter.
    local = sys.modules.get("envyard_worker.local")
    original = local.LocalServer.take_error(traceback) if local and traceback else None
    if original is not None:
        error.__cause__, error.__traceback__ = original, original.__traceback__
    return error
