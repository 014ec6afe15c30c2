"""Snapshots are exact, or refused."""

import copy
import pickle
import threading
import time
import zlib

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import MODES, ROOT, assert_same, run_script
from test_classic import IDS
from toy_envs import Counter, Dice, Scripted, every_space


def comparable(infos):
    """Sorted, and without the seconds that episodes took."""
    return {k: comparable(v) if isinstance(v, dict) else v for k, v in sorted(infos.items()) if k != "t"}


def play(envs, steps=200):
    envs.action_space.seed(1)
    results = []
    for _ in range(steps):
        *arrays, infos = envs.step(envs.action_space.sample())
        results.append((*arrays, comparable(infos)))
        if envs.autoreset_mode.value == "Disabled" and (arrays[2] | arrays[3]).any():
            observations, infos = envs.reset(options={"reset_mask": arrays[2] | arrays[3]})
            results.append((observations, comparable(infos)))
    return results


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("backend", "workers"), [("native", 3), ("python", 0)])
@pytest.mark.parametrize("env", IDS)
def test_a_restored_pool_replays_exactly_from_any_step(make_vec, env, backend, workers, mode):
    options = {"backend": backend, "autoreset_mode": mode, "episode_statistics": True, "max_episode_steps": 6}
    original, other = make_vec(env, 2, workers=0, **options), make_vec(env, 2, workers=workers, **options)
    for steps in (0, 3, 6):  # At the start, mid-episode, and on an ending.
        first, infos = original.reset(seed=steps)
        last = (play(original, steps) or [(first, comparable(infos))])[-1]
        data = original.snapshot()
        observations, infos = other.restore(data)
        assert_same(observations, last[0])
        if mode.value == "NextStep":
            np.testing.assert_equal(comparable(infos), last[-1])
        assert_same(play(other, 30), play(original, 30))


@pytest.mark.parametrize("backend", ["native", "python"])
def test_a_snapshot_restores_in_a_new_process_with_other_workers(make_vec, tmp_path, backend):
    options = {"backend": backend, "episode_statistics": True, "max_episode_steps": 50}
    num_envs = 300 if backend == "native" else 5
    envs = make_vec("Acrobot-v1", num_envs, workers=1, **options)
    envs.reset(seed=0)
    last = play(envs, 50)[-1][0]
    (tmp_path / "snapshot").write_bytes(envs.snapshot())
    source = f"""
        import envyard, pickle, test_snapshots
        envs = envyard.make_vec("Acrobot-v1", {num_envs}, workers=3, **{options})
        observations, _ = envs.restore(open("snapshot", "rb").read())
        pickle.dump((observations, test_snapshots.play(envs)), open("replay", "wb"))
    """
    run_script(tmp_path, source)
    assert_same(pickle.loads((tmp_path / "replay").read_bytes()), (last, play(envs)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
@pytest.mark.parametrize("env", ["Taxi-v4", lambda: Dice(7), lambda: Scripted(every_space())])
def test_a_copy_goes_on_as_the_original_does(make_vec, duplicate, env):
    original = make_vec(env, 2, workers=1)
    with duplicate(original) as unstarted:
        assert_same(unstarted.reset(seed=0), original.reset(seed=0))
    play(original, 4)
    with duplicate(original) as copied:
        assert_same(copied.action_space.sample(), original.action_space.sample())
        assert_same(play(copied, 30), play(original, 30))


def test_one_env_can_be_copied_and_restored():
    env = envyard.make("CartPole-v1")
    start = env.reset(seed=0)
    data, copied = env.snapshot(), copy.deepcopy(env)
    first = env.step(1)
    assert_same((copied.step(1), env.restore(data), env.step(1)), (first, start, first))


def resealed(data):
    return data[:-4] + zlib.crc32(data[:-4]).to_bytes(4, "little")


@pytest.mark.parametrize("backend", ["native", "python"])
def test_a_snapshot_that_does_not_fit_is_refused_and_changes_nothing(make_vec, backend):
    def snapshot_of(env="Pendulum-v1", num_envs=2, **options):
        envs = make_vec(env, num_envs, **{"backend": backend, "workers": 0, **options})
        envs.reset(seed=5)
        return envs.snapshot()

    good = snapshot_of()
    ours, twin = make_vec("Pendulum-v1", 2, backend=backend), make_vec("Pendulum-v1", 2)
    ours.reset(seed=0), twin.reset(seed=0)
    for data, words in [
        (snapshot_of("MountainCarContinuous-v0"), "env is MountainCarContinuous-v0"),
        (snapshot_of(g=5.0), '"g" is 5'),
        (snapshot_of(env_kwargs=[{}, {"g": 5.0}]), "env_kwargs"),
        (snapshot_of(num_envs=3), "3 envs"),
        (snapshot_of(max_episode_steps=9), "max_episode_steps is 9"),
        (snapshot_of(autoreset_mode="SameStep"), "autoreset_mode"),
        (snapshot_of(backend={"native": "python", "python": "native"}[backend]), "backend"),
        (resealed(good[:8] + b"\x03" + good[9:]), "format version 3"),
        (good[:-9], "damaged"),
        (good[:-20] + bytes([good[-20] ^ 1]) + good[-19:], "damaged"),
        (resealed(good[:-9]), "does not fit"),
        (b"", "not an envyard snapshot"),
    ]:
        with pytest.raises(envyard.SnapshotError, match=words):
            ours.restore(data)
    assert_same(play(ours, 5), play(twin, 5))


def test_a_snapshot_of_another_factory_is_refused(make_vec):
    counters = make_vec(Counter, 1, workers=0)
    counters.reset()
    with pytest.raises(envyard.SnapshotError, match="another env"):
        make_vec(Dice, 1, workers=0).restore(counters.snapshot())


class Locked(Counter):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Forgetful(Dice):
    def __getstate__(self):
        return {**vars(self), "steps": 0}


class Rewinding(Dice):
    def __setstate__(self, state):
        vars(self).update(state, _np_random=np.random.default_rng(0))


class Hiding(Counter):
    def __init__(self):
        super().__init__()
        self.simulators = {"lander": gym.make("LunarLander-v3")}


class Timed(gym.ObservationWrapper):
    """No replay gives its observations again."""

    def observation(self, observation):
        return np.full_like(observation, time.time_ns() % 1000003)


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (lambda: gym.make("LunarLander-v3"), "EzPickle"),
        (Hiding, "simulators.*EzPickle"),
        (Locked, "cannot be pickled.*lock"),
        (Forgetful, "env.steps. differs"),
        (Rewinding, "env._np_random.* differs"),
    ],
)
def test_an_env_whose_pickle_is_not_its_state_is_replayed_or_refused(make_vec, env, reason):
    envs = make_vec(env, 1, workers=0)
    envs.reset(seed=0)
    play(envs, 1)
    with copy.deepcopy(envs) as copied:
        assert_same(play(copied, 9), play(envs, 9))

    envs = make_vec(lambda: Timed(env()), 1, workers=0)
    envs.reset(seed=0)
    play(envs, 1)
    for attempt in (envs.snapshot, lambda: copy.deepcopy(envs)):
        with pytest.raises(envyard.SnapshotError, match=f"no snapshot can be made.*{reason}"):
            attempt()
    assert len(play(envs, 1)) == 1


