"""Cuts batches into consecutive parts and joins them again, for a vector env that is made of others."""

from __future__ import annotations

import copy
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray


def _by_leaf(space: Space[Any], combine: Callable[..., Any], *batches: Any) -> Any:
    """Calls `combine` with the batches of each leaf, and nests the results as the space is."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return combine(*batches)
    keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
    parts = {key: _by_leaf(space[key], combine, *(batch[key] for batch in batches)) for key in keys}
    return parts if isinstance(space, spaces.Dict) else tuple(parts.values())


def split(space: Space[Any], actions: Any, sizes: Sequence[int]) -> list[Any]:
    """The actions of each part."""

    def cut(leaf: Any, start: int, stop: int) -> Any:
        if len(leaf) != sum(sizes):
            raise ValueError(f"expected {sum(sizes)} actions, one for each env, got {len(leaf)}")
        return leaf[start:stop]

    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    try:
        return [_by_leaf(space, lambda leaf, span=span: cut(leaf, *span), actions) for span in bounds]
    except (TypeError, LookupError) as error:
        raise ValueError(f"expected a batch of actions of {space}, got {actions!r}") from error


def is_plainly_valid(space: Space[Any], actions: Any) -> bool:
    """Whether any pool is sure to accept these actions. False says nothing."""
    if type(actions) is not np.ndarray or actions.shape[1:] != space.shape:
        return False
    if isinstance(space, spaces.Discrete):
        return actions.dtype.kind in "iu" and space.start <= actions.min() and actions.max() < space.start + space.n
    if isinstance(space, spaces.Box):
        return actions.dtype.kind == np.dtype(space.dtype).kind == "f" and not np.isnan(actions).any()
    return actions.dtype == space.dtype and all(map(space.contains, actions))


def join(space: Space[Any], batches: Sequence[Any]) -> Any:
    """One batch, in fresh memory."""

    def joined(*leaves: Any) -> Any:
        if isinstance(leaves[0], np.ndarray):
            return np.concatenate(leaves)
        return copy.deepcopy(tuple(itertools.chain(*leaves)))

    return _by_leaf(space, joined, *batches)


def choose(space: Space[Any], mask: NDArray[np.bool_], marked: Any, others: Any) -> Any:
    """A batch with the rows of `marked` where `mask` is true, and those of `others` elsewhere."""

    def chosen(first: Any, second: Any) -> Any:
        rows = tuple(one if is_marked else other for is_marked, one, other in zip(mask, first, second))
        return np.array(rows) if isinstance(first, np.ndarray) else rows

    return _by_leaf(space, chosen, marked, others)


def join_infos(infos: Sequence[Mapping[Any, Any]], sizes: Sequence[int]) -> dict[Any, Any]:
    """The infos that one pool of all the envs would give."""
    joined: dict[Any, Any] = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        columns = [info.get(key) for info in infos]
        if all(column is None or isinstance(column, dict) for column in columns):
            joined[key] = join_infos([column or {} for column in columns], sizes)
        else:
            joined[key] = _join_columns(columns, [info.get(f"_{key}") for info in infos], sizes)
    return joined


def _join_columns(columns: Sequence[Any], masks: Sequence[Any], sizes: Sequence[int]) -> NDArray[Any]:
    given = [column for column in columns if column is not None]
    dtype = _common_dtype(given)
    joined = np.full(sum(sizes), None) if dtype is None else np.zeros((sum(sizes), *given[0].shape[1:]), dtype)
    for column, mask, start, size in zip(columns, masks, itertools.accumulate(sizes, initial=0), sizes):
        if column is not None and dtype is not None:
            joined[start : start + size] = column
        elif column is not None:
            for row in range(size) if mask is None else np.flatnonzero(mask).tolist():
                joined[start + row] = _row(column, row)
    return joined


def _common_dtype(columns: Sequence[Any]) -> Any:
    """The dtype that holds every value exactly, or None if no array of numbers can."""
    if any(isinstance(it, dict) or it.dtype == object or it.shape[1:] != columns[0].shape[1:] for it in columns):
        return None
    if all(column.dtype == columns[0].dtype for column in columns):
        return columns[0].dtype
    widest = np.float64 if any(column.dtype.kind == "f" for column in columns) else np.int64
    return widest if all(it.dtype.kind == "f" or it.astype(widest).tolist() == it.tolist() for it in columns) else None


def _row(column: Any, row: int) -> Any:
    if isinstance(column, dict):
        return {key: _row(part, row) for key, part in column.items() if f"_{key}" in column and column[f"_{key}"][row]}
    is_plain = column.ndim == 1 and column.dtype in (bool, np.int64, np.float64)
    return column[row].item() if is_plain else copy.deepcopy(column[row])


def seeds_of(seed: Any, num_envs: int) -> list[int | None]:
    """One seed, or None, for each env."""
    if seed is None:
        return [None] * num_envs
    given = seed if np.ndim(seed) else range(operator.index(seed), operator.index(seed) + num_envs)
    seeds = [None if own is None else operator.index(own) for own in given]
    if len(seeds) != num_envs or any(own is not None and own < 0 for own in seeds):
        raise ValueError(f"expected {num_envs} seeds that are not negative, one for each env, got {seed!r}")
    return seeds


def mask_of(options: Mapping[str, Any] | None, num_envs: int) -> NDArray[np.bool_]:
    """The envs that a reset with these options is for."""
    mask = (options or {}).get("reset_mask", np.ones(num_envs, bool))
    if not isinstance(mask, np.ndarray) or mask.dtype != bool:
        raise TypeError(f"reset_mask must be an array of dtype bool, not {mask!r}")
    if mask.shape != (num_envs,) or not mask.any():
        raise ValueError(f"reset_mask needs {num_envs} entries, at least one true, not {mask!r}")
    return mask


def one_for_each(values: Any, num_envs: int) -> Sequence[Any]:
    """A list or tuple as it is, and anything else repeated."""
    if not isinstance(values, list | tuple):
        return [values] * num_envs
    if len(values) != num_envs:
        raise ValueError(f"expected {num_envs} values, one for each env, got {len(values)}")
    return values
