"""`auto` is native only where the caller's id means the reference's own env."""

import contextlib
import dataclasses
import logging
import pickle

import envyard
import gymnasium
import numpy as np
import pytest
from envyard._patches import find_patch
from envyard._references import Registration
from gymnasium.envs.classic_control import acrobot, pendulum, utils
from gymnasium.envs.toy_text import frozen_lake
from support import assert_same


def test_every_native_id_knows_how_its_reference_registers_it():
    pytest.importorskip("ale_py")
    pytest.importorskip("minigrid")
    compared = 0
    for name in envyard.native_ids():
        stock = Registration.of(envyard._native, name)
        if stock and stock.entry_point and (spec := gymnasium.registry.get(name)):
            theirs = (spec.entry_point, spec.kwargs, spec.max_episode_steps)
            assert (stock.entry_point, stock.arguments, stock.max_episode_steps) == theirs
            assert stock.difference(spec) is None
            compared += 1
    assert compared > 200


@pytest.mark.parametrize("name", ["gymnasium:CartPole-v1", "gymnasium.envs:CartPole-v1", "ale_py:ALE/Pong-v5"])
def test_an_id_with_its_references_package_is_native(name):
    pytest.importorskip(name.partition(":")[0])
    with envyard.make_vec(name, 1) as envs:
        assert envs.backend == "native"


def lake(**changes):
    return dataclasses.replace(gymnasium.spec("FrozenLake8x8-v1"), **changes)


def walk(env):
    env.reset(seed=0)
    steps = [env.step(0)]
    while not any(steps[-1][2:4]) and len(steps) < 300:
        steps.append(env.step(0))
    return env.observation_space, [step[:4] for step in steps]


@pytest.mark.parametrize("backend", ["auto", "native", "python"])
@pytest.mark.parametrize("is_registered", [False, True])
@pytest.mark.parametrize(
    "changes",
    [{"kwargs": {}}, {"kwargs": {"map_name": "8x8", "is_slippery": False}}]
    + [{"max_episode_steps": limit} for limit in (7, None)],
)
def test_the_arguments_and_limit_of_a_spec_count(monkeypatch, backend, is_registered, changes):
    spec = lake(**changes)
    if is_registered:
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with envyard.make(spec.id if is_registered else spec, backend=backend) as env:
        assert walk(env) == walk(gymnasium.make(spec))


def test_a_spec_that_equals_the_references_is_native(monkeypatch):
    creator = gymnasium.envs.registration.load_env_creator(lake().entry_point)
    monkeypatch.setitem(gymnasium.registry, lake().id, lake(entry_point=creator))
    assert envyard.make(lake().id).backend == envyard.make(lake()).backend == "native"


def test_another_class_cannot_be_native():
    with pytest.raises(ValueError, match=r'entry point.*backend="python"'):
        envyard.make(lake(entry_point="gymnasium.envs.toy_text.taxi:TaxiEnv"), backend="native")


def test_the_choice_is_logged_with_its_reason(caplog, monkeypatch):
    with caplog.at_level(logging.INFO, "envyard"):
        envyard.make("CartPole-v1").close()
        monkeypatch.setitem(gymnasium.registry, lake().id, lake(max_episode_steps=7))
        envyard.make(lake().id).close()
    assert "CartPole-v1 runs natively" in caplog.text
    assert "FrozenLake8x8-v1 runs in Python: its spec has the time limit 7" in caplog.text


def test_a_failed_fallback_gives_both_reasons():
    with pytest.raises(envyard.EnvError, match=r"(?s)not native here.*entry point.*no_such_module"):
        envyard.make(lake(entry_point="no_such_module:Lake"))


