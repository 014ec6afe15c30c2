"""Builds a pool from a user's arguments."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import enum
import functools
import logging
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from . import _flatland_values, _gymnasium, _native, _options, _patches, _settings, _wheels
from ._attributes import ask_worker
from ._context import CallerContext, interpreter_flags
from ._references import Registration

Factory = Callable[..., Any]
EnvSource = str | EnvSpec | Factory | Sequence[Factory]
"""An id, a spec, a factory, or one factory for each env."""

# With each pool, what gives the server of its envs if they are Python envs in this process.
_open_pools: weakref.WeakKeyDictionary[_native.Pool, Callable[[], Any]] = weakref.WeakKeyDictionary()

# By the token in its record, a failure finds the configuration of its pool.
configs_by_token: weakref.WeakValueDictionary[str, EnvConfig] = weakref.WeakValueDictionary()


def local_server_of(pool: _native.Pool) -> Callable[[], Any] | None:
    """A weak reference to the server of a pool's envs, if they are Python envs in this process."""
    server = _open_pools.get(pool)
    return server if server is not None and server() is not None else None


@atexit.register
def _close_all() -> None:
    """Gives every env its `close`, which the interpreter's own shutdown would not promise."""
    for pool in list(_open_pools):
        try:
            pool.close(is_exiting=True)
        except RuntimeError as error:
            logging.getLogger("envyard").warning("%s", error)


