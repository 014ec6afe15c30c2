"""Turns actions that are no plain array into one. Rust calls this, and does the checking."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _readable(actions: Any) -> Any:
    """Tensors as NumPy can read them: without gradients, and with float32 for the narrower floats that it lacks."""
    if isinstance(actions, list | tuple):
        return [_readable(each) for each in actions]
    if hasattr(actions, "detach"):
        actions = actions.detach()
    is_torch_float = getattr(getattr(actions, "dtype", None), "is_floating_point", False)
    return actions.float() if is_torch_float and actions.element_size() < 4 else actions


def as_array(actions: Any) -> NDArray[Any] | None:
    """A contiguous array of the numbers, or None if there is something else among them."""
    try:
        try:
            array = np.asarray(_readable(actions) if hasattr(actions, "detach") else actions, order="C")
        except (TypeError, RuntimeError):  # Looking through every list for tensors would be slow.
            array = np.asarray(_readable(actions), order="C")
        if array.dtype.hasobject:
            array = np.asarray(np.vectorize(_number, otypes=[object])(array).tolist())
    except ValueError:
        return None
    if array.dtype.type.__module__ == "ml_dtypes" and np.can_cast(array.dtype, np.float32):  # JAX's bfloat16 is one.
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.kind in "biuf" else None


def _number(action: Any) -> Any:
    """flatland-rl's actions are an enum whose members are no integers."""
    return action.value if type(action).__name__ == "RailEnvActions" else action


def without_ignored(actions: Any, ignored: list[int], shape: list[int]) -> NDArray[Any]:
    """Tries again with zeros for the envs whose action will be ignored, since that may be anything."""
    skipped = set(ignored)
    array = as_array([np.zeros(shape, np.int8) if env in skipped else row for env, row in enumerate(actions)])
    if array is None:
        raise ValueError(f"expected numbers of shape {tuple(shape)} for each env, got {actions!r}")
    return array
