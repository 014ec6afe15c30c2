"""What a pool's envs share with the caller and with each other, and what they must not."""

import multiprocessing
import os
import random
import sys
import traceback
from pathlib import Path

import envyard
import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from support import ROOT, assert_same, run_script, within
from toy_envs import Counter, Faulty, Scripted

pytestmark = pytest.mark.timeout(90)
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def register():
    before = dict(gym.registry)
    yield gym.register
    gym.registry.clear()
    gym.registry.update(before)


class Holder(Counter):
    def __init__(self, thing=None):
        super().__init__()
        self.thing = thing

    def apply(self, function):
        return function(self.thing)


def own_and_shared_mib(table):
    table.sum()
    listing = Path("/proc/self/smaps").read_text().split(f"{table.ctypes.data:x}-")[1]
    kib = {line.split(":")[0]: line.split()[1] for line in reversed(listing.splitlines()[1:25])}
    return int(kib["Anonymous"]) >> 10, int(kib["Rss"]) >> 10


@pytest.mark.parametrize(("way", "workers"), [("closure", 1), ("argument", 1), ("each", 1), ("id", 1), ("argument", 0)])
def test_a_large_array_is_mapped_and_no_env_sees_anothers_writes(make_vec, register, way, workers):
    table = np.asfortranarray(np.arange(2.0**20).reshape(1024, -1))
    register("Holder-v0", Holder)
    env, options = {
        "closure": (lambda: Holder(table), {}),
        "argument": (Holder, {"thing": table}),
        "each": (Holder, {"env_kwargs": [{"thing": table}] * 2}),
        "id": ("Holder-v0", {"thing": table}),
    }[way]
    envs = make_vec(env, 2, workers=workers, **options)
    assert envs.call("apply", own_and_shared_mib) == ((0, 8),) * 2
    envs.call("apply", lambda own: np.add.at(own, (3, 5), 1))
    assert envs.call("apply", lambda own: own[3, 5]) == (3078,) * 2 and table[3, 5] == 3077


@pytest.mark.parametrize("workers", [0, 1])
def test_a_shared_value_can_be_an_argument(make_vec, workers):
    level = FORK.Value("i", 1)
    envs = make_vec(Holder, 1, workers=workers, thing=level)
    level.value = 2
    assert envs.call("apply", lambda own: own.value) == (2,)


@pytest.mark.parametrize("kind", ["Lock", "Queue", "Event"])
def test_a_lock_or_queue_of_the_fork_context_is_refused(kind):
    thing = getattr(FORK, kind)()
    for source, options in [(lambda: Holder(thing), {}), (Holder, {"thing": thing})]:
        with pytest.raises(TypeError, match=r'get_context\("spawn"\)'):
            envyard.make_vec(source, 1, **options)


def test_such_a_queue_in_a_module_is_refused_when_it_is_used(make_vec, monkeypatch):
    monkeypatch.setattr(toy_envs, "QUEUE", FORK.Queue(), raising=False)
    envs = make_vec(Holder, 1)
    with pytest.raises(envyard.EnvError, match=r'get_context\("spawn"\)'):
        envs.call("apply", lambda _: toy_envs.QUEUE.put(1))


def test_a_worker_that_dies_gives_back_the_lock_of_a_value(make_vec):
    level = FORK.Value("i", 1)
    with pytest.raises(envyard.EnvError, match="code 3"):
        make_vec(Holder, 1, thing=level).call("apply", lambda own: own.acquire() and os._exit(3))
    assert level.acquire(timeout=5)


def test_a_restarted_worker_has_the_context_that_the_pool_was_made_with(make_vec, monkeypatch, tmp_path):
    def set_up(number, folder):
        monkeypatch.setattr(toy_envs, "LEVEL", number, raising=False)
        monkeypatch.setattr(sys, "argv", [str(number)])
        monkeypatch.setenv("LEVEL", str(number))
        monkeypatch.chdir(folder)

    set_up(1, tmp_path)
    envs = make_vec(Holder, 1, restarts=1)
    set_up(2, ROOT)
    envs.reset()
    os.kill(envs.call("apply", lambda _: os.getpid())[0], 9)
    assert envs.step([0])[4]["restarted"][0]
    seen = envs.call("apply", lambda _: (toy_envs.LEVEL, sys.argv, os.environ["LEVEL"], os.getcwd()))
    assert seen == ((1, ["1"], "1", str(tmp_path)),)


def test_another_interpreter_gets_the_users_registrations_or_says_why_not(make_vec, register):
    python = ROOT / ".venvs/oldest"
    if not python.exists():
        pytest.skip(f"scripts/test makes {python}")
    register("Short-v0", "toy_envs:Counter", kwargs={"episode_length": 1})
    register("Odd-v0", "toy_envs:Counter", kwargs={"episode_length": pytest.importorskip("pettingzoo").ParallelEnv})
    sys.path.insert(0, str(ROOT / "tests"))
    try:
        assert make_vec("Short-v0", 1, python=python).get_attr("episode_length") == (1,)
        with pytest.raises(envyard.UnknownEnvError, match=r"cannot honour .*Odd-v0.*pettingzoo"):
            make_vec("Odd-v0", 1, python=python)
    finally:
        sys.path.pop(0)


def test_two_places_never_step_one_env(make_vec):
    env = Counter()
    with pytest.raises(ValueError, match=r"env 1.*same object"):
        make_vec(lambda: gym.Wrapper(env), 2, workers=0)
    envs = make_vec(lambda: env, 2, workers=1)
    envs.reset()
    assert list(envs.step([0, 0])[0]) == [1, 1]


class Drawer(Scripted):
    def reset(self, *, seed=None, options=None):
        return np.float32([np.random.rand(), random.random(), 0]), {}


