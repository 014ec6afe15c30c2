"""Sets a worker up as the caller's script has set up the caller."""

from __future__ import annotations

import functools

from . import caller, logs, registries, script, settings
from .generators import Generators
from .imports import after_import, around_import


def adopt(descriptor: int | None) -> Generators:
    """Takes the context from the caller at the other end of a socket, if it is Python."""
    if descriptor is None:
        return Generators(None, None)
    caller.connect(descriptor)
    generators = Generators(functools.partial(caller.ask, "generator_seeds"), caller.facts["generator_seeds"])
    generators.seed_process()
    script.install()
    logs.install()
    after_import("gymnasium", logs.copy_filters)
    registries.install()
    for name in caller.facts["modules_with_settings"]:
        after_import(name, logs.copy_filters)
        around_import(name, generators.of_process)
        around_import(name, settings.applied)
    return generators
