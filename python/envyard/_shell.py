"""Opens the pickles of release 0.1.0, which name this module and `_rebuild`."""

from __future__ import annotations

import io
from typing import Any

from . import _gymnasium, _native
from ._making import EnvConfig
from ._pool_owner import PoolOwner, rebuild
from ._references import Registration

# The references of the families that this release had.
_NATIVE_THEN = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.", "ale_py.")


class _Unpickler(_gymnasium.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return EnvConfig if (module, name) == ("envyard._making", "Order") else super().find_class(module, name)


def _rebuild(cls: type[PoolOwner], pickled: bytes, snapshot: bytes | None) -> PoolOwner:
    config, copied = _Unpickler(io.BytesIO(pickled)).load()
    # That release gave wrappers a generator beside the env's.
    copied = {name: value for name, value in copied.items() if not name.startswith("_np_random")}
    if snapshot is not None:
        config = config.with_options(backend=_native.snapshot_backend(snapshot))
    elif config.options.get("backend", "auto") == "auto" and not _was_native(config):
        config = config.with_options(backend="python")
    return rebuild(cls, config, copied, snapshot)


def _was_native(config: EnvConfig) -> bool:
    stock = Registration.of(config.native, config.id)
    if stock is None or config.env != stock.id:
        return False
    return stock.entry_point is None or stock.entry_point.startswith(_NATIVE_THEN)
