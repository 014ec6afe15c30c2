"""`auto` is native only where the caller's id means the reference's own env."""

import dataclasses
import logging
import pickle

import envyard
import gymnasium
import pytest
from envyard._references import Registration


def test_every_native_id_knows_how_its_reference_registers_it():
    pytest.importorskip("ale_py")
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


def test_the_choice_is_logged_with_its_reason(caplog):
    with caplog.at_level(logging.INFO, "envyard"):
        envyard.make("CartPole-v1").close()
        envyard.make(lake(max_episode_steps=7)).close()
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