def test_a_pickle_stays_on_its_backend(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(gymnasium.registry, lake().id, lake(max_episode_steps=7))
        env = envyard.make(lake().id, max_episode_steps=9)
        env.reset(seed=0)
        pickled = pickle.dumps(env)
    copy = pickle.loads(pickled)
    assert (copy.backend, copy.step(1)) == ("python", env.step(1))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("FrozenLake-v1", {"is_slippery": None}),
        ("CliffWalkingSlippery-v1", {"is_slippery": None}),
        ("Blackjack-v1", {"sab": None, "natural": True}),
    ],
)
def test_none_is_false(make_vec, name, arguments):
    ours, theirs = make_vec(name, 64, backend="native", **arguments), gymnasium.make_vec(name, 64, "sync", **arguments)
    assert_same(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for step in range(20):
        assert_same(*(envs.step(np.full(64, step % 2))[:4] for envs in (ours, theirs)))


def test_none_is_no_default_for_a_number():
    with pytest.raises(ValueError, match="`g` cannot be None"):
        envyard.make("Pendulum-v1", g=None, backend="native")
    assert envyard.make("Pendulum-v1", g=None).unwrapped.g is None


def doubled(step):
    return lambda self, action: (lambda o, r, *rest: (o, 2 * r, *rest))(*step(self, action))


PATCHES = {
    "class constant": ("Acrobot-v1", lambda patch: patch.setattr(acrobot.AcrobotEnv, "LINK_MASS_1", 3.0)),
    "module constant": ("Pendulum-v1", lambda patch: patch.setattr(pendulum, "DEFAULT_X", 0.1)),
    "item": ("FrozenLake-v1", lambda patch: patch.setitem(frozen_lake.MAPS, "4x4", ["FFS", "FFF", "HFG"])),
    "function": ("Pendulum-v1", lambda patch: patch.setattr(pendulum, "angle_normalize", lambda angle: 0.0)),
    "method": ("Acrobot-v1", lambda patch: patch.setattr(acrobot.AcrobotEnv, "step", doubled(acrobot.AcrobotEnv.step))),
}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("kind", PATCHES)
def test_a_patched_reference_is_what_runs(monkeypatch, make_vec, kind, workers):
    name, apply = PATCHES[kind]
    assert make_vec(name, 1).backend == "native"
    apply(monkeypatch)
    ours, theirs = make_vec(name, 2, workers=workers), gymnasium.make_vec(name, 2, "sync")
    assert_same(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    actions = theirs.action_space.sample()
    assert_same(ours.step(actions)[:4], theirs.step(actions)[:4])
    with pytest.raises(ValueError, match="the script has changed gymnasium"):
        make_vec(name, 1, backend="native")


def test_a_patch_that_workers_cannot_get_is_refused(monkeypatch):
    monkeypatch.setattr(utils, "maybe_parse_reset_bounds", lambda *_: (0.5, 0.5))
    assert envyard.make("CartPole-v1").reset()[0].tolist() == [0.5] * 4
    with pytest.raises(ValueError, match=r"maybe_parse_reset_bounds.*workers=0"):
        envyard.make_vec("CartPole-v1", 2)


def test_a_reference_that_has_been_used_is_not_taken_for_patched():
    by_class = {}
    for name in envyard.native_ids():
        stock = Registration.of(envyard._native, name)
        if stock and stock.entry_point and name in gymnasium.registry:
            by_class.setdefault(stock.entry_point, name)
    assert len(by_class) >= 8
    for entry_point, name in by_class.items():
        with contextlib.suppress(ImportError, gymnasium.error.DependencyNotInstalled):
            gymnasium.make_vec(name, 1, "sync").reset(seed=0)
        assert find_patch(entry_point) is None


def test_a_policy_that_keeps_its_state_beside_the_reference_is_no_patch(monkeypatch):
    from gymnasium.envs.box2d import bipedal_walker

    bipedal_walker.BipedalWalkerHeuristics().step_heuristic([0.5] * 24)
    assert envyard.make("BipedalWalker-v3").backend == "native"
    monkeypatch.setattr(bipedal_walker.ContactDetector, "BeginContact", lambda *_: None)
    assert envyard.make("BipedalWalker-v3").backend == "python"
