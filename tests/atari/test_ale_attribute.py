"""`unwrapped.ale` and what else scripts use of ale-py's env, against that env."""

import pickle

import ale_py
import envyard
import gymnasium as gym
import numpy as np
import pytest

gym.register_envs(ale_py)


def compare(story, name="ALE/Breakout-v5", backend="native", workers=None, **arguments):
    with envyard.make(name, backend=backend, workers=workers, **arguments) as ours:
        np.testing.assert_equal(story(ours), story(gym.make(name, **arguments)))


@pytest.mark.parametrize("place", [{}, {"backend": "python"}, {"backend": "python", "workers": 1}])
@pytest.mark.parametrize("is_gray", [False, True])
def test_atari_preprocessing(place, is_gray):
    def story(env):
        env = gym.wrappers.AtariPreprocessing(env, grayscale_obs=is_gray, terminal_on_life_loss=True)
        return [env.reset(seed=0)[0], *(env.step(1)[:4] for _ in range(40)), env.reset()[0]]

    compare(story, frameskip=1, **place)


def test_the_calls_of_ale():
    def story(env):
        env.reset(seed=1)
        env, ale, ram = env.unwrapped, env.unwrapped.ale, np.zeros(128, np.uint8)
        told = [[ale.act(action) for action in ale.getMinimalActionSet() * 9], ale.getRAM(ram), ram]
        ale.setRAM(57, 2)
        told += [env.step(1), env.get_keys_to_action(), list(env._action_set), env._frameskip]
        names = "lives game_over game_truncated getFrameNumber getEpisodeFrameNumber getScreen getScreenRGB getRAM"
        names += " getScreenGrayscale getScreenDims getRAMSize getLegalActionSet getAvailableModes reset_game getRAM"
        told += [getattr(ale, name)() for name in [*names.split(), "getAvailableDifficulties"]]
        return [*told, ale.getFloat("repeat_action_probability"), ale.getInt("max_num_frames_per_episode")]

    compare(story, obs_type="ram")


@pytest.mark.parametrize("include_rng", [False, True])
def test_cloning_and_restoring(include_rng):
    def story(env):
        def play(actions):
            return [env.step(action) for action in actions]

        env.reset(seed=2)
        play([1, 2] * 10)
        state = pickle.loads(pickle.dumps(env.unwrapped.clone_state(include_rng)))
        told = play([3] * 20)
        env.unwrapped.ale.restoreState(state)
        return [told, play([2, 3] * 10), env.reset()]

    compare(story, repeat_action_probability=0.8)


def test_np_random_is_the_one_that_skips_frames():
    compare(lambda env: [env.reset(seed=0), env.np_random.random(), *(env.step(0)[4] for _ in range(9))], "Pong-v4")


def test_what_a_native_game_cannot_do_raises():
    pong, breakout = envyard.make("ALE/Pong-v5"), envyard.make("ALE/Breakout-v5")
    assert breakout.ale.lives() == gym.make("ALE/Breakout-v5").unwrapped.ale.lives()
    with pytest.raises(ValueError, match="of pong"):
        breakout.restore_state(pong.clone_state())
    with pytest.raises(ValueError, match="below 128"):
        pong.ale.setRAM(128, 0)
    with pytest.raises(AttributeError, match='backend="python"'):
        pong.ale.setFloat("repeat_action_probability", 0.0)
    for name in ("_frameskip", "_game_difficulty", "ale", "render_mode"):
        with pytest.raises((AttributeError, ValueError), match='backend="python"'):
            setattr(pong, name, 1)
