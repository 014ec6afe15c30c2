"""The rules of docs/semantics.md, on both backends."""

import functools
import random

import gymnasium as gym
import numpy as np
import pytest
from support import FINAL_OBS, MODES, AutoresetMode, assert_same, info_of, run_script
from toy_envs import Counter, Reuser, Scripted

NEXT_STEP, SAME_STEP, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED


@pytest.fixture
def make_vec(make_vec):
    """The default mode depends on the version of Gymnasium."""
    return functools.partial(make_vec, autoreset_mode=NEXT_STEP)


@pytest.fixture(params=["native", "python"])
def backend(request):
    return request.param


@pytest.fixture
def counters(make_vec, backend):
    """Makes envs that observe their step count, already reset. The native ones reward 100 and the others 1."""

    def make(num_envs=1, episode_length=3, **options):
        env = "mock/StepCount-v0" if backend == "native" else "toy_envs:ToyCounter-v0"
        envs = make_vec(env, num_envs, episode_length=episode_length, **options)
        assert envs.backend == backend
        envs.reward = 100 if backend == "native" else 1
        envs.reset(seed=0)
        return envs

    return make


def play(envs, steps):
    """Env 0's observations, rewards, terminated, truncated and infos."""
    results = [envs.step([0] * envs.num_envs) for _ in range(steps)]
    return *([result[part][0] for result in results] for part in range(4)), [info_of(r[4], 0) for r in results]


def test_next_step_spends_a_step_on_the_reset(counters):
    envs = counters()
    observations, rewards, terminated, truncated, _ = play(envs, 5)
    assert observations == [1, 2, 3, 0, 1]
    assert rewards == [envs.reward * paid for paid in (1, 1, 1, 0, 1)]
    assert (terminated, truncated) == ([0, 0, 1, 0, 0], [0] * 5)


def test_the_action_of_that_step_reaches_no_env(make_vec, backend):
    runs = []
    for ignored in (0.0, 2.0):
        envs = make_vec("Pendulum-v1", 1, backend=backend, max_episode_steps=3)
        envs.reset(seed=0)
        runs.append([envs.step([[torque]]) for torque in (1.0, 1.0, 1.0, ignored, 1.0)])
    assert_same(*runs)
    counter = make_vec(Counter, 1)
    counter.reset()
    for action in (0, 0, 0, 1, 0):
        counter.step([action])
    assert counter.get_attr("actions") == ([0, 0, 0, 0],)


def test_same_step_puts_the_last_observation_in_the_info(counters):
    envs = counters(autoreset_mode="SameStep")
    observations, rewards, terminated, _, infos = play(envs, 5)
    assert (observations, rewards, terminated) == ([1, 2, 0, 1, 2], [envs.reward] * 5, [0, 0, 1, 0, 0])
    assert [info.get(FINAL_OBS) for info in infos] == [None, None, 3, None, None]
    assert ["final_info" in info for info in infos] == [0, 0, 1, 0, 0]


def test_disabled_refuses_to_step_an_ended_env_until_it_is_reset(counters):
    envs = counters(2, autoreset_mode=DISABLED, env_kwargs=[{"episode_length": 9}, {}])
    assert play(envs, 3)[0] == [1, 2, 3]
    with pytest.raises(RuntimeError, match=r"env 1 .*has ended"):
        envs.step([0, 0])
    assert list(envs.reset(options={"reset_mask": np.array([False, True])})[0]) == [3, 0]
    assert list(envs.step([0, 0])[0]) == [4, 1]


@pytest.mark.parametrize("options", [None, {"reset_mask": np.array([True, False])}])
def test_a_manual_reset_cancels_the_pending_one(counters, options):
    envs = counters(2)
    play(envs, 3)
    envs.reset(options=options)
    assert list(envs.step([0, 0])[0]) == [1, 0 if options else 1]


@pytest.mark.parametrize("mode", MODES)
def test_a_masked_reset_leaves_other_envs_and_their_generators_alone(make_vec, backend, mode):
    disturbed, alone = (make_vec("FrozenLake8x8-v1", 3, backend=backend, autoreset_mode=mode) for _ in range(2))
    for envs in (disturbed, alone):
        envs.reset(seed=4)
        before = envs.step([1, 1, 2])[0]
    mask = np.array([False, True, False])
    observations, infos = disturbed.reset(seed=99, options={"reset_mask": mask})
    assert_same(observations, np.where(mask, 0, before))
    assert_same(infos["_prob"], mask)
    for _ in range(3):
        assert_same(disturbed.step([2, 2, 1])[0][~mask], alone.step([2, 2, 1])[0][~mask])


