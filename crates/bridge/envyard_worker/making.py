"""Builds an env from an id or a factory, and explains what is missing when it cannot."""

from __future__ import annotations

import copy
import difflib
import importlib
import importlib.util
import pickle
import re
import sys
from typing import Any, Callable, Iterator

from . import parallel
from .atari import AtariFrames
from .failure import Failure, summary
from .hosted import Hosted, predates_five_parts

_DISTRIBUTIONS = {"Box2D": "gymnasium[box2d]", "mujoco": "gymnasium[mujoco]", "cv2": "opencv-python"}
# envyard does the work of these wrappers, for every backend.
_REDUNDANT = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "StepAPICompatibility")


def make(recipe: dict[str, Any]) -> tuple[Hosted, int | None]:
    """The env, and the time limit that its id is registered with, which is left to the caller."""
    name, kwargs = recipe["id"], dict(recipe["kwargs"])
    as_frames, recipe = kwargs.pop("envyard:atari_frames", False), {**recipe, "kwargs": kwargs}
    try:
        if name is None:
            factory = pickle.loads(recipe["factory"])
            env, limit = _with_registrations(lambda: factory(**kwargs), recipe["registered"]), None
        else:
            env, limit = _peel(_with_registrations(lambda: _by_id(name, recipe), recipe["registered"]))
    except Failure:
        raise
    except Exception as error:
        if isinstance(error, ImportError) or type(error).__name__ == "DependencyNotInstalled":
            raise _not_installed(name, error, recipe["packages"]) from error
        unexpected = isinstance(error, TypeError) and re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if unexpected and unexpected[1] in kwargs:
            raise Failure("UnknownArgument", f"unknown argument `{unexpected[1]}`: {summary(error)}") from None
        raise
    env = AtariFrames(env) if as_frames else parallel.as_one(env)
    return Hosted(env, kwargs.get("render_mode")), limit


def _with_registrations(build: Callable[[], Any], registered: dict[str, bytes]) -> Any:
    """Builds, registering the caller's own ids as they turn out to be needed. Unpickling all would import much."""
    while True:
        try:
            return build()
        except Exception as error:
            if not type(error).__module__.startswith("gymnasium.error"):
                raise
            registry = sys.modules["gymnasium"].registry
            words = set(re.findall(r"[\w.-]+", str(error).replace(". ", " ")))
            stems = {
                name: {name, *re.sub(r"-v\d+$", "", name).split("/")} for name in registered if name not in registry
            }
            wanted = [name for name in stems if stems[name] & words]
            if not wanted:
                raise
            registry.update({name: pickle.loads(registered[name]) for name in wanted})


def _libraries() -> Iterator[Any]:
    for name in ("gymnasium", "gym"):
        try:
            yield importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise


def _ids(library: Any) -> list[str]:
    registry = library.envs.registry
    return list(registry) if isinstance(registry, dict) else [spec.id for spec in registry.all()]


def _find(name: str, registered: dict[str, bytes], packages: dict[str, str]) -> tuple[Any, Any]:
    """The library that knows an id, and its spec. An id without a version means the latest."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    elif name in registered:
        return importlib.import_module("gymnasium"), pickle.loads(registered[name])
    known = list(registered)
    missing = [package for package in packages if importlib.util.find_spec(package) is None]
    for package in [None, *packages]:
        if package and package not in missing:
            importlib.import_module(package)
        for library in _libraries():
            ids = _ids(library)
            versions = [other for other in ids + known if other.rpartition("-v")[0] == name]
            if name in ids:
                return library, library.spec(name)
            if versions:
                return _find(max(versions, key=lambda other: int(other.rpartition("-v")[2])), registered, packages)
            known += ids
    if not list(_libraries()):
        raise ModuleNotFoundError("No module named 'gymnasium'", name="gymnasium")
    nearest = difflib.get_close_matches(name, sorted(set(known)), cutoff=0.4)
    install = f"{sys.executable} -m pip install"
    likely = "".join(f" If it is an id of {it}, install that with `{install} '{packages[it]}'`." for it in missing)
    raise Failure(
        "UnknownEnv",
        f"no env has the id {name!r} in {sys.executable}; the nearest known ids are {nearest}.{likely} If some "
        f"package registers it, install that with `{install} PACKAGE` and write 'MODULE:{name}'",
    )


def _by_id(name: str, recipe: dict[str, Any]) -> Any:
    try:
        library, spec = _find(name, recipe["registered"], recipe["packages"])
    except Failure:
        make_world = parallel.find(name)
        if make_world is None:
            raise
        return make_world(**recipe["kwargs"])
    kwargs, limit = dict(recipe["kwargs"]), recipe["max_episode_steps"]
    if predates_five_parts(library.__name__, library.__version__):
        kwargs.pop("render_mode", None)
        return library.make(spec.id, **kwargs)
    # Through the spec, so that `make` takes no argument for one of its own.
    spec = copy.copy(spec)
    spec.kwargs = {**spec.kwargs, **kwargs}
    if limit is not None:
        spec.max_episode_steps = limit if limit > 0 else None
    return library.make(spec, disable_env_checker=True)


def _peel(env: Any) -> tuple[Any, int | None]:
    limit = None
    while type(env).__name__ in _REDUNDANT and type(env).__module__.startswith(("gymnasium.", "gym.")):
        if type(env).__name__ == "TimeLimit":
            limit = int(env._max_episode_steps)
        env = env.env
    if limit is not None and getattr(env.unwrapped, "spec", None) is not None:
        env.unwrapped.spec.max_episode_steps = limit
    return env, limit


def _not_installed(name: str | None, error: BaseException, packages: dict[str, str]) -> Failure:
    cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
    module = (getattr(cause, "name", None) or "").partition(".")[0]
    package = {**_DISTRIBUTIONS, **packages}.get(module, module)
    advice = f"; install it with `{sys.executable} -m pip install '{package}'`" if package else ""
    what = repr(name) if name else "the factory's env"
    return Failure("UnknownEnv", f"{what} cannot be loaded in {sys.executable}: {summary(error)}{advice}")
