"""Turn-based games against a plain loop over PettingZoo."""

import copy
import functools
import importlib
import subprocess
import sys

import envyard
import numpy as np
import pytest
from support import ROOT, assert_same

pytest.importorskip("pettingzoo")
import pettingzoo
from aec_toys import PlainLoop, Relay
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import wrappers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODES = ["NextStep", "SameStep", "Disabled"]
NATIVE = ["classic/connect_four-v3", "classic/tictactoe-v3"]
CLASSIC = {"rps-v2": {}, "leduc_holdem-v4": {}, "texas_holdem-v4": {"num_players": 3}, "texas_holdem_no_limit-v6": {}}
CLASSIC |= {"go-v6": {"board_size": 5}, "chess-v6": {}}


def row(batch, *index):
    return {key: row(part, *index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


def assert_equal(ours, theirs):
    np.testing.assert_equal(ours, theirs)


def compare(envs, make_reference, mode, games, illegal=0.0, lazy=False):
    """Plays until every env has finished that many games."""
    rng, loops = np.random.default_rng(0), [PlainLoop(make_reference()) for _ in range(envs.num_envs)]
    agents, finished = envs.possible_agents, np.zeros(envs.num_envs)

    def own(batch, env, agent, *index):
        return (
            row(batch[agents[agent]], env)
            if isinstance(batch, dict) and agents[0] in batch
            else row(batch, env, *index)
        )

    observations, infos = envs.reset(seed=7)
    for env, loop in enumerate(loops):
        loop.reset(7 + env)
    while finished.min() < games:
        masks, actions = envs.action_masks(), []
        for env, loop in enumerate(loops):
            if not loop.is_over:
                assert infos["agent"][env] == loop.mover
                assert_equal(own(observations, env, loop.mover), loop.observation)
                if "action_mask" in str(loop.info) or isinstance(loop.observation, dict):
                    assert np.flatnonzero(masks[env]).tolist() == np.flatnonzero(loop.mask()).tolist()
            choices = np.ones_like(loop.mask()) if loop.is_over or rng.random() < illegal else loop.mask()
            actions.append(rng.choice(np.flatnonzero(choices)))
        observations, rewards, terminated, truncated, infos = envs.step(np.array(actions))
        for env, loop in enumerate(loops):
            loop.reset() if loop.is_over else loop.move(actions[env])
            assert rewards[env].tolist() == loop.rewards.tolist() and infos["over"][env] == loop.is_over
            if not lazy:
                assert np.flatnonzero(terminated[env] | truncated[env]).tolist() == sorted(loop.left)
                for agent, (observation, *flags) in loop.left.items():
                    assert [terminated[env, agent], truncated[env, agent]] == flags
                    assert_equal(own(infos["final_observations"], env, agent, agent), observation)
            if loop.is_over:
                assert infos["episode"]["r"][env].tolist() == loop.returns.tolist()
                finished[env] += 1
                if mode != "NextStep":
                    loop.reset()
        if mode == "Disabled" and infos["over"].any():
            observations, infos = envs.reset(options={"reset_mask": infos["over"]})


def games(env, num_envs, mode, **options):
    return envyard.make_aec_vec(env, num_envs, autoreset_mode=mode, episode_statistics=True, **options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "backend"), [(name, it) for name in NATIVE for it in ("auto", "python")])
def test_the_board_games_equal_pettingzoo_with_illegal_moves(name, backend, mode):
    with games(name, 3, mode, backend=backend, workers=2 if backend == "auto" else 0) as envs:
        assert envs.backend == ("native" if backend == "auto" else "python")
        compare(envs, lambda: pettingzoo.make("aec", name), mode, 25 if backend == "auto" else 3, illegal=0.15)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CLASSIC)
def test_the_classic_games_equal_a_plain_loop(name, mode):
    with games(f"classic/{name}", 2, mode, workers=int(mode == "NextStep"), **CLASSIC[name]) as envs:
        if name == "rps-v2":  # It has no masks.
            envs.action_masks = lambda: None
        compare(
            envs, lambda: pettingzoo.make("aec", f"classic/{name}", **CLASSIC[name]), mode, 1 if "chess" in name else 4
        )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("lazy", "unequal"), [(False, False), (False, True), (True, False)])
def test_agents_may_move_twice_leave_early_and_differ(mode, lazy, unequal):
    factory = functools.partial(Relay, lazy, unequal)
    with games(factory, 3, mode, workers=2 if mode == "SameStep" else 0) as envs:
        compare(envs, factory, mode, 5, lazy=lazy)


