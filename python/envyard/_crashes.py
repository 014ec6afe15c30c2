"""Saves a failed env's record with what the env has got from the script, and reproduces the failure from that."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import os
import pickle
from pathlib import Path
from typing import Any, NoReturn

import cloudpickle
from gymnasium.envs.registration import EnvSpec

from . import _native
from ._errors import EnvTimeoutError
from ._making import EnvConfig, configs_by_token
from ._script_state import ScriptState


class Crash:
    """The file for one failure, as long as it is in memory."""

    def __init__(self, record: bytes) -> None:
        token, self._place = _native.crash_origin(record)
        self._record, self._config = record, configs_by_token.get(token or "")

    def file(self) -> bytes:
        """Its bytes."""
        if self._config is None:
            return self._record
        return _native.crash_with_context(self._record, pickle.dumps(_context(self._config, self._place), protocol=4))

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _whole, (self.file(),)
        except Exception:  # The error must get through, even if the env cannot.
            return _whole, (self._record,)


def _whole(file: bytes) -> Crash:
    crash = Crash(file)
    crash._config = None
    return crash


def _context(config: EnvConfig, place: int) -> dict[str, Any]:
    """What replaces the parts of one env's recipe that only the pool's own workers can open."""
    env = config.env[place] if isinstance(config.env, list | tuple) else config.portable_env()
    script = config.arguments()[2]["script"]
    carried = {
        name: _argument(config.options, name, place) for at, name in script.carried_names() if at in (None, place)
    }
    context: dict[str, Any] = {"kwargs": cloudpickle.dumps(carried, protocol=4)}
    if isinstance(env, EnvSpec):
        context["registered"] = {env.id: cloudpickle.dumps(env, protocol=4)}
    elif callable(env):
        context["factory"] = cloudpickle.dumps(env, protocol=4)
    if config.in_own_interpreter:
        bare = dataclasses.replace(config, env=env, options={"backend": "python"})
        context["set_up"] = cloudpickle.dumps(functools.partial(ScriptState.for_envs(bare).apply, bare))
    return context


def _argument(options: dict[str, Any], name: str, place: int) -> Any:
    given = [options.get("each_env_kwargs"), options.get("env_kwargs"), options]
    dicts = [each[place] if isinstance(each, list | tuple) else each for each in given if each]
    return next(each[name] for each in dicts if name in each)


def replay(path: str | os.PathLike[str]) -> NoReturn:
    """Builds the env whose failure `error.save` has written, in this process, and takes it to the failing call.

    It raises the env's own exception, or `EnvTimeoutError` where the env hangs, or else a `RuntimeError` that says
    that the failure did not come again. A segfault ends this process too. This runs the file's pickles.
    """
    file = Path(path).read_bytes()
    _native.crash_origin(file)
    _native.install_worker()
    raise RuntimeError(importlib.import_module("envyard_worker.crash").replay(file, EnvTimeoutError))
