"""Errors whose kind the Rust side tells apart."""

from __future__ import annotations

import traceback


class Failure(Exception):
    """An error that is fully described by its message. `kind` names a variant of Rust's `ErrorKind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def malformed(expected: str, got: object) -> Failure:
    """An env returned something else than it should."""
    shown = repr(got)
    return Failure("MalformedResult", f"expected {expected}, got {shown[:300]}")


def summary(error: BaseException) -> str:
    """The last line of a traceback."""
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def describe(error: BaseException) -> tuple[str, str, str]:
    """The kind, the message and the traceback. Text alone, since not every exception can be pickled."""
    if isinstance(error, Failure):
        kind, message, cause = error.kind, str(error), error.__cause__
    else:
        kind, message, cause = "EnvFailure", summary(error), error
    lines = traceback.format_exception(type(cause), cause, cause.__traceback__) if cause else []
    return kind, _printable(message), _printable("".join(lines))


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