@pytest.mark.parametrize(
    ("mask", "error"),
    [
        ([True, False], TypeError),
        (np.ones(3, bool), ValueError),
        (np.ones(2), TypeError),
        (np.zeros(2, bool), ValueError),
    ],
)
def test_a_bad_mask_is_refused_as_gymnasium_refuses_it(counters, mask, error):
    envs = counters(2)
    with pytest.raises(error, match="mask"):
        envs.reset(options={"reset_mask": mask})
    assert play(envs, 1)[0] == [1]


@pytest.mark.parametrize("mode", MODES)
def test_three_episodes_report_three_steps_each(counters, mode):
    envs, episodes = counters(autoreset_mode=mode, episode_statistics=True), []
    while len(episodes) < 3:
        (_,), _, (terminated,), _, (info,) = play(envs, 1)
        assert ("episode" in info) == terminated
        if terminated:
            episodes.append((info["episode"]["l"], info["episode"]["r"]))
            assert 0 <= info["episode"]["t"] < 60
            if mode == SAME_STEP:
                assert info["final_info"]["episode"] == info["episode"]
            if mode == DISABLED:
                envs.reset()
    assert episodes == [(3, 3 * envs.reward)] * 3


def test_a_masked_reset_keeps_the_statistics_of_other_envs(counters):
    envs = counters(2, episode_statistics=True)
    play(envs, 2)
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert play(envs, 1)[4][0]["episode"]["l"] == 3


@pytest.mark.parametrize("mode", [NEXT_STEP, SAME_STEP])
@pytest.mark.parametrize(("episode_length", "natural"), [(9, False), (5, True)])
def test_a_limit_truncates_on_its_step_exactly(counters, mode, episode_length, natural):
    envs = counters(episode_length=episode_length, max_episode_steps=5, autoreset_mode=mode)
    _, _, terminated, truncated, _ = play(envs, 7)
    assert (terminated, truncated) == ([0, 0, 0, 0, natural, 0, 0], [0, 0, 0, 0, 1, 0, 0])


def test_a_limit_replaces_the_registered_one(make_vec, backend):
    for limit, expected in [(None, [199]), (230, [229]), (-1, [])]:
        envs = make_vec("Pendulum-v1", 1, backend=backend, max_episode_steps=limit)
        envs.reset()
        assert [step for step in range(240) if envs.step([[0.0]])[3][0]] == expected
        assert envs.spec.max_episode_steps == (expected[0] + 1 if expected else None)


def test_an_env_that_reuses_its_array_and_dict_still_gives_the_right_finals(make_vec):
    envs = make_vec(Reuser, 2, autoreset_mode=SAME_STEP)
    envs.reset()
    observations, *_, infos = play(envs, 3)
    assert_same(observations, [np.full(2, count, np.float32) for count in (1, 2, 0)])
    assert_same(infos[2], {FINAL_OBS: np.full(2, 3, np.float32), "final_info": {"array": np.full(2, 3, np.float32)}})


@pytest.mark.parametrize("mode", [NEXT_STEP, SAME_STEP])
def test_results_never_change_and_are_never_read_back(make_vec, backend, mode):
    def arrays(result):
        for part in result.values() if isinstance(result, dict) else result:
            yield from arrays(part) if isinstance(part, dict) else [part] if part.dtype != object else []

    kept, scribbled = (make_vec("FrozenLake-v1", 4, backend=backend, autoreset_mode=mode) for _ in range(2))
    results, copies = [], []
    for step in range(40):
        result, other = (envs.step([1] * 4) if step else envs.reset(seed=0) for envs in (kept, scribbled))
        assert_same(list(arrays(result)), list(arrays(other)))
        results += arrays(result)
        copies += [array.copy() for array in arrays(result)]
        for array in arrays(other):
            array[...] = 1
    kept.close()
    assert_same(results, copies)


@pytest.mark.parametrize("workers", [0, 1])
def test_the_callers_options_are_not_modified(make_vec, workers):
    options = {"items": [1, 2], "reset_mask": np.ones(2, bool)}
    assert list(make_vec(Reuser, 2, workers=workers).reset(options=options)[1]["option"]) == [2, 2]
    make_vec("CartPole-v1", 2).reset(options=options)
    assert_same(options, {"items": [1, 2], "reset_mask": np.ones(2, bool)})


def test_two_pools_share_no_metadata(counters):
    first, second = counters(), counters(autoreset_mode=SAME_STEP)
    first.metadata["render_modes"].append("mine")
    assert "mine" not in second.metadata["render_modes"]
    assert (first.metadata["autoreset_mode"], second.metadata["autoreset_mode"]) == (NEXT_STEP, SAME_STEP)


