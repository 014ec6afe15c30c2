"""Turns actions that are no plain array into one. Rust calls this, and does the checking."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(actions: Any) -> NDArray[Any] | None:
    """A contiguous array of the numbers, or None if there is something else among them."""
    if hasattr(actions, "detach"):  # NumPy refuses a tensor that tracks gradients.
        actions = actions.detach()
    try:
        array = np.asarray(actions, order="C")
        if array.dtype.hasobject:
            array = np.asarray(array.tolist())
    except ValueError:
        return None
    return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.kind in "biuf" else None


def without_ignored(actions: Any, ignored: list[int], shape: list[int]) -> NDArray[Any]:
    """Tries again with zeros for the envs whose action will be ignored, since that may be anything."""
    skipped = set(ignored)
    array = as_array([np.zeros(shape, np.int8) if env in skipped else row for env, row in enumerate(actions)])
    if array is None:
        raise ValueError(f"expected numbers of shape {tuple(shape)} for each env, got {actions!r}")
    return array
