"""The built-in filters against Gymnasium's wrappers."""

import copy
import functools
import json
import subprocess
import sys

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector
from gymnasium.wrappers.utils import RunningMeanStd
from parallel_toys import Motley, Shifts
from support import MODES, assert_same
from toy_envs import Faulty, Scripted, one_faulty

NEXT, SAME, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED


def seeing(space, **kwargs):
    return lambda: Scripted(copy.deepcopy(space), **kwargs)


def picture(*shape):
    return seeing(spaces.Box(0, 255, shape, np.uint8))


def acting(low, high, dtype):
    return lambda: Scripted(
        action_space=spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype), echo=True
    )


MIXED = spaces.Dict(
    bits=spaces.MultiBinary(3),
    choice=spaces.Discrete(4, start=-1),
    pair=spaces.Tuple([spaces.Box(1, 2, (2, 2), np.float32), spaces.MultiDiscrete([2, 3], start=[5, 0])]),
)
NARROW = spaces.Tuple([spaces.Box(0, 9, (2,), np.uint8), spaces.MultiBinary(2), spaces.Box(-1, 1, (), np.float16)])
UNEVEN = spaces.Box(np.array([-1.2, 0.1, -np.inf]), np.array([0.6, 7.3, 3.0]), dtype=np.float64)

# A filter, its arguments (which are the wrapper's), Gymnasium's wrapper, and an env.
CASES = [
    ("dtype", {"dtype": np.float64}, wrappers.DtypeObservation, "CartPole-v1"),
    ("dtype", {"dtype": np.float32}, wrappers.DtypeObservation, picture(9, 300, 3)),
    ("dtype", {"dtype": np.float32}, wrappers.DtypeObservation, "FrozenLake-v1"),
    ("dtype", {"dtype": np.int16}, wrappers.DtypeObservation, seeing(spaces.Box(-9, 9, (3,)))),
    ("dtype", {"dtype": np.uint8}, wrappers.DtypeObservation, seeing(spaces.MultiDiscrete([3, 4]))),
    ("filter_observation", {"filter_keys": ["pair", "bits"]}, wrappers.FilterObservation, seeing(MIXED)),
    ("filter_observation", {"filter_keys": [2, 0]}, wrappers.FilterObservation, "Blackjack-v1"),
    ("flatten", {}, wrappers.FlattenObservation, "Blackjack-v1"),
    ("flatten", {}, wrappers.FlattenObservation, picture(4, 5, 3)),
    ("flatten", {}, wrappers.FlattenObservation, seeing(MIXED)),
    ("flatten", {}, wrappers.FlattenObservation, seeing(NARROW)),
    ("grayscale", {}, wrappers.GrayscaleObservation, picture(21, 16, 3)),
    ("grayscale", {"keep_dim": True}, wrappers.GrayscaleObservation, picture(5, 7, 3)),
    ("resize", {"shape": (84, 84)}, wrappers.ResizeObservation, picture(210, 160, 3)),
    ("resize", {"shape": (84, 84)}, wrappers.ResizeObservation, picture(56, 56, 3)),
    ("rescale_observation", {"min_obs": 0, "max_obs": 1}, wrappers.RescaleObservation, "MountainCar-v0"),
    (
        "rescale_observation",
        {"min_obs": np.array([-1, 0.3, -np.inf]), "max_obs": np.array([1, 0.7, 5])},
        wrappers.RescaleObservation,
        seeing(UNEVEN),
    ),
    ("clip_action", {}, wrappers.ClipAction, "Pendulum-v1"),
    ("clip_action", {}, wrappers.ClipAction, acting([-0.5, 0.1], [0.2, 0.3], np.float64)),
    ("rescale_action", {"min_action": 0, "max_action": 0.7}, wrappers.RescaleAction, "Pendulum-v1"),
    ("rescale_action", {"min_action": -1, "max_action": 1}, wrappers.RescaleAction, acting([-1.2], [0.6], np.float64)),
    ("clip_reward", {"min_reward": -5, "max_reward": 0.5}, wrappers.ClipReward, "Taxi-v4"),
    ("clip_reward", {"min_reward": -1.5}, wrappers.ClipReward, "Pendulum-v1"),
    ("frame_stack", {"stack_size": 3}, wrappers.FrameStackObservation, "CartPole-v1"),
    ("frame_stack", {"stack_size": 2, "padding_type": "zero"}, wrappers.FrameStackObservation, seeing(MIXED)),
    ("frame_stack", {"stack_size": 1}, wrappers.FrameStackObservation, "Blackjack-v1"),
]


