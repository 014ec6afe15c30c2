"""Judges whether a native id means the same env to the caller as to the reference."""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import functools
import importlib
import inspect
from types import CodeType, ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator


@dataclasses.dataclass(frozen=True)
class Registration:
    """A native id, as its reference registers it. Without a reference, the entry point is None."""

    id: str
    entry_point: str | None = None
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    max_episode_steps: int | None = None

    @classmethod
    def of(cls, native: ModuleType, env: str | None) -> Registration | None:
        """None unless the id is native."""
        fields = None if env is None else native.registration(env)
        return None if fields is None else cls(**fields)

    def minigrid_classes(self) -> ModuleType | None:
        """For a MiniGrid or BabyAI id, what gives a native env the classes of minigrid, if that is installed."""
        if str(self.entry_point).startswith("minigrid."):
            with contextlib.suppress(ImportError):
                return importlib.import_module(f"{__package__}._minigrid")
        return None

    def callers_spec(self) -> EnvSpec | None:
        """What the caller's registry has under this id."""
        return gymnasium.registry.get(self.id)

    def other_class(self, spec: EnvSpec) -> str | None:
        """How a spec differs in a way that no native env can follow."""
        if not self._is_entry_point(spec.entry_point):
            return f"its spec has the entry point {spec.entry_point!r}"
        if spec.additional_wrappers:
            return f"its spec has the wrapper {spec.additional_wrappers[0].name}"
        return None

    def difference(self, spec: EnvSpec) -> str | None:
        """How a spec differs from the reference's, if it does."""
        if other := self.other_class(spec):
            return other
        if changed := self.changed_arguments(spec):
            return f"its spec has the arguments {changed}"
        if spec.max_episode_steps != self.max_episode_steps:
            return f"its spec has the time limit {spec.max_episode_steps}"
        return None

    def changed_arguments(self, spec: EnvSpec) -> dict[str, Any]:
        """The arguments that make the native env the spec's, which must be of the reference's class."""
        given = dict(spec.kwargs)
        if left_out := self.arguments.keys() - given.keys():
            parameters = inspect.signature(load_env_creator(self.entry_point or "")).parameters
            defaults = {name: parameters[name].default for name in left_out if name in parameters}
            given |= {name: defaults.get(name, inspect.Parameter.empty) for name in left_out}
        stock = {"render_mode": None, **self.arguments}
        return {name: value for name, value in given.items() if name not in stock or not same(value, stock[name])}

    def may_have_attribute(self, name: str) -> bool:
        """Whether the reference, or a wrapper that Gymnasium puts around it, has this attribute at any time."""
        try:
            return name in _attribute_names(self.entry_point or "")
        except (ImportError, gymnasium.error.Error):
            return True

    def _is_entry_point(self, entry_point: Any) -> bool:
        if self.entry_point is None or entry_point == self.entry_point:
            return self.entry_point is not None
        try:
            creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
            return creator is load_env_creator(self.entry_point)
        except (ImportError, AttributeError, ValueError):
            return False


@functools.cache
def _attribute_names(entry_point: str) -> frozenset[str]:
    """The names in the classes, and all that their code assigns to. Building an env would show only some."""
    wrappers = gymnasium.wrappers
    classes: list[Any] = [load_env_creator(entry_point), wrappers.TimeLimit, wrappers.OrderEnforcing]
    members = [member for each in classes for base in getattr(each, "__mro__", ()) for member in vars(base).items()]
    functions = [getattr(member, "fget", member) for _, member in members] + classes
    names = {name for name, _ in members}
    pending = [inspect.unwrap(function).__code__ for function in functions if inspect.isfunction(function)]
    while pending:
        code = pending.pop()
        names |= {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"}
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(names)


def same(one: Any, other: Any) -> bool:
    """Whether two plain values are equal and of the same types."""
    return type(one) is type(other) and repr(one) == repr(other)