def test_the_global_generators_of_envs_follow_the_callers(make_vec):
    def first(numpy_seed, python_seed):
        np.random.seed(numpy_seed), random.seed(python_seed)
        return make_vec(Drawer, 1, workers=0).reset()[0][0, :2]

    assert list(first(0, 0) == first(0, 1)) == [True, False]
    assert list(first(0, 0) == first(1, 0)) == [False, True]


def test_a_lone_env_in_the_caller_draws_from_the_callers_generators():
    np.random.seed(0), random.seed(0)
    expected = Drawer().reset()[0]
    np.random.seed(0), random.seed(0)
    assert_same(envyard.make(Drawer, workers=0).reset()[0], expected)


@pytest.mark.parametrize(("registered", "given"), [(4, None), (9, None), (None, None), (4, 9), (4, 2), (4, -1)])
def test_nested_time_limits_end_an_episode_where_gymnasiums_do(make_vec, register, registered, given):
    register("Inner-v0", Counter, max_episode_steps=6, kwargs={"episode_length": 99})
    register("Outer-v0", lambda: gym.make("Inner-v0"), max_episode_steps=registered)
    ours = make_vec("Outer-v0", 1, workers=0, max_episode_steps=given)
    theirs = gym.vector.SyncVectorEnv([lambda: gym.make("Outer-v0", max_episode_steps=given)])
    ours.reset(), theirs.reset()
    assert [ours.step([0])[3][0] for _ in range(15)] == [theirs.step([0])[3][0] for _ in range(15)]


def first_step(make_vec, workers=0, **results):
    envs = make_vec(lambda: Scripted(**results), 1, workers=workers)
    envs.reset()
    return envs.step([0])


def test_keys_beyond_a_dict_space_are_ignored(make_vec):
    space = spaces.Dict(a=spaces.Discrete(3))
    assert_same(first_step(make_vec, observation_space=space, observation={"b": 0, "a": 2})[0], {"a": np.array([2])})


@pytest.mark.parametrize(
    ("dtype", "observation"),
    [(np.float32, np.array([-1e300, np.nan])), (np.float32, [1e39, 0.0]), (np.float16, np.array([70_000, 0]))],
)
def test_a_float_that_overflows_its_dtype_is_an_error_and_infinity_is_not(make_vec, dtype, observation):
    space = spaces.Box(-1, 1, (2,), dtype)
    with pytest.raises(envyard.EnvError, match=f"values that {np.dtype(dtype)} can hold"):
        first_step(make_vec, observation_space=space, observation=observation)
    extreme = np.array([-np.inf, np.finfo(dtype).max], float)
    assert_same(first_step(make_vec, observation_space=space, observation=extreme)[0][0], extreme.astype(dtype))


class Growing(Counter):
    def reset(self, *, seed=None, options=None):
        vars(self).update(options or {})
        return super().reset(seed=seed)


def test_a_space_that_outgrows_the_pools_is_an_error(make_vec):
    envs = make_vec(Growing, 1, workers=0)
    envs.reset(options={"observation_space": spaces.Discrete(5), "action_space": spaces.Discrete(1)})
    with pytest.raises(ValueError, match="spaces are fixed"):
        envs.set_attr("action_space", spaces.Discrete(2))
    for change in ({"action_space": spaces.Discrete(3)}, {"observation_space": spaces.Box(0, 1, (2,))}):
        with pytest.raises(envyard.EnvError, match="spaces are fixed"):
            make_vec(Growing, 1, workers=0).reset(options=change)


def test_values_that_refer_to_themselves_or_repeat_arrive_whole(make_vec):
    class Tangled(Counter):
        def reset(self, **_):
            self.ring, doubled = [], []
            self.ring += [self.ring, self.ring]
            for _ in range(50):
                doubled = [doubled, doubled]
            return 0, {"ring": self.ring, "doubled": doubled, "plain": 1}

    envs = make_vec(Tangled, 1)
    with within(10):
        infos, (attribute,) = envs.reset()[1], envs.get_attr("ring")
    ring, doubled = infos["ring"][0], infos["doubled"][0]
    assert ring[0] is ring[1] is ring and attribute[1] is attribute and doubled[0] is doubled[1]
    assert infos["plain"].dtype == np.int64


def test_a_snapshot_leaves_the_scripts_classes_alone_and_a_restore_closes_what_it_replaces(tmp_path):
    source = """
        import envyard, toy_envs
        events = []

        class Handle:
            def __del__(self):
                events.append("released")

        class Owner(toy_envs.Counter):
            def __init__(self):
                super().__init__()
                self.handle = Handle()

            def close(self):
                events.append("closed")

        envs = envyard.make_vec(Owner, 1, workers=0)
        envs.reset()
        snapshot = envs.snapshot()
        import gc; gc.collect()
        print(events)
        envs.restore(snapshot)
        print(events[:1])
        envs.close()
        print(events.count("closed"))
    """
    assert run_script(tmp_path, source)[0].splitlines() == ["[]", "['closed']", "2"]


def test_an_env_in_the_caller_leaves_its_exception_and_frames_for_a_debugger(make_vec):
    with pytest.raises(envyard.EnvError) as caught:
        make_vec(Faulty, 1, workers=0, call="reset").reset()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "throw"


@pytest.mark.parametrize("workers", [0, 1])
def test_a_pool_that_is_dropped_while_an_exception_unwinds_is_closed(tmp_path, workers):
    with pytest.raises(ZeroDivisionError):
        print(envyard.make_vec(Faulty, 1, workers=workers, log=str(tmp_path / "log")), 1 / 0)
    assert (tmp_path / "log").read_text() == "closed\n"
