"""Runs code around the import of chosen modules, so that a worker imports nothing that its envs do not."""

from __future__ import annotations

import contextlib
import sys
import types
from typing import Any, Callable, ContextManager, Iterator, Sequence

Hook = Callable[[types.ModuleType], ContextManager[None]]


class _Finder:
    """Gives the modules that have hooks a loader that runs them."""

    def __init__(self) -> None:
        self.hooks: dict[str, list[Hook]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name not in self.hooks:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self.hooks[name])
        return spec


class _Loader:
    def __init__(self, loader: Any, hooks: list[Hook]) -> None:
        self._loader, self._hooks = loader, hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        with contextlib.ExitStack() as stack:
            for hook in self._hooks:
                stack.enter_context(hook(module))
            self._loader.exec_module(module)


_finder = _Finder()


def around_import(name: str, hook: Hook) -> None:
    """Runs the module's code inside `hook(module)`."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.hooks.setdefault(name, []).append(hook)


def after_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Calls `adjust(module)` once the module's code has run, which may be now."""

    @contextlib.contextmanager
    def hook(module: types.ModuleType) -> Iterator[None]:
        yield
        adjust(module)

    if name in sys.modules:
        adjust(sys.modules[name])
    else:
        around_import(name, hook)


def module_being_imported() -> str | None:
    """The module whose top-level code has led to this call, if any."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__") is not None:
            return str(frame.f_globals["__name__"])
        frame = frame.f_back
    return None
