"""An env whose pickle is not its state is saved by what it was told, and restored by a replay."""

import copy
import pickle
import threading
import zlib

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import MODES, assert_same, run_script
from unpicklable_envs import Ball, Clock, Doomed, GlobalWalk, Slow, Talker, Walk


def play(envs, steps, seed=1):
    """A checksum of each step's observations, rewards and flags."""
    envs.action_space.seed(seed)
    return [zlib.crc32(pickle.dumps(envs.step(envs.action_space.sample())[:4])) for _ in range(steps)]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("env", "steps"),
    [
        ("HalfCheetah-v5", 1000),
        ("LunarLander-v3", 1000),
        slow("BipedalWalker-v3", 1000),
        slow("CarRacing-v3", 1000),
        slow("ale_py:ALE/Breakout-v5", 1000),
        slow("unpicklable_envs.Ball", 1000),
    ],
)
def test_a_simulator_restores_in_a_new_process_with_other_workers(make_vec, tmp_path, monkeypatch, env, steps):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log there.
    if env.endswith(".Ball"):
        pytest.importorskip("pybullet")
    source, options = (env, Ball) if env.endswith(".Ball") else (repr(env), env), {"backend": "python"}
    envs = make_vec(source[1], 2, workers=1, max_episode_steps=300, **options)
    envs.reset()
    play(envs, 330)
    (tmp_path / "snapshot").write_bytes(envs.snapshot())
    script = f"""
        import envyard, pickle, test_checkpoints, unpicklable_envs
        envs = envyard.make_vec({source[0]}, 2, workers=2, max_episode_steps=300, **{options})
        envs.restore(open("snapshot", "rb").read())
        pickle.dump(test_checkpoints.play(envs, {steps}), open("replay", "wb"))
    """
    run_script(tmp_path, script)
    assert pickle.loads((tmp_path / "replay").read_bytes()) == play(envs, steps)


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("env", [lambda: Walk(drifts=True), GlobalWalk, Talker])
def test_unseeded_envs_come_back_with_all_that_they_were_told(make_vec, env, mode):
    envs, other = (make_vec(env, 3, workers=0, autoreset_mode=mode) for _ in range(2))
    envs.reset(options={"start": 5.0})
    play(envs, 7)
    envs.set_attr("pace", [1.0, 2.0, 3.0])
    envs.autoreset_options = {"start": -3.0}
    envs.step(envs.action_space.sample(), mask=[True, False, True])
    play(envs, 25)
    envs.reseed()
    envs.call("push", 4.0)
    envs.apply(lambda env: env.push(1.0), [1])
    with pytest.raises(AttributeError):
        envs.call("missing")
    other.restore(envs.snapshot())
    assert play(other, 30) == play(envs, 30)
    # The record goes on after a restore.
    envs.restore(other.snapshot())
    assert play(other, 30) == play(envs, 30)


def test_unseeded_envs_still_differ(make_vec):
    first, second = (make_vec(Walk, 3, workers=0).reset()[0].ravel().tolist() for _ in range(2))
    assert len({*first, *second}) == 6


@pytest.mark.parametrize("workers", [0, 1])
def test_an_env_that_reads_the_clock_is_refused_when_saving(make_vec, workers):
    envs = make_vec([Walk, Clock], workers=workers)
    envs.reset(seed=0)
    play(envs, 5)
    with pytest.raises(envyard.SnapshotError, match=r"(?s)env 1 .*cannot be pickled.*differs at step 3 of episode 1"):
        envs.snapshot()
    assert len(play(envs, 1)) == 1


def test_a_restore_that_comes_out_otherwise_is_refused_and_changes_nothing(make_vec):
    def walks(length):
        envs = make_vec(lambda: Walk(length), 2, workers=0)
        envs.reset(seed=0)
        play(envs, 9)
        return envs

    ours, twin = walks(5), walks(5)
    with pytest.raises(envyard.SnapshotError, match="first differs at step 5 of episode 1"):
        ours.restore(walks(6).snapshot())
    twin.restore(ours.snapshot())
    assert play(ours, 9) == play(twin, 9) != play(walks(6), 9)


