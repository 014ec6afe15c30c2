"""One env behind Gymnasium's API, whichever API it has."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

from . import access
from .failure import Failure

_MISSING = object()
# A restore asks once for each env.
_signature_of = functools.lru_cache(maxsize=256)(inspect.signature)


def library_of(env: Any) -> tuple[str, str]:
    """The name and version of the library that an env is written for."""
    roots = [
        base.__module__.partition(".")[0]
        for base in (*type(env).__mro__, *type(getattr(env, "unwrapped", env)).__mro__)
    ]
    roots += [type(getattr(env, "action_space", None)).__module__.partition(".")[0]]
    name = next((root for root in roots if root in ("gymnasium", "gym", "pettingzoo")), "none")
    return name, str(getattr(sys.modules.get(name), "__version__", "unknown"))


def predates_five_parts(library: str, version: str) -> bool:
    """Whether this is a Gym whose `reset` returns no info and whose `render` takes the mode."""
    return library == "gym" and version.startswith("0.") and int(version.split(".")[1]) < 26


def layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the env itself."""
    found = [env]
    while "env" in getattr(found[-1], "__dict__", ()) and found[-1] is not getattr(env, "unwrapped", env):
        found.append(found[-1].env)
    return found


def _own_attribute(layer: Any, name: str) -> Any:
    """An attribute, or `_MISSING`. The wrappers of Gymnasium 0.29 would pass the question on, with a warning."""
    passes_on = getattr(getattr(type(layer), "__getattr__", None), "__module__", None) == "gymnasium.core"
    try:
        return layer.__getattribute__(name) if passes_on else getattr(layer, name)
    except AttributeError:
        return _MISSING


class Hosted:
    """An env whose `reset`, `step` and `render` behave as Gymnasium's. For a modern env they are its own."""

    def __init__(self, env: Any, render_mode: str | None, factory: Any = None) -> None:
        if not all(hasattr(env, name) for name in ("reset", "step", "observation_space", "action_space")):
            raise Failure("InvalidArgument", f"expected an env with reset, step and two spaces, got {env!r}")
        self.env, self.render_mode, self.innermost = env, render_mode, getattr(env, "unwrapped", env)
        self.checked_spaces, self.is_closed = self.spaces(), False
        # The library that gives this env the whole process, if any.
        self.exclusive_library: str | None = None
        # Whether its world lies in a library, of which a pickle holds only a number.
        self.is_in_library = False
        # What its unseeded generators follow from, until its first reset.
        self.entropy: bytes | None = None
        self.factory = factory
        # Whether the caller has the env itself, and so may have changed it in ways that a new env would lack.
        self.is_lent = False
        library, version = library_of(env)
        reset = self.innermost.reset
        function = getattr(reset, "__func__", None)
        parameters = (_signature_of(function) if inspect.isfunction(function) else inspect.signature(reset)).parameters
        self._reset_takes_seed = "seed" in parameters
        takes_anything = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        is_old = library != "gymnasium" and not self._reset_takes_seed and not takes_anything
        self._is_legacy = is_old or predates_five_parts(library, version)
        self.reset = self._legacy_reset if self._is_legacy else env.reset
        self.step = self._legacy_step if self._is_legacy else env.step

    def _legacy_reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        arguments: dict[str, Any] = {"options": options} if options else {}
        if seed is not None and self._reset_takes_seed:
            arguments["seed"] = seed
        elif seed is not None:
            self.env.seed(seed)
        return self.env.reset(**arguments), {}

    def _legacy_step(self, action: Any) -> Any:
        result = self.env.step(action)
        if not isinstance(result, tuple) or len(result) != 4 or not isinstance(result[3], dict):
            return result
        observation, reward, done, info = result
        truncated = info.get("TimeLimit.truncated", False)
        return observation, reward, False if truncated else done, truncated, info

    def spaces(self) -> tuple[Any, Any]:
        """The observation space and the action space, as they are now."""
        return self.env.observation_space, self.env.action_space

    def render(self) -> Any:
        """The env's picture or text, or None without a render mode."""
        if self._is_legacy:
            return self.env.render(mode=self.render_mode) if self.render_mode else None
        return self.env.render()

    def metadata(self) -> dict[str, Any]:
        """The env's metadata, with Gymnasium's keys also where it has Gym's."""
        metadata = dict(getattr(self.env, "metadata", None) or {})
        for old, new in (("render.modes", "render_modes"), ("video.frames_per_second", "render_fps")):
            if old in metadata:
                metadata.setdefault(new, metadata[old])
        return metadata

    def unwrapped(self) -> Any:
        """The env inside all wrappers, ours too."""
        return layers(self.env)[-1] if self.innermost is self.env else self.innermost

    def lend(self) -> None:
        """Notes that the caller has the env itself."""
        self.is_lent = True
        self._follow_replaced_methods()

    def _follow_replaced_methods(self) -> None:
        if not self._is_legacy:
            env = self.env
            self.reset, self.step = lambda **given: env.reset(**given), lambda action: env.step(action)

    def find(self, name: str) -> Any:
        """An attribute of the outermost layer that has it."""
        for layer in layers(self.env):
            if (found := _own_attribute(layer, name)) is not _MISSING:
                return found
        if name == "render_mode":
            return self.render_mode
        raise AttributeError(f"the env has no attribute `{name}`")

    def get(self, name: str) -> Any:
        """What the caller asks for by name, which may be a dotted path."""
        if name == "envyard:classes":
            return [f"{base.__module__}.{base.__qualname__}" for it in layers(self.env) for base in type(it).__mro__]
        if name == "envyard:access":
            return functools.partial(access.answer, self)
        first, *rest = name.split(".")
        try:
            return functools.reduce(getattr, rest, self.find(first))
        except AttributeError as error:
            raise Failure("MissingAttribute", str(error)) from None

    def set_innermost_if_new(self, name: str, value: Any) -> None:
        """Sets an attribute on the layer that has it, or else on the env itself."""
        try:
            self.find(name)
        except AttributeError:
            setattr(self.unwrapped(), name, value)
        else:
            self.set(name, value)

    def set(self, name: str, value: Any) -> None:
        """Sets an attribute on the layer that has it, or else on the outermost."""
        if name.startswith("envyard:write "):
            access.write(self, *value)
            return
        if "." in name:
            holder, _, last = name.rpartition(".")
            setattr(self.get(holder), last, value)
            return
        if name in ("reset", "step"):
            self._follow_replaced_methods()
        if name == "render_mode":
            self.render_mode = value
        if _own_attribute(self.env, "set_wrapper_attr") is not _MISSING:
            self.env.set_wrapper_attr(name, value)
            return
        holders = [layer for layer in layers(self.env) if _own_attribute(layer, name) is not _MISSING] or [self.env]
        # Gym's wrappers pretend to have whatever lies inside them.
        setattr(holders[0 if library_of(self.env)[0] == "gymnasium" else -1], name, value)

    def close(self) -> None:
        """Closes the env, once."""
        if not self.is_closed:
            self.is_closed = True
            getattr(self.env, "close", lambda: None)()