def synchronous(env, num_envs, mode=NEXT, wrap=lambda env: env):
    def make():
        return wrap(gym.wrappers.TimeLimit(env(), 9) if callable(env) else gym.make(env, max_episode_steps=9))

    return gym.vector.SyncVectorEnv([make] * num_envs, autoreset_mode=mode)


def assert_same_play(ours, theirs, steps=40, masks=True):
    """Plays both through endings and masked resets."""
    for name in ("single_observation_space", "single_action_space"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert_same(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    theirs.action_space.seed(0)
    endings = 0
    for step in range(steps):
        actions = theirs.action_space.sample()
        got, expected = ours.step(actions), theirs.step(copy.deepcopy(actions))
        assert_same(got[:4], expected[:4], f"step {step}")
        for key in {"final_obs", "action"} & set(expected[4]):
            np.testing.assert_equal(list(got[4][key]), list(expected[4][key]))
        mask = expected[2] | expected[3]
        endings += mask.sum()
        mask &= ours.autoreset_mode == DISABLED
        mask[1 % len(mask)] |= masks and step % 11 == 3
        if mask.any():
            assert_same(*(envs.reset(seed=step, options={"reset_mask": mask})[0] for envs in (ours, theirs)))
    assert endings > 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "arguments", "wrapper", "env"), CASES)
def test_a_filter_equals_its_wrapper(name, arguments, wrapper, env, mode, make_vec):
    filters, workers = [{"name": name, **arguments}], 0 if callable(env) else None
    ours = make_vec(env, 3, filters=filters, autoreset_mode=mode, max_episode_steps=9, workers=workers)
    assert_same_play(ours, synchronous(env, 3, mode, functools.partial(wrapper, **arguments)))


@pytest.mark.parametrize("options", [{}, {"backend": "python", "workers": 2}, {"timeout": 60}])
@pytest.mark.parametrize("mode", MODES)
def test_filters_chain_on_every_backend(options, mode, make_vec):
    def wrap(env):
        env = wrappers.RescaleAction(wrappers.ClipAction(wrappers.RescaleAction(env, 0, 1)), -np.inf, np.inf)
        return wrappers.FlattenObservation(wrappers.FrameStackObservation(wrappers.ClipReward(env, -1, 1), 4))

    unbounded = {"name": "rescale_action", "min_action": -np.inf, "max_action": np.inf}
    filters = [
        {"name": "rescale_action", "min_action": 0},
        "clip_action",
        unbounded,
        "clip_reward",
        "frame_stack",
        "flatten",
    ]
    ours = make_vec("Pendulum-v1", 5, filters=filters, autoreset_mode=mode, max_episode_steps=9, **options)
    assert_same_play(ours, synchronous("Pendulum-v1", 5, mode, wrap))


def test_a_dropped_text_lets_the_rest_be_flattened_from_a_file_and_on_the_command_line(make_vec, tmp_path):
    level, filters = "MiniGrid-Empty-5x5-v0", [{"name": "filter_observation", "drop_keys": ["mission"]}, "flatten"]
    file = tmp_path / "level.toml"
    file.write_text(
        f'env = "{level}"\nfilters = [{{ name = "filter_observation", drop_keys = ["mission"] }}, "flatten"]'
    )
    theirs = wrappers.FilterObservation(gym.make(f"minigrid:{level}"), ["direction", "image"])
    expected = wrappers.FlattenObservation(theirs).reset(seed=0)[0]
    for ours in (make_vec(level, 1, filters=filters), make_vec(config=file)):
        assert_same(ours.reset(seed=0)[0][0], expected)
    command = [sys.executable, "-m", "envyard", "run", level, "--steps", "2", "--set"]
    codes = [subprocess.run([*command, f"filters={json.dumps(it)}"]).returncode for it in (filters, filters[1:])]
    assert codes == [0, 1]


def only_observation(observation, filters):
    with envyard.make(picture(*observation.shape), filters=filters, workers=0) as env:
        env.reset()
        env.results = {"observation": observation}
        return env.step(0)[0]


@pytest.mark.parametrize("stride", [61, pytest.param(1, marks=pytest.mark.full)])
def test_gray_equals_gymnasium_on_every_colour(stride):
    colours = np.append(np.arange(0, 2**24, stride), np.arange(256) * 0x010101).astype("<u4")
    colours = np.ascontiguousarray(colours.view(np.uint8).reshape(1, -1, 4)[..., :3])
    theirs = wrappers.GrayscaleObservation(picture(*colours.shape)())
    assert_same(only_observation(colours, ["grayscale"]), theirs.observation(colours))


