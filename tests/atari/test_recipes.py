"""Each recipe against the library that it follows, over our console and over ale-py in workers."""

import envyard
import gymnasium as gym
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from atari.support import actions_for, assert_same_step, play_beside
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

# With and without lives and FIRE; PAL, short frames, flicker and screens of other heights.
DOZEN = "Breakout Pong MsPacman Qbert Seaquest SpaceInvaders Asteroids Assault AirRaid JourneyEscape Carnival Phoenix"
GAMES = [
    pytest.param("Breakout", 300, "native"),
    pytest.param("AirRaid", 150, "native"),
    pytest.param("Breakout", 300, "python"),
    *(pytest.param(game, 2000, "native", marks=pytest.mark.full) for game in DOZEN.split()),
    *(pytest.param(game, 2000, "python", marks=pytest.mark.full) for game in ("Qbert", "Klax")),
]


def gymnasium_reference(env_id, num_envs, stack_size=4, arguments=None, **settings):
    def make():
        env = gym.make(env_id, frameskip=1, **(arguments or {}))
        return FrameStackObservation(AtariPreprocessing(env, **settings), stack_size)

    return gym.vector.SyncVectorEnv([make] * num_envs)


def ale_reference(env_id, num_envs, **settings):
    registered = gym.spec(env_id).kwargs
    stickiness = registered["repeat_action_probability"]
    return AtariVectorEnv(registered["game"], num_envs, repeat_action_probability=stickiness, **settings)


@pytest.mark.parametrize(("recipe", "reference"), [("gymnasium", gymnasium_reference), ("ale", ale_reference)])
@pytest.mark.parametrize(("game", "steps", "backend"), GAMES)
def test_equals_its_reference(recipe, reference, game, steps, backend):
    ours = envyard.make_vec(f"ALE/{game}-v5", 2, preprocess=recipe, backend=backend)
    terminated, _ = play_beside(ours, reference(f"ALE/{game}-v5", 2), steps, seed=7)
    assert terminated > 0 or game in ("AirRaid", "Klax")


@pytest.mark.parametrize(
    "settings",
    [
        {"terminal_on_life_loss": True},
        {"frame_skip": 1, "noop_max": 0},
        {"frame_skip": 2, "stack_size": 1},
        {"frame_skip": 3, "screen_size": (64, 110)},
        {"screen_size": (80, 105)},
        {"screen_size": (40, 70)},
        {"screen_size": (160, 210)},
        {"screen_size": 13},
    ],
    ids=str,
)
def test_gymnasium_settings(settings):
    # The limit falls on every frame of a step in turn, and sometimes within the no-ops.
    for limit in (401, 22):
        arguments = {"max_num_frames_per_episode": limit}
        ours = envyard.make_vec("Breakout-v4", 1, preprocess="gymnasium", **arguments, **settings)
        play_beside(ours, gymnasium_reference("Breakout-v4", 1, arguments=arguments, **settings), 120)


@pytest.mark.parametrize(
    ("game", "ours", "theirs"),
    [
        ("Breakout", {"terminal_on_life_loss": True}, {"episodic_life": True}),
        ("Seaquest", {"clip_reward": False, "stack_size": 2}, {"reward_clipping": False, "stack_num": 2}),
        ("Asteroids", {"frame_skip": 1}, {"frameskip": 1}),
        ("Asteroids", {"frame_skip": 2, "screen_size": (60, 90)}, {"frameskip": 2, "img_width": 60, "img_height": 90}),
        ("Assault", {"noop_max": 0}, {"noop_max": 0}),
        # The game ends during the no-ops.
        ("MsPacman", {"noop_max": 4000}, {"noop_max": 4000}),
    ],
    ids=str,
)
def test_ale_settings(game, ours, theirs):
    limit = {"max_num_frames_per_episode": 244}
    envs = envyard.make_vec(f"{game}-v4", 2, preprocess="ale", **ours, **limit)
    play_beside(envs, ale_reference(f"{game}-v4", 2, **theirs, **limit), 260)


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize("limit", [41, 42, 43, 44])
def test_ale_counts_its_limit_from_after_the_no_ops(limit, backend):
    ours = envyard.make_vec("Assault-v4", 1, preprocess="ale", max_num_frames_per_episode=limit, backend=backend)
    assert play_beside(ours, ale_reference("Assault-v4", 1, max_num_frames_per_episode=limit), 40)[1] == 3


def test_ale_does_not_truncate_a_game_that_ends_on_the_limit():
    limit = {"max_num_frames_per_episode": 469}
    ours, theirs = (
        envyard.make_vec("Breakout-v4", 1, preprocess="ale", **limit),
        ale_reference("Breakout-v4", 1, **limit),
    )
    assert_same_step(ours.reset(seed=0), theirs.reset(seed=0), "the reset")
    for step in range(118):
        expected = theirs.step(np.array([1]))
        assert_same_step(ours.step(np.array([1])), expected, f"step {step}")
    assert expected[2][0]


