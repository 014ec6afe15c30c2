"""Builds an env from an id or a factory, and explains what is missing when it cannot."""

from __future__ import annotations

import copy
import difflib
import importlib
import importlib.util
import inspect
import re
import sys
from typing import Any, Callable, Iterator

from . import aec, exclusive, parallel, script
from .atari import AtariFrames
from .failure import Failure, summary
from .hosted import Hosted, layers, library_of, predates_five_parts

_DISTRIBUTIONS = {"Box2D": "gymnasium[box2d]", "mujoco": "gymnasium[mujoco]", "cv2": "opencv-python"}
_LIBRARIES = ("gymnasium", "gym")
# envyard does the work of these wrappers, for every backend.
_REDUNDANT = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "StepAPICompatibility")


def make(recipe: dict[str, Any]) -> tuple[Hosted, int | None]:
    """The env, and the time limit that its id is registered with, which is left to the caller."""
    name, kwargs = recipe["id"], dict(recipe["kwargs"])
    turn_based, has_filters = kwargs.pop("envyard:turn_based", False), kwargs.pop("envyard:has_filters", False)
    as_frames, wrappers = kwargs.pop("envyard:atari_frames", False), kwargs.pop("envyard:wrappers", [])
    recipe = {**recipe, "kwargs": kwargs, "turn_based": turn_based}
    factory = None
    try:
        factory = script.loads(recipe["factory"]) if name is None else _named_factory(name, recipe)
        if factory is not None:
            env, limit = factory(**kwargs), None
        elif wrappers:
            # The time limit stays inside, where it counts the env's own steps and the wrappers hear of it.
            env, limit = _with_limit(_by_id(name, recipe), recipe["max_episode_steps"]), None
        else:
            env, limit = _peel(_by_id(name, recipe), recipe["max_episode_steps"])
        for wrapper, arguments in wrappers:
            env = _wrap(env, wrapper, copy.deepcopy(arguments))
    except Failure:
        raise
    except Exception as error:
        if isinstance(error, ImportError) or type(error).__name__ == "DependencyNotInstalled":
            raise _not_installed(name, error, recipe["packages"]) from error
        if "multiple emulator instances" in str(error):
            raise Failure("InvalidArgument", f"{summary(error)}; {exclusive.ADVICE}") from error
        unexpected = isinstance(error, TypeError) and re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if unexpected and unexpected[1] in kwargs:
            raise Failure("UnknownArgument", f"unknown argument `{unexpected[1]}`: {summary(error)}") from None
        raise
    if as_frames:
        env = AtariFrames(env)
    elif parallel.has_agents(env):
        observes_all = has_filters or (recipe["max_episode_steps"] or 0) > 0
        env = aec.Game(env, observes_all) if hasattr(env, "agent_iter") else parallel.World(env)
    return Hosted(env, kwargs.get("render_mode"), factory), limit


def _callable(name: str) -> Callable[..., Any] | None:
    """The function or the class that `module:name` stands for, if there is one."""
    module, _, path = name.rpartition(":")
    if not module or not all(part.isidentifier() for part in path.split(".")):
        return None
    found: Any = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return found if callable(found) else None


def _named_factory(name: str, recipe: dict[str, Any]) -> Callable[..., Any] | None:
    """The factory that `module:function` names. An id of that name, which may lack its version, comes first."""
    factory = _callable(name)
    if factory is None:
        return None
    libraries = [sys.modules[it] for it in _LIBRARIES if it in sys.modules]
    known = [*recipe["registered"], *(it for library in libraries for it in _ids(library))]
    return None if any(name.rpartition(":")[2] in (it, it.rpartition("-v")[0]) for it in known) else factory


def _wrap(env: Any, name: str, arguments: dict[str, Any]) -> Any:
    wrapper = _callable(name)
    if wrapper is None:
        example = "gymnasium.wrappers:ClipAction"
        raise Failure("InvalidArgument", f"there is no wrapper {name!r}; write its module and its name, as {example!r}")
    return wrapper(env, **arguments)


def _with_limit(env: Any, limit: int | None) -> Any:
    """Sets the user's limit in an env of a Gym whose `make` takes none."""
    if limit is not None and predates_five_parts(*library_of(env)):
        for layer in [it for it in layers(env) if type(it).__name__ == "TimeLimit"][:1]:
            layer._max_episode_steps = limit if limit > 0 else sys.maxsize
    return env


def _libraries() -> Iterator[Any]:
    for name in _LIBRARIES:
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
        return importlib.import_module("gymnasium"), script.loads(registered[name])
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
    if module and name.isidentifier():
        likely += f" Nor has {module} a function or a class of that name."
    raise Failure(
        "UnknownEnv",
        f"no env has the id {name!r} in {sys.executable}; the nearest known ids are {nearest}.{likely} If some "
        f"package registers it, install that with `{install} PACKAGE` and write 'MODULE:{name}'",
    )


def _by_id(name: str, recipe: dict[str, Any]) -> Any:
    try:
        library, spec = _find(name, recipe["registered"], recipe["packages"])
    except Failure:
        make_world = parallel.find(name, recipe["turn_based"])
        if make_world is None:
            raise
        return make_world(**recipe["kwargs"])
    kwargs, limit = dict(recipe["kwargs"]), recipe["max_episode_steps"]
    if predates_five_parts(library.__name__, library.__version__):
        kwargs.pop("render_mode", None)
        return library.make(spec.id, **kwargs)
    # Through the spec go only those that `make` would take for its own, since it copies what a spec holds.
    spec, own = copy.copy(spec), set(inspect.signature(library.make).parameters)
    spec.kwargs = {**spec.kwargs, **{key: kwargs.pop(key) for key in own & set(kwargs)}}
    if limit is not None:
        spec.max_episode_steps = limit if limit > 0 else None
    return library.make(spec, disable_env_checker=True, **kwargs)


def _peel(env: Any, given_limit: int | None) -> tuple[Any, int | None]:
    """The env without the wrappers whose work envyard does. A time limit inside the outermost one stays."""
    limit = None
    while type(env).__name__ in _REDUNDANT and type(env).__module__.startswith(("gymnasium.", "gym.")):
        if type(env).__name__ == "TimeLimit":
            # Where the user has removed the id's limit, this is an inner one, unless Gym is too old to be told.
            is_inner = given_limit == -1 and not predates_five_parts(*library_of(env))
            if limit is not None or is_inner:
                break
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