def test_resizing_equals_opencv_at_any_size():
    rng = np.random.default_rng(0)
    sizes = [(*rng.integers(1, 70, 4), rng.integers(0, 5)) for _ in range(120)] + [
        (40, 64, 20, 32, n) for n in range(5)
    ]
    for height, width, *shape, channels in np.array(sizes).tolist():
        source = rng.integers(0, 256, (height, width, channels)[: 3 if channels else 2], np.uint8)
        theirs = wrappers.ResizeObservation(picture(*source.shape)(), tuple(shape))
        assert_same(only_observation(source, [{"name": "resize", "shape": shape}]), theirs.observation(source))


def test_scaling_clipping_and_choosing_leaves(make_vec):
    space = spaces.Dict(
        image=spaces.Box(0, 255, (4, 4, 3), np.uint8), mask=spaces.Box(0, 9, (2,), np.uint8), word=spaces.Text(4)
    )
    filters = [
        {"name": "dtype", "divisor": 255, "keys": ["image"]},
        {"name": "clip_observation", "max_obs": 0.5, "keys": ["image"]},
    ]
    ours, raw = (make_vec(seeing(space), 2, workers=0, filters=each) for each in (filters, None))
    assert ours.single_observation_space["image"] == spaces.Box(0, 0.5, (4, 4, 3))
    expected = raw.reset(seed=0)[0]
    expected["image"] = np.minimum(expected["image"].astype(np.float32) / 255, 0.5)
    assert_same(ours.reset(seed=0)[0], expected)


@pytest.mark.parametrize(
    ("env", "num_envs", "options"),
    [
        ("CartPole-v1", 1, {}),
        ("Acrobot-v1", 300, {}),
        ("Pendulum-v1", 7, {"backend": "python", "workers": 2}),
        ("MountainCar-v0", 9, {"timeout": 60}),
        (seeing(spaces.Box(-3, 9, (1,))), 150, {"workers": 0}),
        (seeing(spaces.Box(-3, 9, (11,), np.float64)), 5, {"workers": 0}),
        (picture(5, 4, 3), 5, {"workers": 0}),
    ],
)
def test_normalisation_equals_gymnasium(env, num_envs, options, make_vec):
    filters = [
        "normalize_observation",
        {"name": "normalize_reward", "gamma": 0.9},
        {"name": "clip_reward", "max_reward": 2},
    ]
    ours = make_vec(env, num_envs, filters=filters, max_episode_steps=9, **options)
    observing = vector.NormalizeObservation(synchronous(env, num_envs))
    rewarding = vector.NormalizeReward(observing, gamma=0.9)
    theirs = vector.ClipReward(rewarding, max_reward=2)
    assert_same_play(ours, theirs, masks=False)
    for got, expected in zip(ours.filter_statistics(), (observing.obs_rms, rewarding.return_rms), strict=True):
        np.testing.assert_equal((got["mean"], got["var"], got["count"]), (expected.mean, expected.var, expected.count))
    ours.freeze_filters()
    observing.update_running_mean = rewarding.update_running_mean = False
    assert_same_play(ours, theirs, masks=False)


def test_reward_normalisation_equals_gymnasium_under_same_step(make_vec):
    ours = make_vec("CartPole-v1", 9, filters=["normalize_reward"], autoreset_mode=SAME, max_episode_steps=9)
    assert_same_play(ours, vector.NormalizeReward(synchronous("CartPole-v1", 9, SAME)), masks=False)


@pytest.mark.parametrize("workers", [1, 3])
def test_normalisation_counts_each_observation_once_where_gymnasium_has_no_rule(workers, make_vec):
    options = {"autoreset_mode": SAME, "max_episode_steps": 9, "workers": workers}
    ours, raw = (make_vec("CartPole-v1", 9000, filters=each, **options) for each in (["normalize_observation"], None))
    moments = RunningMeanStd(shape=(4,), dtype=np.float32)

    def scaled(observations):
        return (observations - moments.mean) / np.sqrt(moments.var + 1e-8)

    moments.update(first := raw.reset(seed=0)[0])
    assert_same(ours.reset(seed=0)[0], scaled(first))
    for step in range(12):
        (got, *_, infos), (seen, *_, raw_infos) = (envs.step(np.ones(9000, int)) for envs in (ours, raw))
        over, last = raw_infos.get("_final_obs", np.zeros(9000, bool)), seen.copy()
        last[over] = np.stack(raw_infos["final_obs"][over]) if over.any() else 0
        moments.update(last)
        if over.any():
            assert_same(np.stack(infos["final_obs"][over]), scaled(last[over]))
            moments.update(seen[over])
        assert_same(got, scaled(seen))
        mask = np.arange(9000) % 50 == step
        after, seen = (envs.reset(options={"reset_mask": mask})[0] for envs in (ours, raw))
        moments.update(seen[mask])
        assert_same(after, np.where(mask[:, None], scaled(seen), got))
    assert_same(ours.restore(ours.snapshot())[0], after)