class _Reference:
    """Unpickles, in this process, to the factory itself: with `workers=0` it need not be one that can be copied."""

    living: weakref.WeakValueDictionary[int, _Reference] = weakref.WeakValueDictionary()

    def __init__(self, factory: Factory) -> None:
        self.factory = factory
        self.living[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _referred, (id(self),)


def _referred(key: int) -> Factory:
    return _Reference.living[key].factory


@dataclasses.dataclass(frozen=True)
class EnvConfig:
    """An env and its options: all that is needed to build a pool, here or again after unpickling."""

    env: EnvSource
    options: dict[str, Any]
    first_env: int = 0
    # The options that the user may have meant for the env.
    bare_options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", _options.respelt(self.options))
        if isinstance(self.env, str):
            object.__setattr__(self, "env", _wheels.in_full(self.env))

    @classmethod
    def of(cls, env: EnvSource | None, options: dict[str, Any]) -> EnvConfig:
        """Reads the file that `config` names, if any, and lays `env` and the other options over it."""
        given = dict(options)
        path = given.pop("config", None)
        bare = _options.possibly_the_envs(filter(_options.NAMES.__contains__, options), options)
        try:
            filed = {} if path is None else _native.Pool.options_in(path)
        except (TypeError, ValueError, OSError) as error:
            advice = "`config` is a TOML file of envyard's options; an argument of the env goes in `env_kwargs`"
            raise type(error)(f"{error} ({advice})") from None
        filed_env = filed.pop("env", None)
        if env is None and filed_env is None:
            raise TypeError("no env is named: give one, or a `config` file that sets `env`")
        if isinstance(filed.get("env_kwargs"), dict) and given.get("env_kwargs") is not None:
            if isinstance(given["env_kwargs"], dict):
                given["env_kwargs"] = {**filed["env_kwargs"], **given["env_kwargs"]}
            else:
                given["each_env_kwargs"] = given.pop("env_kwargs")
        return cls(filed_env if env is None else env, {**filed, **given}, bare_options=bare)

    @classmethod
    def of_one(cls, env: EnvSource | None, options: dict[str, Any]) -> EnvConfig:
        """One env, which the caller resets."""
        for name in ("num_envs", "autoreset_mode"):
            if name in options:
                raise TypeError(f"`{name}` is an option of make_vec and make_parallel_vec, not of a single env")
        config = cls.of(env, options).with_options(autoreset_mode="Disabled")
        config.options.pop("num_envs", None)
        return config

    @classmethod
    def of_many(cls, env: EnvSource | None, num_envs: int | None, options: dict[str, Any]) -> EnvConfig:
        """`num_envs` envs: by default, one for each factory, or as many as the `config` file says."""
        options = dict(options)
        keywords = _options.possibly_the_envs(_options.take_vector_keywords(options), options)
        config = cls.of(env, options)
        if num_envs is None:
            num_envs = len(env) if isinstance(env, list | tuple) else config.options.get("num_envs", 1)
        return cls(config.env, {**config.options, "num_envs": num_envs}, bare_options=config.bare_options + keywords)

    def in_caller_by_default(self) -> EnvConfig:
        """The same with `workers=0`, unless an option needs a worker."""
        is_set = (self.options.get(name) is not None for name in ("workers", "python", "timeout", "batch_size"))
        return self if any(is_set) or self.options.get("restarts") else self.with_options(workers=0)

    @property
    def is_lone(self) -> bool:
        """Whether this is the one env of `make` or `make_parallel`."""
        return "num_envs" not in self.options

    @property
    def vector_kwargs(self) -> dict[str, Any]:
        """The keywords of Gymnasium's vector envs that were given."""
        return self.options.get("vector_kwargs") or {}

    def of_shard(self, envs: range) -> EnvConfig:
        """Some consecutive envs of this configuration, for another process to build."""

        def part(each: Any, name: str) -> Any:
            if isinstance(each, list | tuple) and len(each) != self.options["num_envs"]:
                raise ValueError(f"there are {len(each)} {name} for {self.options['num_envs']} envs")
            return each[envs.start : envs.stop] if isinstance(each, list | tuple) else each

        own = {name: part(self.options.get(name), f"dicts in {name}") for name in ("env_kwargs", "each_env_kwargs")}
        own["num_envs"] = len(envs)
        return EnvConfig(part(self.portable_env(), "factories"), {**self.options, **own}, self.first_env + envs.start)

    def portable_env(self) -> EnvSource:
        """The env, with its spec in place of an id that another process may not have registered."""
        spec = gymnasium.registry.get(self.env) if isinstance(self.env, str) else None
        if spec is None or _is_stock(spec):
            return self.env
        entry_point = spec.entry_point
        if isinstance(entry_point, str) and entry_point.startswith("__main__:"):
            # That process has another script, so a class of this one must go by value.
            return dataclasses.replace(spec, entry_point=cast(Any, load_env_creator(entry_point)))
        return spec if self.in_own_interpreter or callable(entry_point) else self.env

    @property
    def id(self) -> str | None:
        """The id, unless factories make the envs."""
        return self.env if isinstance(self.env, str) else self.env.id if isinstance(self.env, EnvSpec) else None

    @functools.cached_property
    def native(self) -> ModuleType:
        """The native module that builds these envs: ours, or another wheel's copy of it."""
        return _wheels.native_of(self.id)

    @functools.cached_property
    def registration(self) -> Registration | None:
        """How the reference registers the id, if that is native."""
        return Registration.of(self.native, self.id)

    def with_options(self, **options: Any) -> EnvConfig:
        """The same with these options in place of its own."""
        return dataclasses.replace(self, options={**self.options, **options})

    def with_gymnasiums_defaults(self) -> EnvConfig:
        """The same with the defaults of the installed Gymnasium's vector envs, which a pickle then keeps."""
        return dataclasses.replace(self, options={**_gymnasium.VECTOR_DEFAULTS, **self.options})

    @functools.cached_property
    def _patch(self) -> tuple[str, str] | None:
        """The module and the name of something that the script has changed in the reference."""
        entry_point = self.registration.entry_point if self.registration else None
        return _patches.find_patch(entry_point) if entry_point else None

    def compared_with_reference(self) -> tuple[dict[str, Any], str | None]:
        """The options, and why the id is another env here than in the reference, if it is.

        For a native env, the options take in the arguments and the limit of the caller's spec.
        """
        stock, options = self.registration, dict(self.options)
        if stock is None or options.get("backend") == "python":
            return options, None
        if self._patch:
            return options, f"the script has changed {'.'.join(self._patch)}"
        spec = self.env if isinstance(self.env, EnvSpec) else stock.callers_spec()
        if spec is None:
            return options, None
        wants_ours = options.get("backend") == "native" or options.get("preprocess")
        if wants_ours and spec is not self.env and spec.entry_point == _gymnasium.FORMER_ATARI_ENTRY_POINT:
            return options, None
        if stock.other_class(spec) or (spec is not self.env and options.get("backend") != "native"):
            return options, stock.difference(spec)
        if options.get("max_episode_steps") is None and spec.max_episode_steps != stock.max_episode_steps:
            options["max_episode_steps"] = spec.max_episode_steps or -1
        changed, given = stock.changed_arguments(spec), options.pop("env_kwargs", None)
        # Later options override earlier ones, and a list of dicts lies over them all.
        if isinstance(given, list | tuple):
            return {"env_kwargs": changed, **options, "each_env_kwargs": given}, None
        return {"env_kwargs": {**changed, **(given or {})}, **options}, None

    @property
    def in_own_interpreter(self) -> bool:
        """Whether workers run the caller's interpreter, so that any object can pass between them."""
        python = self.options.get("python")
        ours = (sys.executable, sys.prefix)
        return python is None or os.path.abspath(python) in map(os.path.abspath, ours)

    def arguments(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """The id, the options and the context, as the native module takes them."""
        if self._with_builders is not None:
            return self._with_builders.arguments()
        options, difference = self.compared_with_reference()
        if self.id == _flatland_values.ID:
            options = _flatland_values.native_options(options)
        options.pop("vector_kwargs", None)
        self._expect_patch_to_arrive()
        if isinstance(options.get("autoreset_mode"), enum.Enum):
            options["autoreset_mode"] = options["autoreset_mode"].value
        if isinstance(options.get("filters"), list | tuple):
            options["filters"] = [_with_dtype_by_name(each) for each in options["filters"]]
        # Rust has no use for a pickled path. A Python env's own arguments stay as they are.
        for name in options if self.registration is not None else {"python"} & set(options):
            options[name] = _with_paths_as_text(options[name], name)
        script = CallerContext(
            in_caller=options.get("workers") == 0,
            is_lone=self.is_lone,
            is_same_interpreter=self.in_own_interpreter,
            is_stock=_is_stock,
        )
        sent = [script.dumps(source) for source in self._sent_sources]
        options = script.carry_arguments(options, _options.NAMES)
        context = {
            "script": script,
            "factories": sent if self.id is None else [],
            "registered": {self.id: sent[0]} if isinstance(self.env, EnvSpec) else {},
            "python_flags": interpreter_flags() if self.in_own_interpreter else [],
            "difference": difference,
            "bounds_may_differ": self.vector_kwargs.get("observation_mode", "same") != "same",
            "python": sys.executable,
            # Another interpreter has its own packages, but should find modules beside the user's script.
            "sys_path": list(map(str, sys.path)) if self.in_own_interpreter else ["*", *sys.path[:1]],
            "first_env": self.first_env,
            "token": (token := os.urandom(16).hex()),
        }
        configs_by_token[token] = self
        return self.id or "factory", options, context

    @functools.cached_property
    def _with_builders(self) -> EnvConfig | None:
        """The same pool as Python envs, if these are Flatland worlds with a builder that must run in Python."""
        builders = _flatland_values.builders_in(self.options) if self.id == _flatland_values.ID else []
        if all(map(_flatland_values.native_observation, builders)):
            return None
        from .flatland._builder_env import pool_of_worlds

        return pool_of_worlds(self)

    def _expect_patch_to_arrive(self) -> None:
        """Workers get a script's changes to the modules that define envs, and only in its own interpreter."""
        if self._patch is None or self.options.get("workers") == 0 or self.options.get("backend") == "native":
            return
        if not self.in_own_interpreter or self._patch[0] not in _settings.modules_of_envs():
            raise ValueError(f"the script has changed {'.'.join(self._patch)}, which workers cannot get; use workers=0")

    def build(self) -> _native.Pool:
        """Builds the envs."""
        env, options, context = self.arguments()
        try:
            pool: _native.Pool = self.native.Pool(env, options, context)
        except Exception as error:
            _options.add_advice(error, self.bare_options)
            raise
        _open_pools[pool] = context["script"].local_server
        if self.bare_options and pool.describe()["backend"] == "python":
            for index in range(len(self._factories()) or 1):
                for name in set(ask_worker(pool, index, "parameters")).intersection(self.bare_options):
                    pool.close()
                    raise _options.ambiguity(name)
        return pool

    @functools.cached_property
    def _sent_sources(self) -> Sequence[object]:
        in_caller = self.options.get("workers") == 0
        sources: Sequence[Any] = [self.env] if isinstance(self.env, EnvSpec) else self._factories()
        return [_Reference(source) if in_caller else source for source in sources]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _factories(self) -> Sequence[Factory]:
        if self.id is not None:
            return []
        factories = self.env if isinstance(self.env, list | tuple) else [self.env]
        if not factories or not all(map(callable, factories)):
            raise TypeError(f"env must be an id, a factory or a list of factories, not {self.env!r}")
        wanted = self.options.get("num_envs", 1)
        if isinstance(self.env, list | tuple) and len(factories) != wanted:
            raise ValueError(f"there are {len(factories)} factories for {wanted} envs")
        return factories  # type: ignore[return-value]

    def shows_gymnasium_env(self, pool: _native.Pool) -> bool:
        """Whether the env's own spaces and spec can come over, and are true of what the caller sees."""
        return pool.describe()["library"] == "gymnasium" and self.in_own_interpreter and not self.options.get("filters")

    def attribute(self, pool: _native.Pool, name: str) -> Any:
        """An attribute of the first Python env: the very object for a lone env in this process, and else a copy."""
        server = local_server_of(pool) if self.is_lone and not self.options.get("preprocess") else None
        return server().envs[0].find(name) if server else pool.get_attr(0, name)

    def spaces(self, pool: _native.Pool) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
        """One env's spaces: its very own objects where they can come over, with their classes."""
        if self.shows_gymnasium_env(pool):
            with contextlib.suppress(Exception):
                return self.attribute(pool, "observation_space"), self.attribute(pool, "action_space")
        observations, actions = pool.spaces()
        if pool.describe()["backend"] == "native" and (stock := self.registration):
            if isinstance(observations, gymnasium.spaces.Dict) and (classes := stock.minigrid_classes()):
                classes.set_mission_space(observations, stock, self.compared_with_reference()[0])
            if not self.options.get("filters"):
                observations = _gymnasium.declared_space(stock.entry_point, observations)
        return observations, actions

    def render_mode(self, pool: _native.Pool) -> str | None:
        """The mode that was asked for, or that a factory chose."""
        options = self.compared_with_reference()[0]
        shared = options.get("env_kwargs")
        mode: str | None = options.get("render_mode") or (
            shared.get("render_mode") if isinstance(shared, dict) else None
        )
        if pool.describe()["backend"] == "python":
            mode = pool.get_attr(0, "render_mode") or mode
        return mode


def _with_paths_as_text(value: Any, name: str) -> Any:
    """The option `name`, with text for a path: itself, or one among the arguments of the envs."""
    if name in ("env_kwargs", "each_env_kwargs") and isinstance(value, list | tuple):
        return [_with_paths_as_text(each, name) for each in value]
    if name in ("env_kwargs", "each_env_kwargs") and isinstance(value, dict):
        return {key: _with_paths_as_text(given, "") for key, given in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _with_dtype_by_name(filter: Any) -> Any:
    if isinstance(filter, dict) and isinstance(filter.get("dtype"), type | np.dtype):
        return {**filter, "dtype": np.dtype(filter["dtype"]).name}
    return filter


def _is_stock(spec: Any) -> bool | None:
    """Whether a spec is the same as its reference's, or None if its id is not native."""
    stock = Registration.of(_native, spec.id) if isinstance(spec, EnvSpec) else None
    return None if stock is None else stock.difference(spec) is None