def test_a_full_board_of_connect_four_is_a_draw():
    with games(NATIVE[0], 1, "Disabled") as envs:
        envs.reset()
        loop = PlainLoop(pettingzoo.make("aec", NATIVE[0]))
        loop.reset()
        for column in "010101101010232323323232454545545454666666":
            _, rewards, *_, infos = envs.step([int(column)])
            loop.move(int(column))
            assert (infos["over"][0], rewards[0].tolist()) == (loop.is_over, loop.rewards.tolist())
        assert loop.is_over and not rewards.any()


LONE = {name: name for name in [*NATIVE, "classic/leduc_holdem-v4", "classic/rps-v2"]}
LONE |= {"relay": Relay, "lazy": functools.partial(Relay, lazy=True, unequal=True)}


def reference_of(env):
    return pettingzoo.make("aec", env) if isinstance(env, str) else env()


def play_alike(ours, theirs, steps=10**6, illegal=0.0):
    rng = np.random.default_rng(1)
    for agent in theirs.agent_iter(steps):
        for name in ("agent_selection", "agents", "rewards", "_cumulative_rewards", "terminations", "truncations"):
            assert getattr(ours, name) == getattr(theirs, name), name
        observation, _, terminated, truncated, info = last = theirs.last()
        assert_equal(ours.last(), last)
        mask = (observation if isinstance(observation, dict) else info).get("action_mask")
        if mask is None or rng.random() < illegal:
            mask = np.ones(theirs.action_space(agent).n)
        action = None if terminated or truncated else rng.choice(np.flatnonzero(mask))
        if action is not None or getattr(ours, "backend", None) == "native":
            assert_equal([ours.observe(it) for it in theirs.agents], [theirs.observe(it) for it in theirs.agents])
        ours.step(action)
        theirs.step(action)
    assert ours.agents == theirs.agents


@pytest.mark.parametrize("name", LONE)
def test_one_game_passes_pettingzoos_tests_and_equals_the_env(name):
    api_test(envyard.make_aec(LONE[name]), num_cycles=100)
    seed_test(lambda: envyard.make_aec(LONE[name]), num_cycles=20)
    ours, theirs = envyard.make_aec(LONE[name], workers=int(name == "lazy") or None), reference_of(LONE[name])
    for seed in range(8):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        play_alike(ours, theirs, illegal=0.2 * (name in NATIVE))
    ours.close()


@pytest.mark.parametrize("name", [NATIVE[1], "relay", "lazy"])
def test_one_game_is_restored_and_copied_at_any_step(name):
    for steps in range(0, 16):
        ours, theirs, other = envyard.make_aec(LONE[name]), reference_of(LONE[name]), envyard.make_aec(LONE[name])
        ours.reset(seed=3)
        theirs.reset(seed=3)
        play_alike(ours, theirs, steps)
        other.restore(ours.snapshot())
        play_alike(other, copy.deepcopy(theirs))
        play_alike(copy.deepcopy(ours), theirs)


def legal_run(envs, steps):
    return [envs.step(envs.action_masks().argmax(axis=1)) for _ in range(steps)]


@pytest.mark.parametrize("env", [NATIVE[0], Relay])
def test_a_snapshot_knows_whose_turn_it_is(env):
    with envyard.make_aec_vec(env, 4, workers=2) as envs, envyard.make_aec_vec(env, 4, workers=1) as others:
        envs.reset(seed=0)
        observations, *_, infos = legal_run(envs, 3)[-1]
        restored, restored_infos = others.restore(envs.snapshot())
        assert_same((restored, restored_infos["agent"]), (observations, infos["agent"]))
        assert_equal(legal_run(others, 30), legal_run(envs, 30))


@pytest.mark.parametrize("mode", MODES)
def test_a_time_limit_gives_every_agent_a_final_observation(mode):
    with games(Relay, 2, mode, max_episode_steps=3, workers=0) as envs:
        envs.reset(seed=0)
        _, _, terminated, truncated, infos = legal_run(envs, 3)[-1]
    assert truncated.all() and not terminated.any() and infos["over"].all()
    assert infos["final_observations"][:, :, 0].tolist() == [[3, 3.25, 3.5]] * 2


def test_one_game_shows_a_time_limit_as_none_steps():
    env = envyard.make_aec(Relay, max_episode_steps=2)
    env.reset(seed=0)
    env.step(3)
    env.step(3)
    left = []
    for agent in env.agent_iter():
        left.append((agent, int(env.last()[0][0]), *env.last()[2:4]))
        env.step(None)
    assert sorted(left) == [(agent, 2, False, True) for agent in Relay.possible_agents]


def test_a_failed_game_is_named_or_restarted():
    with envyard.make_aec_vec([Relay, functools.partial(Relay, fail_at=2)], workers=0) as envs:
        envs.reset(seed=0)
        with pytest.raises(envyard.EnvError, match=r"(?s)env 1.*planned failure"):
            legal_run(envs, 3)
    with envyard.make_aec_vec([Relay, functools.partial(Relay, fail_at=2)], workers=1, restarts=1) as envs:
        envs.reset(seed=0)
        *_, (_, _, _, truncated, infos), (_, _, _, _, later) = legal_run(envs, 4)
        assert truncated.tolist() == [[False] * 3, [True] * 3] and infos["restarted"][1] and later["live"].all()