def test_a_masked_reset_forgets_only_the_returns_of_its_envs(make_vec):
    envs = make_vec("mock/Constant-v0", 2, filters=[{"name": "normalize_reward", "gamma": 0.5}])
    envs.reset()
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    envs.step([0, 0])
    assert envs.filter_statistics()[0]["mean"] == pytest.approx(np.mean([1, 1, 1, 1.5]), rel=1e-3)


STATEFUL = ["frame_stack", "normalize_observation", "normalize_reward", {"name": "frame_stack", "stack_size": 2}]


def play(envs, steps):
    envs.action_space.seed(0)
    return [envs.step(envs.action_space.sample())[:4] for _ in range(steps)]


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize("mode", [NEXT, SAME])
def test_a_snapshot_holds_the_filters(backend, mode, make_vec):
    options = {"backend": backend, "autoreset_mode": mode, "max_episode_steps": 9}
    envs, other = (make_vec("CartPole-v1", 4, filters=STATEFUL, workers=workers, **options) for workers in (1, 2))
    envs.reset(seed=0)
    last = play(envs, 9)[-1]
    data = envs.snapshot()
    assert_same(other.restore(data)[0], last[0])
    assert_same(play(other, 25), play(envs, 25))
    with pytest.raises(envyard.SnapshotError, match="filter 4"):
        make_vec("CartPole-v1", 4, filters=[*STATEFUL, "clip_reward"], **options).restore(data)


def test_statistics_are_saved_for_a_pool_of_another_size(make_vec):
    filters = ["normalize_observation", "normalize_reward"]
    trained = make_vec("Pendulum-v1", 8, filters=filters)
    trained.reset(seed=0)
    play(trained, 50)
    trained.freeze_filters()
    saved = json.loads(json.dumps(trained.filter_statistics(), default=np.ndarray.tolist))
    built = [{"name": each["name"], "statistics": each, "frozen": True} for each in saved]
    with envyard.make("Pendulum-v1", filters=filters) as told, envyard.make("Pendulum-v1", filters=built) as given:
        told.set_filter_statistics(saved)
        told.freeze_filters()
        for wrong, cause in [
            (saved[:1], "those that learn here"),
            ([{**saved[0], "count": 5}, {**saved[1], "var": -1}], "negative"),
        ]:
            with pytest.raises(ValueError, match=cause):
                told.set_filter_statistics(wrong)
        trained.reset(seed=5)
        expected = trained.step(np.ones((8, 1)))
        for env in (told, given):
            env.reset(seed=5)
            assert_same(env.step(np.ones(1))[:2], (expected[0][0], expected[1][0]))
            assert env.filter_statistics()[0]["count"] == saved[0]["count"]


def test_statistics_of_episodes_and_records_show_what_filters_hide(make_vec):
    filters = ["clip_action", "clip_reward", "normalize_reward"]
    envs = make_vec("Pendulum-v1", 2, filters=filters, records=True, episode_statistics=True, max_episode_steps=1)
    raw = make_vec("Pendulum-v1", 2)
    for each in (envs, raw):
        each.reset(seed=0)
    infos, rewards = envs.step([[5], [1]])[4], raw.step([[2], [1]])[1]
    assert_same(infos["episode"]["r"], rewards)
    assert_same(infos["records"]["clip_action.action"], np.float32([[2], [1]]))
    assert_same(infos["records"]["clip_reward.reward"], rewards)
    assert_same(infos["records"]["normalize_reward.reward"], rewards.clip(-1, 1))
    unrecorded = make_vec("Pendulum-v1", 2, filters=filters)
    assert unrecorded.reset()[1] == unrecorded.step([[0], [0]])[4] == {}


