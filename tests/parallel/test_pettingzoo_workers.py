"""PettingZoo envs in workers, against plain loops over the same envs."""

import importlib

import envyard
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

pytest.importorskip("pettingzoo")
from parallel_toys import Motley, Shifts
from pettingzoo.test import parallel_api_test, parallel_seed_test


def assert_equal_to_plain_loop(ours, theirs, seeds=(0, 1)):
    assert ours.possible_agents == theirs.possible_agents
    for index, agent in enumerate(theirs.possible_agents):
        assert ours.observation_space(agent) == theirs.observation_space(agent)
        assert ours.action_space(agent) == theirs.action_space(agent)
        theirs.action_space(agent).seed(index)
    for seed in [*seeds, None]:
        mine, expected = ours.reset(seed=seed), theirs.reset(seed=seed)
        while True:
            np.testing.assert_equal(mine, tuple(dict(part) for part in expected))
            for agent, observation in expected[0].items():
                assert not isinstance(observation, np.ndarray) or mine[0][agent].dtype == observation.dtype
            assert set(ours.agents) == set(theirs.agents)
            if not theirs.agents:
                break
            actions = {agent: theirs.action_space(agent).sample() for agent in theirs.agents}
            mine, expected = ours.step(actions), theirs.step(actions)


def mpe(name):
    pytest.importorskip("mpe2")
    return importlib.import_module(f"mpe2.{name}").parallel_env


@pytest.mark.parametrize(
    ("name", "options"),
    [("simple_spread_v4", {"N": 4}), ("simple_speaker_listener_v4", {"continuous_actions": True, "max_cycles": 9})],
)
def test_an_mpe_env_equals_a_plain_loop(name, options):
    assert_equal_to_plain_loop(envyard.make_parallel(mpe(name), **options), mpe(name)(**options))


@pytest.mark.parametrize("name", ["mpe2.simple_adversary_v3", "mpe2:simple_adversary_v3", "mpe/simple_adversary-v3"])
def test_an_env_can_be_named(name):
    theirs = mpe("simple_adversary_v3")(max_cycles=3)
    ours = envyard.make_parallel(name, max_cycles=3)
    assert_equal_to_plain_loop(ours, theirs)
    assert ours.backend == "python"
    assert np.array_equal(ours.state(), theirs.state())


def test_a_batch_of_mpe_envs_equals_plain_loops():
    make = mpe("simple_spread_v4")
    envs, plain = envyard.make_parallel_vec(make, 3, workers=2, max_cycles=4), [make(max_cycles=4) for _ in range(3)]
    observations, _ = envs.reset(seed=5)
    expected = [(env.reset(seed=5 + i)[0], {}) for i, env in enumerate(plain)]
    rewards, rng = np.zeros((3, 3)), np.random.default_rng(0)
    for _ in range(12):
        assert np.array_equal(observations, [list(seen.values()) for seen, *_ in expected])
        assert rewards.tolist() == [[earned.get(it, 0) for it in envs.possible_agents] for _, earned, *_ in expected]
        actions = rng.integers(5, size=(3, 3))
        observations, rewards, *_ = envs.step(actions)
        expected = [
            env.step(dict(zip(env.agents, row, strict=True))) if env.agents else (env.reset()[0], {})
            for env, row in zip(plain, actions, strict=True)
        ]


def test_pettingzoo_accepts_an_env_in_a_worker():
    parallel_api_test(envyard.make_parallel(mpe("simple_tag_v4")), num_cycles=40)
    parallel_seed_test(lambda: envyard.make_parallel(mpe("simple_tag_v4"), workers=0), num_cycles=40)


@pytest.mark.parametrize("workers", [0, 1])
def test_ids_spaces_and_infos_of_any_kind_arrive(workers):
    assert_equal_to_plain_loop(envyard.make_parallel(Motley, workers=workers), Motley())