def lone_starts(seeds, resets=1):
    envs = [gym.make("CartPole-v1") for _ in seeds]
    starts = [[env.reset(seed=seed)[0] for env, seed in zip(envs, seeds)]]
    return np.array(starts + [[env.reset()[0] for env in envs] for _ in range(resets - 1)])


def test_env_i_equals_a_lone_env_seeded_s_plus_i(make_vec, backend):
    envs = make_vec("CartPole-v1", 3, backend=backend)
    for seed in (0, np.int64(7), np.uint8(255), 2**32 - 1, 2**64 - 2, 2**64 + 5, 2**200 - 1):
        expected = lone_starts([int(seed) + i for i in range(3)], resets=2)
        assert_same(envs.reset(seed=seed)[0], expected[0])
        assert_same(envs.reset()[0], expected[1])
    assert_same(
        envs.reset(seed=0, options={"reset_mask": np.array([False, False, True])})[0][2], lone_starts([2])[0, 0]
    )
    assert_same(envs.reset(seed=np.array([5, 3, 9]))[0], lone_starts([5, 3, 9])[0])
    assert_same(envs.reset(seed=[1, None, 2**70])[0][1], lone_starts([3], resets=2)[1, 0])


@pytest.mark.parametrize(
    ("seed", "error"), [([1], ValueError), ([1] * 3, ValueError), (-1, ValueError), (1.5, TypeError)]
)
def test_a_bad_seed_moves_no_env(counters, seed, error):
    envs = counters(2)
    play(envs, 1)
    with pytest.raises(error, match="seed"):
        envs.reset(seed=seed)
    assert play(envs, 1)[0] == [2]


def test_unseeded_envs_differ(make_vec, backend):
    starts = np.concatenate([make_vec("CartPole-v1", 4, backend=backend).reset()[0] for _ in range(2)])
    assert len(np.unique(starts, axis=0)) == 8


def test_trajectories_depend_on_neither_workers_nor_hash_seed(tmp_path):
    source = """
        import envyard, toy_envs
        for workers in (1, 2, 5):
            for env in (toy_envs.Dice, "FrozenLake-v1"):
                with envyard.make_vec(env, 700 if isinstance(env, str) else 7, workers=workers) as envs:
                    envs.reset(seed=3)
                    print([envs.step([1] * envs.num_envs)[0].tolist() for _ in range(20)])
    """
    first, second = (run_script(tmp_path, source, {"PYTHONHASHSEED": seed})[0].splitlines() for seed in "12")
    assert first == second == first[:2] * 3
    assert len(set(first[0].split())) > 50


def test_no_global_generator_is_touched(make_vec, backend):
    before = random.getstate(), np.random.get_state()
    envs = make_vec("CartPole-v1", 2, backend=backend, workers=0)
    envs.reset(seed=1)
    play(envs, 30)
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_list_gives_each_env_its_own_options(make_vec, workers):
    envs = make_vec(Reuser, 3, workers=workers)
    infos = envs.reset(options=[{"items": [4]}, None, {"items": [6]}])[1]
    assert [info_of(infos, env) for env in range(3)] == [{"option": 4}, {}, {"option": 6}]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_envs_own_info_under_one_of_our_keys_is_kept_and_signals_nothing(make_vec, mode):
    own = {"restarted": True, "restart_cause": "mine", "episode": 5, "env_id": 9}
    plain = make_vec(Scripted, 1, workers=0, autoreset_mode=mode, info=own, reward=1.0)
    marked = make_vec(
        Scripted, 1, autoreset_mode=mode, info=own, reward=1.0, restarts=1, episode_statistics=True, batch_size=1
    )
    plain.reset()
    marked.reset()
    for _ in range(6):
        assert info_of(plain.step([0])[4], 0) == own
        marked.send([0])
        assert info_of(marked.recv()[4], 0) == {"env_id": 0, **{f"own_{key}": value for key, value in own.items()}}
    assert marked.step([0])[4]["episode"]["r"].tolist() == [7]


def test_large_results_that_are_kept_in_any_part_never_change(make_vec):
    envs = make_vec("CartPole-v1", 20_000)
    envs.reset(seed=0)
    kept = []
    for step in range(40):
        observations, rewards, terminated, *_ = envs.step(envs.action_space.sample())
        part = [observations, observations[5:, 1], memoryview(rewards), terminated[::2], np.zeros(0)][step % 5]
        kept.append((part, np.array(part)))
    assert all(np.array_equal(part, copy) for part, copy in kept)