def play_beside_baselines(env_id, recipe, steps, backend="native", arguments=None, **settings):
    """Returns how many episodes ended."""
    pytest.importorskip("stable_baselines3", reason="scripts/test runs these in .venvs/trainers")
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    arguments, trains = arguments or {}, recipe == "train"
    wrapper = {"terminal_on_life_loss": trains, "clip_reward": trains, **settings}
    theirs = make_atari_env(env_id, 2, seed=11, env_kwargs={"frameskip": 1, **arguments}, wrapper_kwargs=wrapper)
    theirs = VecFrameStack(theirs, 4)
    options = {"preprocess": recipe, "backend": backend, "autoreset_mode": "SameStep", "episode_statistics": True}
    ours = envyard.make_vec(env_id, 2, **options, **arguments, **settings)
    assert np.array_equal(ours.reset(seed=11)[0], theirs.reset().transpose(0, 3, 1, 2))
    endings = 0
    for step, actions in enumerate(actions_for(ours, steps)):
        observations, rewards, terminated, truncated, info = ours.step(actions)
        stacks, their_rewards, dones, infos = theirs.step(actions)
        expected = stacks.transpose(0, 3, 1, 2), their_rewards, dones, {}
        assert_same_step((observations, rewards, terminated | truncated, {}), expected, f"step {step}", keys=())
        for env in np.flatnonzero(dones):
            endings += 1
            assert np.array_equal(info["final_obs"][env], infos[env]["terminal_observation"].transpose(2, 0, 1))
            assert (truncated[env] and not terminated[env]) == infos[env]["TimeLimit.truncated"]
            if "episode" in infos[env]:
                assert info["episode"]["r"][env] == infos[env]["episode"]["r"]
    ours.close()
    return endings


@pytest.mark.full
@pytest.mark.parametrize("recipe", ["train", "eval"])
@pytest.mark.parametrize(("game", "steps", "backend"), GAMES)
def test_equals_stable_baselines3(recipe, game, steps, backend):
    assert play_beside_baselines(f"ALE/{game}-v5", recipe, steps, backend) > 0 or game in ("AirRaid", "Klax")


@pytest.mark.full
@pytest.mark.parametrize("settings", [{}, {"frame_skip": 1}, {"frame_skip": 2, "noop_max": 0}], ids=str)
@pytest.mark.parametrize(("env_id", "limit"), [("Assault-v4", 35), ("Breakout-v4", 133), ("MsPacman-v4", 30)])
def test_stable_baselines3_when_games_end_while_starting(env_id, limit, settings):
    assert play_beside_baselines(env_id, "train", 400, arguments={"max_num_frames_per_episode": limit}, **settings)


@pytest.mark.parametrize("recipe", ["train", "eval"])
def test_workers_and_native_envs_agree(recipe):
    ours, theirs = (
        envyard.make_vec("Breakout-v0", 2, preprocess=recipe, backend=name) for name in ("native", "python")
    )
    assert play_beside(ours, theirs, 300)[0] > 0


def play_until_terminated(envs, rng):
    total = 0
    while True:
        _, rewards, terminated, _, info = envs.step(rng.integers(envs.single_action_space.n, size=1))
        total += rewards[0]
        if terminated[0]:
            return total, info


def test_a_lost_life_ends_the_episode_and_the_game_goes_on():
    envs = envyard.make_vec("SpaceInvadersNoFrameskip-v4", 1, preprocess="train", episode_statistics=True)
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    clipped, infos = zip(*[play_until_terminated(envs, rng) for _ in range(3)])
    assert [info["lives"][0] for info in infos] == [2, 1, 0]
    assert ["episode" in info for info in infos] == [False, False, True]
    # No invader is worth less than 5.
    assert infos[2]["episode"]["r"][0] >= 5 * sum(clipped) > 0

    assert play_until_terminated(envs, rng)[1]["lives"][0] == 2
    _, info = envs.reset()
    assert info["lives"][0] == 2, "a reset right after a lost life goes on with the game"
    _, info = envs.reset()
    assert info["lives"][0] == 3, "a reset in the middle of a life restarts it"
    assert info["episode_frame_number"][0] < 50
    assert play_until_terminated(envs, rng)[1]["lives"][0] == 2
    assert envs.reset(seed=1)[1]["lives"][0] == 3, "and so does a seeded one"


def test_a_game_that_ends_while_starting_is_really_reset():
    envs = envyard.make_vec("BreakoutNoFrameskip-v4", 8, preprocess="train", max_num_frames_per_episode=25)
    for seed in (0, None, None):
        assert (envs.reset(seed=seed)[1]["episode_frame_number"] < 25).all()


def test_the_limit_counts_frames_and_not_steps():
    envs = envyard.make_vec("BreakoutNoFrameskip-v4", 1, preprocess="gymnasium", frame_skip=1000, noop_max=0)
    envs.reset(seed=0)
    results = [envs.step(np.array([0])) for _ in range(108)]
    assert [result[3][0] for result in results] == [False] * 107 + [True]
    assert results[-1][4]["episode_frame_number"][0] == 108_000


def test_skip_one_pools_nothing():
    # Asteroids draws the ship and the rocks on alternate frames.
    settings = {"frame_skip": 1, "noop_max": 0, "screen_size": (160, 210)}
    ours = envyard.make_vec("AsteroidsNoFrameskip-v4", 1, preprocess="eval", **settings)
    theirs = gym.make("AsteroidsNoFrameskip-v4", obs_type="grayscale")
    ours.reset(seed=0)
    theirs.reset(seed=0)
    theirs.step(1)
    theirs.step(2)
    for _ in range(20):
        assert np.array_equal(ours.step(np.array([0]))[0][0, -1], theirs.step(0)[0])