def reports(env):
    """Each step's reports, as the agent and its step count with `!` if terminated and `?` if truncated."""
    env.reset()
    while env.agents:
        seen, rewards, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, 1))
        assert seen.keys() == rewards.keys() == terminated.keys() == truncated.keys() == infos.keys()
        yield " ".join(f"{it}{seen[it][0] - 1:.0f}{'!' * terminated[it]}{'?' * truncated[it]}" for it in seen)


@pytest.mark.parametrize(
    ("shifts", "limit", "expected"),
    [
        ({"a": (0, 2), "b": (0, 4)}, None, ["a1 b1", "a2! b2", "b3", "b4!"]),
        ({"a": (0, 1), "b": (0, 3), "c": (0, 9)}, 3, ["a1! b1 c1", "b2 c2", "b3! c3?"]),
        ({"a": (0, 3), "b": (1, 2), "c": (2, 2)}, None, ["a1 b1", "a2 b2! c2!", "a3!"]),
    ],
)
def test_an_agent_is_reported_until_the_step_that_ends_it(shifts, limit, expected):
    env = envyard.make_parallel(Shifts, shifts=shifts, max_episode_steps=limit)
    assert list(reports(env)) == list(reports(env)) == expected
    with pytest.raises(Exception, match="reset"):
        env.step({})


def test_an_agent_that_comes_back_is_reported_and_acts_again():
    def revive(env, *_):
        if env.now == 2:
            env.shifts["a"] = (4, 6)

    def make():
        return Shifts({"a": (0, 2), "b": (0, 7)}, revive)

    assert_equal_to_plain_loop(envyard.make_parallel(make, workers=1), make(), seeds=())


