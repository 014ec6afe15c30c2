"""What the native envs render, and who renders when the choice is ours."""

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import assert_same

CONTROL = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"]
GRIDS = ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"]
ORANGE, YELLOW = (238, 136, 48), (247, 198, 58)
MOCKS = ["mock/Constant-v0", "mock/StepCount-v0", "mock/Timestep-v0", "mock/SharedCartPole-v0"]


def native(env, mode="rgb_array", **options):
    return envyard.make(env, render_mode=mode, backend="native", **options)


def play(env, steps, seed=0):
    """Yields the observation after every reset and step."""
    env.action_space.seed(seed)
    yield env.reset(seed=seed)[0]
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        yield observation
        if terminated or truncated:
            yield env.reset()[0]


def frames(env, steps):
    return [env.render() for _ in play(env, steps)]


@pytest.mark.parametrize("env", [*CONTROL, *GRIDS, "Blackjack-v1", *MOCKS])
def test_a_frame_is_the_callers_and_follows_from_the_state_alone(env):
    drawn, unseen = native(env), native(env, None)
    assert "rgb_array" in drawn.metadata["render_modes"] and drawn.metadata["render_fps"] > 0
    seen = []
    for ours, theirs in zip(play(drawn, 12), play(unseen, 12), strict=True):
        assert_same(ours, theirs)
        seen.append(drawn.render())
    assert unseen.render() is None
    assert {(frame.dtype.name, frame.shape) for frame in seen} == {("uint8", (*seen[0].shape[:2], 3))}
    assert len({frame.tobytes() for frame in seen}) > 2
    last = seen[-1].copy()
    seen[-1][:] = 0
    restored = native(env)
    restored.restore(unseen.snapshot())
    assert_same([drawn.render(), restored.render()], [last, last])


def track(film):
    """Where each frame differs from the usual background, as a row and a column."""
    film = np.stack([frame[::3, ::3] for frame in film]).astype(int)
    changed = np.abs(film - np.median(film, axis=0)).sum(-1) > 60
    return np.array([np.argwhere(frame).mean(0) if frame.any() else [np.nan] * 2 for frame in changed])


def scattered(env):
    """Frames of states that lie far apart, so that the median frame is the background."""
    wide = {"Cart": {"low": -1.5, "high": 1.5}, "Acro": {"low": -3, "high": 3}, "Moun": {"low": -1.1, "high": 0.4}}
    for seed in range(24):
        env.reset(seed=seed, options=wide.get(env.spec.id[:4]))
        yield env.render()


@pytest.mark.parametrize("env", CONTROL)
@pytest.mark.filterwarnings("ignore:.*not within the observation space")
def test_things_move_as_in_the_references_pictures(env):
    ours, theirs = (track(scattered(it)) for it in (native(env), gym.make(env, render_mode="rgb_array")))
    both = ~np.isnan(ours + theirs).any(1)
    assert both.sum() >= 20
    for axis in [1] if env == "CartPole-v1" else [0, 1]:
        assert np.corrcoef(ours[both, axis], theirs[both, axis])[0, 1] > 0.8


@pytest.mark.parametrize(
    ("env", "shape", "color"),
    [("FrozenLake8x8-v1", (8, 8, 1), ORANGE), ("CliffWalking-v1", (4, 12, 1), ORANGE), ("Taxi-v4", (5, 5, 20), YELLOW)],
)
def test_the_player_is_in_the_observed_cell(env, shape, color):
    drawn, side = native(env), min(576 // shape[1], 360 // shape[0])
    corner = (np.array([400, 600]) - side * np.array(shape[:2])) / 2
    for observation in play(drawn, 150):
        center = np.argwhere((drawn.render() == color).all(-1)).mean(0)
        assert tuple((center - corner) // side) == np.unravel_index(observation, shape)[:2]


@pytest.mark.parametrize(
    ("env", "options"),
    [
        *((env, {}) for env in [*GRIDS, "CliffWalkingSlippery-v1"]),
        ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True}),
        ("FrozenLake-v1", {"desc": ["FSFFH", "HFFSG"]}),
    ],
)
def test_text_is_the_references(env, options):
    ours, theirs = (library.make(env, render_mode="ansi", **options) for library in (envyard, gym))
    assert ours.backend == "native"
    assert frames(ours, 3000) == frames(theirs, 3000)