def test_each_agent_is_filtered_from_when_it_joins_until_it_leaves():
    filters = [{"name": "frame_stack", "stack_size": 2}, "flatten", {"name": "clip_reward", "max_reward": 2}]
    shifts = {"early": (0, 1), "late": (1, 3)}
    with envyard.make_parallel_vec(Shifts, 1, filters=filters, shifts=shifts, workers=0) as worlds:
        assert worlds.reset()[0].tolist() == [[[1, 1, 1, 1], [0, 0, 0, 0]]]
        observations, rewards, *_ = worlds.step([[4, 4]])
        assert (observations.tolist(), rewards.tolist()) == ([[[1, 1, 2, 1], [2, 3, 2, 3]]], [[2, 0]])
        twin = copy.deepcopy(worlds)
        assert worlds.step([[0, 1]])[0].tolist() == twin.step([[0, 1]])[0].tolist() == [[[0, 0, 0, 0], [2, 3, 3, 3]]]
        twin.close()
    world = envyard.make_parallel(Shifts, filters=filters, workers=0)
    assert world.observation_space("a") == spaces.Box(1, 99, (4,)) and world.reset()[0]["b"].tolist() == [1, 4, 1, 4]
    with pytest.raises(ValueError, match="must be equal"):
        envyard.make_parallel(Motley, filters=["dtype"], workers=0)


def test_first_ready_batches_are_filtered(make_vec):
    envs = make_vec("mock/StepCount-v0", 4, batch_size=4, filters=[{"name": "frame_stack", "stack_size": 3}])
    envs.reset()
    for _ in range(2):
        envs.send([0] * 4)
        observations = envs.recv()[0]
    assert observations.tolist() == [[0, 1, 2]] * 4


@pytest.mark.parametrize("fault", ["raise", "exit"])
def test_a_failure_below_normalisation_names_its_env_and_a_reset_recovers(fault, make_vec):
    envs = make_vec(
        Faulty, 4, workers=2, filters=["normalize_reward"], env_kwargs=one_faulty(3, 4, call="step", misdeed=fault)
    )
    for _ in range(2):
        envs.reset()
        with pytest.raises(envyard.EnvError) as caught:
            play(envs, 10)
        assert caught.value.env_index == 3


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("CartPole-v1", {"filters": ["flaten"]}, "`flaten`; did you mean `flatten`"),
        (
            "CartPole-v1",
            {"filters": [{"name": "frame_stack", "stak_size": 2}]},
            "frame_stack.*`stak_size`.*`stack_size`",
        ),
        ("CartPole-v1", {"filters": [{"stack_size": 2}]}, "a filter is a name"),
        ("CartPole-v1", {"filters": [{"name": "frame_stack", "stack_size": 2**40}]}, "over the limit"),
        ("CartPole-v1", {"filters": [{"name": "frame_stack", "stack_size": -1}]}, "at least one"),
        ("CartPole-v1", {"filters": ["grayscale"]}, "grayscale.*uint8 pictures"),
        ("CartPole-v1", {"filters": ["clip_action"]}, r"needs a Box.*Discrete\(2\)"),
        ("CartPole-v1", {"filters": [{"name": "filter_observation", "drop_keys": [0]}]}, "needs a Dict or a Tuple"),
        ("CartPole-v1", {"filters": ["rescale_observation"]}, "infinite bounds"),
        ("CartPole-v1", {"filters": [{"name": "dtype", "dtype": "float"}]}, "no dtype"),
        ("Taxi-v4", {"filters": [{"name": "dtype", "dtype": "uint8"}]}, "499 is not a uint8"),
        ("CartPole-v1", {"filters": [{"name": "clip_reward", "min_reward": 1, "max_reward": 0}]}, "at most"),
        ("CartPole-v1", {"filters": ["normalize_reward"], "batch_size": 1}, "batch_size"),
    ],
)
def test_a_wrong_filter_is_refused_with_the_cause(env, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        envyard.make_vec(env, 2, **options)


def test_an_infinite_observation_does_not_spoil_the_statistics(make_vec):
    envs = make_vec(Scripted, 2, workers=0, filters=["normalize_observation"], observation=np.float32([0, np.inf, 0]))
    envs.reset()
    before = envs.filter_statistics()
    with pytest.raises(ValueError, match=r"normalize_observation.*infinite"):
        envs.step([0, 0])
    assert_same(envs.filter_statistics(), before)


def test_a_stack_past_the_limit_is_refused_before_memory_is_taken():
    with pytest.raises(ValueError, match="over the limit"):
        envyard.make_vec("ALE/Pong-v5", 1, filters=[{"name": "frame_stack", "stack_size": 2000}])
