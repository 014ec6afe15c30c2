"""Other wheels of native envs. Each has its own copy of the native module, and ids such as `package:Id-v0`."""

from __future__ import annotations

import importlib.metadata
import logging
from types import ModuleType

import gymnasium
from gymnasium.envs.registration import EnvSpec

from . import _native

# A wheel declares an entry point in this group, so that we need import no other module of an id to find out.
_GROUP = "envyard"
_natives: dict[str, ModuleType] = {}
_specs: dict[str, EnvSpec] = {}


def add(package: str, native: ModuleType) -> None:
    """Takes in a wheel that is being imported, and registers its envs with Gymnasium."""
    if native.__version__ != _native.__version__:
        raise ImportError(
            f"{package} was built for envyard {native.__version__}, and envyard {_native.__version__} is installed"
        )
    _natives[package] = native
    ours = set(_native.ids())
    for full_id in native.ids():
        name = full_id.removeprefix(f"{package}:")
        if name not in ours:
            # Any other backend could lead to a worker, which would come back here.
            kwargs = {"env": full_id, "backend": "native"}
            gymnasium.register(name, "envyard:make", vector_entry_point="envyard:make_vec", kwargs=kwargs)
            _specs[name] = gymnasium.registry[name]


def in_full(env: str) -> str:
    """The id with its package, by which any process finds it, if Gymnasium has it from a wheel."""
    spec = _specs.get(env)
    return spec.kwargs["env"] if spec is not None and gymnasium.registry.get(env) == spec else env


def native_of(env: str | None) -> ModuleType:
    """The native module for an id, after importing its wheel if need be."""
    package = (env or "").rpartition(":")[0]
    if package and package not in _natives:
        for entry in importlib.metadata.entry_points(group=_GROUP, name=package):
            entry.load()
    return _natives.get(package, _native)


def ids() -> list[str]:
    """The ids of every installed wheel. One that cannot be imported is left out, with a warning."""
    for entry in importlib.metadata.entry_points(group=_GROUP):
        try:
            entry.load()
        except ImportError as error:
            logging.getLogger("envyard").warning("cannot import %s: %s", entry.name, error)
    return [name for native in _natives.values() for name in native.ids()]


def native_ids() -> list[str]:
    """The ids of the native envs: ours, and those of every installed wheel of envs."""
    return sorted([*_native.ids(), *ids()])