def test_filters_keep_each_agents_own_history_and_leave_the_masks_alone():
    with envyard.make_aec_vec(Relay, 1, workers=0, filters=[{"name": "frame_stack", "stack_size": 2}]) as envs:
        envs.reset(seed=0)
        observations, *_, infos = legal_run(envs, 3)[-1]
        assert (observations[0, :, 0] - infos["agent"][0] / 4).tolist() == [2, 3]
    with envyard.make_aec_vec(NATIVE[1], 1, filters=["flatten"]) as envs:
        envs.reset()
        assert envs.step([4])[0].shape == (1, 27) and np.flatnonzero(~envs.action_masks()).tolist() == [4]


def test_the_first_games_to_finish_name_their_movers():
    with envyard.make_aec_vec(NATIVE[1], 4, batch_size=2) as envs:
        envs.reset()
        envs.send(np.arange(4))
        observations, *_, infos = envs.recv()
        assert infos["agent"].tolist() == [1, 1]
        assert observations["action_mask"].argmin(axis=1).tolist() == infos["env_id"].tolist()


def test_games_are_held_and_copied_with_their_movers():
    with envyard.make_aec_vec(NATIVE[1], 3) as envs:
        envs.reset()
        assert envs.step([4, 4, 4], mask=[True, False, False])[4]["agent"].tolist() == [1, 0, 0]
        envs.copy_env(0, 2)
        observations, infos = envs.restore_env(1, envs.snapshot_env(2))
        assert infos["agent"].tolist() == [1] * 3 and observations["action_mask"].argmin(axis=1).tolist() == [4] * 3


@pytest.mark.parametrize("name", [NATIVE[0], "classic/leduc_holdem-v4"])
def test_a_game_whose_pickle_forgets_its_state_is_saved_by_its_record(name):
    with games(name, 2, "SameStep", backend="python", workers=0) as envs:
        envs.reset(seed=0)
        legal_run(envs, 3)
        snapshot, expected = envs.snapshot(), legal_run(envs, 12)
        envs.restore(snapshot)
        assert_equal([step[:4] for step in legal_run(envs, 12)], [step[:4] for step in expected])


def test_what_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="make_aec"):
        envyard.make_parallel_vec(NATIVE[0], 2)
    with pytest.raises(ValueError, match="make_parallel"):
        envyard.make_aec("Flatland-v0")
    with envyard.make_aec_vec(NATIVE[0], 2) as envs:
        envs.reset()
        with pytest.raises(ValueError, match=r"env 1.*action 7"):
            envs.step([0, 7])
        assert envs.step([0, 6])[4]["agent"].tolist() == [1, 1]


def test_an_id_that_the_script_registers_anew_is_not_native(monkeypatch):
    spec = type(pettingzoo.spec("aec", NATIVE[0]))(NATIVE[0], entry_point=Relay)
    monkeypatch.setitem(pettingzoo.aec_registry, NATIVE[0], spec)
    assert envyard.make_aec(NATIVE[0]).possible_agents == Relay.possible_agents


def test_the_wrappers_of_pettingzoo_and_supersuit_take_our_envs():
    import supersuit
    from pettingzoo.utils.conversions import aec_to_parallel, parallel_to_aec

    def guarded(env):
        return wrappers.OrderEnforcingWrapper(wrappers.TerminateIllegalWrapper(env, illegal_reward=-7))

    def stacked(env):
        return supersuit.frame_stack_v1(supersuit.pad_observations_v0(env), 2)

    mpe = "mpe2.simple_adversary_v3"
    module = importlib.import_module(mpe)
    for ours, theirs in [
        (guarded(envyard.make_aec(NATIVE[1])), guarded(reference_of(NATIVE[1]))),
        (stacked(envyard.make_aec(mpe)), stacked(module.env())),
        (parallel_to_aec(stacked(envyard.make_parallel(mpe))), parallel_to_aec(stacked(module.parallel_env()))),
        (parallel_to_aec(aec_to_parallel(envyard.make_aec(mpe))), module.env()),
    ]:
        ours.reset(seed=0)
        theirs.reset(seed=0)
        play_alike(ours, theirs, illegal=0.5)


def test_the_example_learns_connect_four():
    played = subprocess.run(
        [sys.executable, ROOT / "examples/connect_four_self_play.py"], capture_output=True, text=True
    )
    assert played.returncode == 0, played.stderr
    assert float(played.stdout.split()[-1].rstrip("%")) >= 90