@pytest.mark.parametrize("env", [Walk, "Hopper-v5", slow("ale_py:ALE/Pong-v5")])
def test_past_the_bound_only_the_current_episode_is_kept(make_vec, env):
    options = {"backend": "python", "workers": 0, "replay_seconds": 0, "max_episode_steps": 10}
    envs, other = (make_vec(env, 1, **options) for _ in range(2))
    envs.reset(seed=0)
    envs.set_attr("pace", 3.0)
    play(envs, 15)
    early = envs.snapshot()
    play(envs, 11 * 30)
    late = envs.snapshot()
    assert len(late) < len(early) + 300
    other.restore(late)
    assert play(other, 30) == play(envs, 30)


def test_past_the_bound_state_that_outlives_a_reset_is_refused(make_vec):
    for env, words in [(lambda: Walk(drifts=True), "differs at the reset"), (Doomed, "`left` differs")]:
        envs = make_vec(env, 1, workers=0, replay_seconds=0, max_episode_steps=10)
        envs.reset(seed=0)
        play(envs, 25)
        with pytest.raises(envyard.SnapshotError, match=f"{words}.*replay_seconds"):
            envs.snapshot()


def test_no_replay_overwrites_an_envs_log(make_vec, tmp_path):
    def logged():
        env = Walk()
        env.log = (tmp_path / "log").open("w", buffering=1)
        env.close = env.log.close
        return env

    envs = make_vec(logged, 1, workers=0)
    envs.reset(seed=0)
    (tmp_path / "log").write_text("kept")
    with pytest.raises(envyard.SnapshotError, match=r"would overwrite .*log"):
        envs.snapshot()
    assert (tmp_path / "log").read_text() == "kept"


def test_a_replay_may_take_longer_than_the_timeout(make_vec):
    envs = make_vec(Slow, 1, seconds=0.03, timeout=1)
    envs.reset(seed=0)
    play(envs, 45)
    data, expected = envs.snapshot(), play(envs, 2)
    envs.restore(data)
    assert play(envs, 2) == expected


def test_the_record_starts_again_with_a_restart(make_vec):
    envs, other = (make_vec(Doomed, 2, workers=0, restarts=5, fate="raise", at=30) for _ in range(2))
    envs.reset(seed=0)
    envs.apply(lambda env: setattr(env, "pace", env.pace + 1))
    envs.apply(lambda env: setattr(env, "pace", env.pace + 1))
    play(envs, 40)
    assert envs.get_attr("pace") == (3.0, 3.0)
    other.restore(envs.snapshot())
    assert play(other, 40) == play(envs, 40)


def test_a_lone_env_is_copied_unless_it_was_changed_behind_the_record():
    env = envyard.make("Hopper-v5", backend="python")
    env.reset(seed=0)
    action = np.full(3, 0.1, np.float32)
    env.step(action)
    assert_same(copy.deepcopy(env).step(action), env.step(action))
    env.unwrapped.model.opt.gravity[2] = -1
    with pytest.raises(envyard.SnapshotError, match="`model` differs"):
        env.snapshot()


def test_a_wrappers_running_mean_comes_back(make_vec):
    def env():
        return gym.wrappers.NormalizeObservation(gym.make("LunarLander-v3", max_episode_steps=20))

    envs, other = (make_vec(env, 1, workers=0) for _ in range(2))
    envs.reset(seed=3)
    play(envs, 50)
    other.restore(envs.snapshot())
    assert play(other, 50) == play(envs, 50)


def test_a_world_of_many_agents_comes_back():
    def world():
        from pettingzoo.butterfly import knights_archers_zombies_v11 as game

        env = game.parallel_env(spawn_delay=2)
        env.lock = threading.Lock()
        return env

    with (
        envyard.make_parallel_vec(world, 1, workers=0) as envs,
        envyard.make_parallel_vec(world, 1, workers=0) as other,
    ):
        envs.reset(seed=0)
        play(envs, 150)
        other.restore(envs.snapshot())
        assert play(other, 20) == play(envs, 20)