def test_an_env_that_reports_too_much_or_too_little():
    def lingers(env, observations, rewards):
        observations["a"], rewards["a"] = env.observe("a"), 1.0

    def omits_last(env, observations, _):
        for agent in observations.keys() - env.agents:
            del observations[agent]

    assert list(reports(envyard.make_parallel(Shifts, fault=lingers))) == ["a1 b1", "a2! b2", "b3", "b4!"]
    assert list(reports(envyard.make_parallel(Shifts, fault=omits_last))) == ["a1 b1", "a1! b2", "b3", "b3!"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda env, seen, rewards: seen.pop("b"), "no observation for the agent 'b'"),
        (lambda env, seen, rewards: seen.update(b=np.zeros(3)), r"shape \(2,\) for the observation of agent 'b'"),
        (lambda env, seen, rewards: rewards.update(b=np.nan), "reward of agent 'b', got NaN"),
        (lambda env, seen, rewards: env.agents.append("z"), "'z' is not among"),
        (lambda env, seen, rewards: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_world_is_named(fault, cause):
    envs = envyard.make_parallel_vec(Shifts, 2, workers=0, env_kwargs=[{}, {"fault": fault}])
    envs.reset()
    with pytest.raises(envyard.EnvError, match=cause) as caught:
        envs.step(np.ones((2, 2), int))
    assert caught.value.env_index == 1


@pytest.mark.parametrize("env", [Shifts, "Flatland-v0"])
def test_bad_actions_are_refused_before_the_world_moves(env):
    env, untouched = envyard.make_parallel(env), envyard.make_parallel(env)
    env.reset(seed=0)
    untouched.reset(seed=0)
    good = dict.fromkeys(env.agents, 2)
    for bad, cause in [
        ({"z": 1}, "no agent"),
        ({99: 1}, "no agent"),
        *(({env.agents[1]: it}, "agent") for it in [9, 0.5]),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            env.step(good | bad)
    assert data_equivalence(env.step(good), untouched.step(good), exact=True)


def test_a_live_agent_needs_an_action():
    env = envyard.make_parallel(Shifts, workers=0)
    env.reset()
    with pytest.raises(ValueError, match="no action for the live agent"):
        env.step({"a": 1})


def test_a_batch_has_masks_and_infos_with_an_agent_axis():
    envs = envyard.make_parallel_vec(Shifts, 2, shifts={"a": (0, 1), "b": (1, 2)}, autoreset_mode="SameStep")
    observations, infos = envs.reset()
    assert observations.tolist() == [[[1, 1], [0, 0]]] * 2
    assert infos["present"].tolist() == infos["live"].tolist() == [[True, False]] * 2
    _, rewards, terminated, _, infos = envs.step([[3, -1], [4, -1]])
    assert (rewards.tolist(), terminated.tolist()) == ([[3, 0], [4, 0]], [[True, False]] * 2)
    assert (infos["left"].tolist(), infos["live"].tolist()) == ([[0, 1]] * 2, [[False, True]] * 2)
    observations, _, _, _, infos = envs.step([[-1, 1], [-1, 1]])
    assert infos["over"].all() and infos["present"].tolist() == [[False, True]] * 2
    assert infos["final_obs"][0].tolist() == [[0, 0], [3, 2]]
    assert observations.tolist() == [[[1, 1], [0, 0]]] * 2
    assert infos["live"].tolist() == [[True, False]] * 2


def test_agents_with_different_spaces_have_columns_of_their_own():
    envs = envyard.make_parallel_vec(mpe("simple_speaker_listener_v4"), 2)
    envs.reset(seed=0)
    observations, rewards, *_ = envs.step(envs.action_space.sample())
    assert {agent: seen.shape for agent, seen in observations.items()} == {"speaker_0": (2, 3), "listener_0": (2, 11)}
    assert rewards.shape == (2, 2)


def test_each_agent_gets_its_own_episode_statistics():
    env = envyard.make_parallel(Shifts, shifts={"a": (0, 2), "b": (0, 2)}, episode_statistics=True, workers=0)
    env.reset()
    infos = [env.step({"a": 1, "b": 3})[4] for _ in range(2)][-1]
    assert [(info["episode"]["r"], info["episode"]["l"]) for info in infos.values()] == [(2, 2), (6, 2)]


def test_a_snapshot_remembers_who_has_ended():
    env, other = envyard.make_parallel(Shifts), envyard.make_parallel(Shifts)
    env.reset()
    observations, *_, infos = [env.step({"a": 1, "b": 1}) for _ in range(2)][-1]
    assert data_equivalence(other.restore(env.snapshot()), (observations, infos), exact=True)
    assert other.agents == ["b"]
    assert data_equivalence(other.step({"b": 2}), env.step({"b": 2}), exact=True)


def test_the_wrong_kind_of_env_is_named():
    with pytest.raises(ValueError, match="single agent"):
        envyard.make_parallel("CartPole-v1")
    with pytest.raises(ValueError, match="make_parallel"):
        envyard.make("Flatland-v0")
    with pytest.raises(ValueError, match="make_parallel_vec"):
        envyard.make_vec("Flatland-v0", 2)
    with pytest.raises(ValueError, match="AEC"):
        envyard.make_parallel(lambda: mpe("simple_v3")().aec_env)


@pytest.mark.parametrize("restores", [False, True])
def test_a_restart_truncates_only_the_agents_that_were_playing(restores):
    def fault(env, observations, rewards):
        assert env.now != 3

    env = envyard.make_parallel(Shifts, fault=fault, restarts=1)
    env.reset(), env.step({"a": 0, "b": 0}), env.step({"a": 0, "b": 0})
    if restores:
        env.restore(env.snapshot())
    _, rewards, terminated, truncated, _ = env.step({"b": 1})
    assert (rewards, terminated, truncated, env.agents) == ({"b": 0}, {"b": False}, {"b": True}, [])
    env.close()


@pytest.mark.parametrize("workers", [0, 1])
def test_an_info_that_belongs_to_no_agent_survives(workers):
    class WithCommon(Shifts):
        def step(self, actions):
            *results, infos = super().step(actions)
            return *results, {**infos, "common": {"now": self.now}}

    env = envyard.make_parallel(WithCommon, workers=workers)
    assert_equal_to_plain_loop(env, WithCommon())
    env.close()
