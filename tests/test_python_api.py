"""The reference of the Python API, and the types of the options."""

import re
import runpy
import typing

import envyard
import pytest
from support import ROOT

pytest.importorskip("griffe", reason="scripts/test runs these in .venvs/newest")

reference = runpy.run_path(str(ROOT / "scripts" / "python_api.py"))


def test_every_public_name_has_a_docstring():
    names = list(reference["public_names"]())
    assert {"envyard.make_vec", "envyard.sb3.VecEnv", "snapshot", "restarts"} <= {name for name, _ in names}
    assert [it.path for _, it in names if not it.docstring] == []


def test_the_page_is_current():
    assert reference["PAGE"].read_text() == reference["page"](), "run scripts/python_api.py"


def test_every_option_has_a_type():
    # The first two are parameters, and a list in `env_kwargs` stands for the last.
    untyped = {"env", "num_envs", "each_env_kwargs"}
    expected = {*envyard._native.option_names(), "config", "observation_mode"} - untyped
    assert typing.get_type_hints(envyard.VectorOptions).keys() == expected


def test_the_types_list_every_filter():
    standard = re.findall(r'\("(\w+)", Self::of', (ROOT / "crates/core/src/filters/kinds.rs").read_text())
    assert sorted(typing.get_args(envyard._option_types.FilterName)) == sorted(standard)
