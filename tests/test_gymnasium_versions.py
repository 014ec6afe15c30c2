"""A script runs as it does on the installed Gymnasium's own `SyncVectorEnv`, whichever version that is."""

import io
import pickle

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import FINAL_OBS, IS_0_29, AutoresetMode, assert_same, assert_same_run, reference, run_script, sync
from toy_envs import Counter

only_0_29 = pytest.mark.skipif(not IS_0_29, reason="this is of Gymnasium 0.29")
PLACES = [{"backend": "native"}, {"backend": "python", "workers": 0}, {"backend": "python", "workers": 1}]


class Talkative(Counter):
    """Its infos hold every kind of value, and it names some keys on every other step only."""

    def step(self, action):
        *results, _ = super().step(action)
        info = {"count": self.steps, "ratio": 0.5, "won": True, "text": "so", "narrow": np.float32(2)}
        if self.steps % 2:
            info |= {"array": np.arange(2.0), "nested": {"depth": 1, "pair": np.ones(2)}}
        return *results, info


def without_seconds(value):
    """Results without the time that an episode took, and with dicts in one order."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return [without_seconds(each) for each in value]
    if isinstance(value, dict):
        return {key: without_seconds(value[key]) for key in sorted(value) if key not in ("t", "_t")}
    return type(value)(map(without_seconds, value)) if isinstance(value, tuple | list) else value


def assert_same_results(ours, theirs, steps=30):
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    theirs.action_space.seed(0)
    for _ in range(steps):
        actions = theirs.action_space.sample()
        assert_same(*(without_seconds(envs.step(actions)) for envs in (ours, theirs)))


@pytest.mark.parametrize(
    ("env", "place"), [*(("CartPole-v1", place) for place in PLACES), ("Blackjack-v1", {}), ("MountainCar-v0", {})]
)
def test_the_spaces_and_the_default_autoreset_are_this_versions(make_vec, env, place):
    assert assert_same_run(
        [make_vec(env, 3, max_episode_steps=20, **place)], reference(env, 3, max_episode_steps=20), 50
    )


@pytest.mark.parametrize("workers", [0, 2])
def test_infos_have_this_versions_shape(make_vec, workers):
    makes = [lambda length=length: gym.wrappers.RecordEpisodeStatistics(Talkative(length)) for length in (2, 3, 5)]
    assert_same_results(make_vec(makes, workers=workers), gym.vector.SyncVectorEnv(makes))


def test_every_call_that_returns_infos_gives_that_shape(make_vec):
    envs, theirs = make_vec(Talkative, 2, workers=1, batch_size=2), sync(Talkative, 2)
    envs.reset(), theirs.reset()
    *arrays, _ = envs.step([0, 0])
    theirs.step([0, 0])

    def in_halves():
        envs.step_async([0, 0])
        return envs.step_wait()[4]

    def first_ready():
        envs.send([0, 0])
        return {key: value for key, value in envs.recv()[4].items() if not key.endswith("env_id")}

    for step in (in_halves, first_ready, lambda: envs.step_into([0, 0], *arrays)):
        for _ in range(4):
            assert_same(without_seconds(step()), without_seconds(theirs.step([0, 0])[4]))


def wrappers():
    if not IS_0_29:
        own = gym.wrappers.vector
        return [
            own.NormalizeObservation,
            own.NormalizeReward,
            own.FlattenObservation,
            own.DictInfoToList,
            own.RecordEpisodeStatistics,
            lambda envs: own.ClipReward(envs, -2, 0),
            own.ClipAction,
            lambda envs: own.RescaleAction(envs, np.float32(0), np.float32(1)),
        ]
    own = gym.wrappers
    return [
        own.NormalizeObservation,
        own.NormalizeReward,
        own.RecordEpisodeStatistics,
        own.VectorListInfo,
        own.ClipAction,
        gym.vector.VectorEnvWrapper,
        lambda envs: own.VectorListInfo(own.RecordEpisodeStatistics(envs)),
    ]


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize("wrap", wrappers())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_this_versions_vector_wrappers_work(make_vec, backend, wrap):
    if backend == "native" and np.__version__ < "2":
        # NumPy 2, which the native env follows, keeps more in float32.
        theirs = make_vec("Pendulum-v1", 3, max_episode_steps=8)
        theirs = gym.vector.SyncVectorEnv(theirs.env_fns)
    else:
        theirs = sync("Pendulum-v1", 3, max_episode_steps=8)
    assert_same_results(wrap(make_vec("Pendulum-v1", 3, backend=backend, workers=0, max_episode_steps=8)), wrap(theirs))


@only_0_29
def test_the_experimental_wrappers_work(make_vec):
    from gymnasium.experimental.wrappers.vector import ClipRewardV0

    pair = make_vec("CartPole-v1", 2), gym.make_vec("CartPole-v1", 2, "sync")
    assert_same_results(*(ClipRewardV0(envs, 0, 0.5) for envs in pair))


@only_0_29
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_episode_statistics_are_where_both_uses_of_the_wrapper_put_them(make_vec):
    record, ended = gym.wrappers.RecordEpisodeStatistics, 0
    trio = (
        make_vec("CartPole-v1", 3, episode_statistics=True),
        sync("CartPole-v1", 3, wrap=record),
        record(sync("CartPole-v1", 3)),
    )
    for envs in trio:
        envs.reset(seed=0)
    for _ in range(30):
        ours, inside, outside = (envs.step([1, 0, 1])[4] for envs in trio)
        for env in np.flatnonzero(outside.get("_episode", [])):
            ended += 1
            assert_same(ours["_episode"], outside["_episode"])
            for key in "rl":
                assert ours["episode"][key].tolist() == outside["episode"][key].tolist()
                assert (
                    ours["final_info"][env]["episode"][key].tolist()
                    == inside["final_info"][env]["episode"][key].tolist()
                )
    assert ended


@only_0_29
def test_a_seed_for_the_second_half_of_a_reset_is_not_lost(make_vec):
    envs = make_vec("CartPole-v1", 2)
    envs.reset_async(seed=1)
    with pytest.raises(ValueError, match="reset_async"):
        envs.reset_wait(seed=2)
    assert_same(envs.reset_wait(seed=1), sync("CartPole-v1", 2).reset(seed=1))
    assert isinstance(envs.np_random, np.random.Generator)


@only_0_29
@pytest.mark.parametrize(("name", "backend"), [("CartPole-v1", "native"), ("FrozenLake-v1", "python")])
def test_a_lone_env_has_its_reward_range(name, backend):
    with envyard.make(name, backend=backend) as env:
        assert gym.Wrapper(env).reward_range == gym.make(name).reward_range


@pytest.mark.parametrize("place", PLACES)
def test_a_lone_env_equals_this_versions_under_its_wrappers(place):
    def story(env):
        stack = getattr(gym.wrappers, "FrameStackObservation", None) or gym.wrappers.FrameStack
        with gym.wrappers.RecordEpisodeStatistics(stack(gym.wrappers.NormalizeObservation(env), 2)) as env:
            told = [env.reset(seed=0)]
            while not any(told[-1][2:4]):
                told.append(env.step(1))
            return [(np.asarray(first), *rest) for first, *rest in without_seconds(told)], env.np_random.random()

    assert_same(story(envyard.make("CartPole-v1", **place)), story(gym.make("CartPole-v1")))


@pytest.mark.parametrize("name", ["Taxi-v3", "CliffWalking-v0"])
def test_an_id_of_an_older_version_runs_in_python(make_vec, name):
    if name not in gym.registry:
        pytest.skip("this version has a newer one")
    envs = make_vec(name, 2, max_episode_steps=9, workers=1)
    assert envs.backend == "python" and assert_same_run([envs], reference(name, 2, max_episode_steps=9), 20)


@pytest.mark.parametrize("name", ["Taxi-v4", "LunarLander-v3", "Hopper-v5"])
def test_a_native_id_needs_no_registration_and_its_spec_makes_the_same_env(monkeypatch, name):
    monkeypatch.delitem(gym.registry, name, raising=False)
    with envyard.make(name) as env, gym.make(env.spec) as again:
        assert env.backend == again.unwrapped.backend == "native"
        assert_same(again.reset(seed=0)[0], env.reset(seed=0)[0])


@pytest.mark.parametrize("options", [{"backend": "native"}, {"preprocess": "train"}])
def test_shimmys_registration_does_not_stand_in_the_way_of_native_atari(monkeypatch, options):
    spec = gym.envs.registration.EnvSpec("PongNoFrameskip-v4", "shimmy.atari_env:AtariEnv")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert envyard._making.EnvConfig.of(spec.id, options).compared_with_reference()[1] is None
    assert "shimmy" in envyard._making.EnvConfig.of(spec.id, {}).compared_with_reference()[1]


@pytest.mark.parametrize("workers", [0, 1])
def test_attributes_pass_through_wrappers_without_a_warning(tmp_path, workers):
    source = f"""
        import envyard, gymnasium, toy_envs
        def make():
            env = gymnasium.Wrapper(gymnasium.Wrapper(toy_envs.Counter()))
            env.env.shadowed = env.unwrapped.shadowed = 0
            return env
        with envyard.make_vec(make, 1, workers={workers}) as envs:
            envs.reset(), envs.set_attr("episode_length", 1), envs.set_attr("shadowed", 5)
            print(envs.step([0])[2], envs.get_attr("shadowed"), envs.call("add", 1, 2) >= (3,))
    """
    assert run_script(tmp_path, source) == ("[ True] (5,) True\n", "")


@pytest.mark.parametrize("place", PLACES)
def test_a_copy_goes_on_in_its_mode(make_vec, place):
    envs = make_vec("CartPole-v1", 2, **place)
    envs.reset(seed=0), envs.step([0, 1])
    with pickle.loads(pickle.dumps(envs)) as twin:
        for _ in range(20):
            assert_same(twin.step([1, 1]), envs.step([1, 1]))


def test_a_pickle_keeps_the_mode_of_the_version_that_made_it(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envyard._gymnasium, "VECTOR_DEFAULTS", {} if IS_0_29 else {"autoreset_mode": "SameStep"})
        pickled = pickle.dumps(envyard.make_vec("mock/StepCount-v0", 1, episode_length=1))
    with pickle.loads(pickled) as envs:
        envs.reset()
        assert (FINAL_OBS in envs.step([0])[4]) != IS_0_29


def test_a_pickle_that_names_gymnasiums_mode_opens_under_any_version():
    pickled = b"cgymnasium.vector.vector_env\nAutoresetMode\n(VSameStep\ntR."
    assert envyard._gymnasium.Unpickler(io.BytesIO(pickled)).load() is AutoresetMode.SAME_STEP


@pytest.mark.parametrize("options", [{}, {"backend": "python", "workers": 1}, {"wrapper_class": gym.Wrapper}])
def test_the_sb3_adapter_equals_dummy_vec_env(options):
    env_util = pytest.importorskip("stable_baselines3.common.env_util", reason="scripts/test-stacks has it")
    ours = envyard.sb3.make_vec("CartPole-v1", 2, seed=0, max_episode_steps=-1, **options)
    theirs = env_util.make_vec_env("CartPole-v1", 2, seed=0)
    assert ours.observation_space == theirs.observation_space
    assert_same(ours.reset(), theirs.reset())
    for _ in range(20):
        got, expected = (envs.step(np.array([0, 1])) for envs in (ours, theirs))
        assert_same(got[:3], expected[:3])
        np.testing.assert_equal(without_seconds(got[3]), without_seconds(expected[3]))
    ours.close()
