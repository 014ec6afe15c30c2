"""What a script has set up, for a process on another machine, which cannot ask for each part as a worker does."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import pickle
import sys
from typing import Any

import cloudpickle
import gymnasium

from . import _native, _settings
from ._making import EnvConfig, _is_stock


@dataclasses.dataclass(frozen=True)
class ScriptState:
    """The script's own registrations, and the plain settings of the user's modules and of those that define envs."""

    specs: dict[str, bytes]
    settings: dict[str, list[tuple[_settings.Path, int, bytes]]]

    @classmethod
    def for_envs(cls, config: EnvConfig) -> ScriptState:
        """The state as it is now. The stock envs of a native id need none of it."""
        options, difference = config.compared_with_reference()
        if config.registration is not None and difference is None and options.get("backend") != "python":
            return cls({}, {})
        specs = {name: _pickled(_portable_spec(name)) for name, it in gymnasium.registry.items() if not _is_stock(it)}
        modules = {*filter(_settings.is_users_module, list(sys.modules)), *_settings.modules_of_envs()}
        settings = {
            module: [
                (path, id(it), data)
                for path, it, is_plain in _settings.settings_in(module)
                if (data := is_plain and _pickled(it))
            ]
            for module in (modules & sys.modules.keys()) - {"__main__", "__mp_main__"}
        }
        return cls({name: data for name, data in specs.items() if data}, settings)

    def apply(self, config: EnvConfig) -> None:
        """Sets up this process for these envs. Only the modules that they have needed so far get their settings."""
        if not self.specs and not self.settings:
            return
        specs = {}
        for name, data in self.specs.items():
            with contextlib.suppress(ImportError):  # This node lacks its package, so using the id fails.
                specs[name] = pickle.loads(data)
        own = gymnasium.registry.get(config.env) if isinstance(config.env, str) else config.env
        sources = [config.id, *(getattr(spec, "entry_point", None) for spec in [own, *specs.values()])]
        for module in self.settings.keys() & {it.partition(":")[0] for it in sources if isinstance(it, str)}:
            # Building the env says best what is missing, and `python` may name an interpreter that has it.
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        gymnasium.registry.update(specs)
        _native.install_worker()
        settings = importlib.import_module("envyard_worker.settings").Settings()
        for module in sorted(self.settings.keys() & sys.modules.keys()):
            for setting in self.settings[module]:
                settings.apply(sys.modules[module], *setting)


def _portable_spec(name: str) -> Any:
    with contextlib.suppress(AttributeError):  # It names a class that the script lacks.
        if not isinstance(portable := EnvConfig(name, {}).portable_env(), str):
            return portable
    return gymnasium.registry[name]


def _pickled(value: Any) -> bytes | None:
    """One value that cannot be pickled must not stop an env that may never need it."""
    with contextlib.suppress(Exception):
        return bytes(cloudpickle.dumps(value))
    return None
