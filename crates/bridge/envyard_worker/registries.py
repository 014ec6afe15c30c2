"""Makes Gymnasium's and PettingZoo's registries what they are in the caller."""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from typing import Any

from . import caller, script
from .failure import Failure, summary
from .imports import after_import

# The fields that a search of a registry reads.
_NAMING = ("id", "namespace", "name", "version")


def install() -> None:
    """Fills each registry when its library is imported."""
    after_import("gymnasium", functools.partial(_fill, {"gymnasium": "registry"}))
    after_import("pettingzoo", functools.partial(_fill, {"aec": "aec_registry", "parallel": "parallel_registry"}))


def _fill(attributes: dict[str, str], library: Any) -> None:
    carried: dict[str, dict[str, Any]] = {}
    for kind, attribute in attributes.items():
        listed, registry = caller.facts["registries"].get(kind), getattr(library, attribute, None)
        if listed is None or registry is None:
            continue
        lazy = _lazy_class(sys.modules[library.register.__module__].EnvSpec, kind)
        if caller.facts["is_same_interpreter"]:
            registry.clear()
        carried[kind] = {}
        for naming, overrides in listed:
            if overrides or naming[0] not in registry:
                spec: Any = object.__new__(lazy)
                registry[naming[0]] = spec
                _set_fields(spec, dict(zip(_NAMING, naming)))
                carried[kind].update({naming[0]: spec} if overrides else {})
    if carried:
        _keep_through_imports(library, attributes, carried)


def _set_fields(spec: Any, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        object.__setattr__(spec, name, value)  # PettingZoo's specs are frozen.


def _lazy_class(spec_class: Any, kind: str) -> type:
    """Specs that come over when they are first used, since unpickling all would import every env's package."""

    def get(spec: Any, name: str) -> Any:
        if name not in _NAMING:
            try:
                fields = script.loads(caller.ask("registration", kind, spec.id))
            except Exception as error:
                message = f"{sys.executable} cannot honour the registration of {spec.id!r}: {summary(error)}"
                raise Failure("UnknownEnv", message) from error
            _set_fields(spec, {**fields, "__class__": spec_class})
        return object.__getattribute__(spec, name)

    def set_(spec: Any, name: str, value: Any) -> None:
        get(spec, "entry_point")
        setattr(spec, name, value)

    return type(spec_class.__name__, (spec_class,), {"__slots__": (), "__getattribute__": get, "__setattr__": set_})


def _keep_through_imports(library: Any, attributes: dict[str, str], carried: dict[str, dict[str, Any]]) -> None:
    """A module that registers ids as it is imported must not undo what the script has done to them since."""
    original = library.register
    parameters = list(inspect.signature(original).parameters)

    @functools.wraps(original)
    def register(*args: Any, **kwargs: Any) -> None:
        given = {**dict(zip(parameters, args)), **kwargs}
        kind, name = given.get("env_type", "gymnasium"), given.get("id", "")
        if kind not in carried or not caller.is_repeating_an_import():
            original(*args, **kwargs)
        elif name in carried[kind]:
            getattr(library, attributes[kind])[name] = carried[kind][name]
        else:
            # The id may be kept under another spelling, or in a namespace.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                original(*args, **kwargs)
            getattr(library, attributes[kind]).update(carried[kind])

    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == library.__name__ and vars(module).get("register") is original:
            vars(module)["register"] = register