class Tally:
    """Its pickle is exact only while it is at zero."""

    count = 0

    def __reduce__(self):
        return Tally, ()


class Growing(Counter):
    """Gains a tally in its first step, and counts from its second."""

    def step(self, action):
        if hasattr(self, "tally"):
            self.tally.count += 1
        else:
            self.tally = Tally()
        return super().step(action)


def test_exact_pickles_earlier_do_not_vouch_for_a_part_that_loses_state_later(make_vec):
    envs = make_vec(lambda: Timed(Growing()), 1, workers=0)
    envs.reset(seed=0)
    for _ in range(2):
        envs.restore(envs.snapshot())
        envs.restore(envs.snapshot())
        play(envs, 1)
    with pytest.raises(envyard.SnapshotError, match=r"tally.count. differs"):
        envs.snapshot()


def test_a_restart_rebuilds_from_the_factory_and_not_from_a_snapshot(make_vec):
    envs = make_vec(Counter, 1, episode_length=5, restarts=1)
    envs.reset()
    envs.call("__setattr__", "episode_length", "no number")
    envs.restore(envs.snapshot())
    assert envs.step([0])[4]["restarted"][0]
    assert envs.get_attr("episode_length") == (5,)


STORED = {
    "taxi": ("Taxi-v4", {"max_episode_steps": 40}),
    "filters": ("Acrobot-v1", {"filters": ["frame_stack", "normalize_observation", "normalize_reward"]}),
    "pong": ("ALE/Pong-v5", {"preprocess": "train", "screen_size": 20}),
    "flatland": ("Flatland-v0", {}),
    "lander": ("LunarLander-v3", {"restarts": 1, "episode_statistics": True}),
    "hopper": ("Hopper-v5", {}),
    "door_key": ("MiniGrid-DoorKey-5x5-v0", {}),
    "connect_four": ("classic/connect_four-v3", {}),
}
OF_FORMAT_1 = ["taxi", "filters", "pong", "flatland"]
MAKERS = {"flatland": envyard.make_parallel_vec, "connect_four": envyard.make_aec_vec}


def at_the_stored_moment(name):
    env, options = STORED[name]
    envs = MAKERS.get(name, envyard.make_vec)(env, 1, **options)
    envs.reset(seed=3)
    return envs, forwards(envs, 30)[-1][0]


def forwards(envs, steps):
    return [envs.step(np.full(envs.action_space.shape, 2))[:4] for _ in range(steps)]


@pytest.mark.parametrize(("name", "version"), [*((it, 1) for it in OF_FORMAT_1), *((it, 2) for it in STORED)])
def test_stored_snapshots_go_on_as_their_seed_does(name, version):
    (replayed, observations), (restored, _) = at_the_stored_moment(name), at_the_stored_moment(name)
    restored.reset(seed=0)
    assert_same(restored.restore((ROOT / f"tests/data/{name}.v{version}.snapshot").read_bytes())[0], observations)
    assert_same(forwards(restored, 50), forwards(replayed, 50))
