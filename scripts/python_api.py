"""Writes docs/python-api.md from the package's docstrings: `.venvs/newest/bin/python scripts/python_api.py`.

It reads the source and imports nothing of it, so it needs none of the trainers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "python-api.md"

_OPENING = """# The Python API

This page lists every public name of the package. `scripts/python_api.py` makes it from the docstrings. An env also has
all that its framework's interface has, and [the options](options.md) have a page of their own.
"""
# Public, but not in `__all__`, since they need PettingZoo.
_LAZY = {"envyard": ["AECEnv", "ParallelEnv"]}


def public_names() -> Iterator[tuple[str, Any]]:
    """Each public module, each of its names, and each member of its classes, under the name that users know."""
    package = griffe.load("envyard", search_paths=[ROOT / "python"], allow_inspection=False)
    exports = {module: _exports(module) for module in _modules(package)}
    public = {it.path for names in exports.values() for it in names.values()}
    for module, names in exports.items():
        yield module.path, module
        for name, it in sorted(names.items(), key=lambda pair: (pair[1].is_class, pair[0])):
            yield f"{module.path}.{name}", it
            if it.is_class:
                yield from _members(it, public)


def _modules(package: Any) -> Iterator[Any]:
    yield package
    for name, it in sorted(package.members.items()):
        if name[0] != "_" and not it.is_alias and it.is_module:
            yield from _modules(it)


def _exports(module: Any) -> dict[str, Any]:
    own = [name for name, it in module.members.items() if not it.is_alias and not it.is_module]
    names = [name for name in [*(module.exports or own), *_LAZY.get(module.path, [])] if name[0] != "_"]
    return {name: module[name].final_target if module[name].is_alias else module[name] for name in names}


def _members(cls: Any, public: set[str]) -> Iterator[tuple[str, Any]]:
    """Its own, and those of the bases that have no entry."""
    elsewhere = {it.path for base in cls.mro() if base.path in public for it in [base, *base.mro()]}
    owners = [base for base in [*reversed(cls.mro()), cls] if base.path not in elsewhere]
    for name, it in sorted({name: it for base in owners for name, it in base.members.items()}.items()):
        # An attribute that is only assigned to is one of the framework's interface.
        is_declared = not it.is_alias and (not it.is_attribute or it.value is None or it.docstring)
        if name[0] != "_" and is_declared:
            yield name, it


def _signature(name: str, it: Any) -> str:
    if it.is_function:
        return re.sub(r"^\w+\((self(, )?)?", f"{name}(", it.signature(return_type=True))
    return f"{name}: {it.annotation}" if it.is_attribute and it.annotation else name


def _entry(name: str, it: Any) -> str:
    text = it.docstring.value if it.docstring else ""
    if it.is_module:
        return f"\n## `{name}`\n\n{text}\n"
    if it.parent.is_class:
        return f"- `{_signature(name, it)}`<br>{' '.join(text.split())}\n"
    if it.is_class:
        return f"\n### `{name}`\n\n{text}\n\n"
    return f"\n### `{name}`\n\n`{_signature(it.name, it)}`\n\n{text}\n"


def page() -> str:
    """The text of the page."""
    return re.sub(r"\n{3,}", "\n\n", _OPENING + "".join(_entry(*each) for each in public_names())).rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