def test_the_cards_of_blackjack_are_the_references_and_the_second_of_the_dealers_is_hidden():
    ours, theirs = envyard.make("Blackjack-v1", render_mode="ansi"), gym.make("Blackjack-v1")
    points = {"A": 1, "J": 10, "Q": 10, "K": 10, "?": None} | {str(number): number for number in range(2, 11)}
    hidden = []
    for _ in zip(play(ours, 300), play(theirs, 300), strict=True):
        dealer, player = ([points[it] for it in line.split("(")[0].split()[1:]] for line in ours.render().splitlines())
        assert player == theirs.unwrapped.player
        assert dealer in (theirs.unwrapped.dealer, [theirs.unwrapped.dealer[0], None])
        hidden.append(None in dealer)
    assert hidden[0] and not all(hidden)


@pytest.mark.parametrize("desc", [["S"], ["F" * 99_999 + "S"], ["F" * 700] * 699 + ["F" * 699 + "S"]], ids=len)
def test_a_lake_of_any_size_shows_its_walker(desc):
    env = native("FrozenLake-v1", desc=desc)
    env.reset(seed=0)
    frame = env.render().astype(int)
    assert frame.shape == (400, 600, 3) and (frame[..., 0] - frame[..., 2] > 120).any()


@pytest.mark.parametrize("env", ["CartPole-v1", "Acrobot-v1", "MountainCar-v0"])
def test_a_wild_state_is_still_drawn(env):
    wild = native(env)
    for bound in (1e4, 1e30, -1e300):
        wild.reset(seed=0, options={"low": bound, "high": bound})
        assert wild.render().shape == (400, 600, 3)


@pytest.mark.parametrize(
    ("env", "mode", "backend"),
    [
        ("CartPole-v1", "rgb_array", "python"),
        ("Taxi-v4", "rgb_array", "python"),
        ("Taxi-v4", "ansi", "native"),
        ("ALE/Pong-v5", "rgb_array", "native"),
        ("LunarLander-v3", "rgb_array", "python"),
    ],
)
def test_auto_gives_the_references_pictures(make_vec, env, mode, backend):
    ours, theirs = make_vec(env, 2, render_mode=mode), gym.make_vec(f"ale_py:{env}", 2, "sync", render_mode=mode)
    ours.reset(seed=0), theirs.reset(seed=0)
    assert ours.backend == backend
    assert_same(ours.render(), theirs.render())


def test_each_env_of_a_pool_shows_itself_in_its_own_mode(make_vec):
    each = [{"render_mode": ["ansi", "rgb_array", None][env % 3]} for env in range(3000)]
    envs = make_vec("Taxi-v4", 3000, backend="native", env_kwargs=each, workers=2)
    envs.reset(seed=0)
    for env in (0, 1, 2, 2997, 2998, 2999):
        alone = native("Taxi-v4", each[env]["render_mode"])
        alone.reset(seed=env)
        assert_same(envs._pool.render(env), alone.render())


@pytest.mark.parametrize("env", ["CartPole-v1", "FrozenLake-v1", "mock/StepCount-v0"])
@pytest.mark.filterwarnings("ignore:.*infinity")
def test_gymnasiums_checker_accepts_every_mode_that_is_listed(env, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    check_env(native(env))


@pytest.mark.parametrize("env", ["CartPole-v1", "mock/Constant-v0"])
def test_an_unknown_mode_is_named(env):
    with pytest.raises(ValueError, match=r"sketch.*rgb_array"):
        native(env, "sketch")
