"""The snapshots, attributes, pictures and refusals of LunarLander and BipedalWalker."""

import copy
import pickle

import envyard
import gymnasium as gym
import numpy as np
import pytest
from box2d_runs import IDS, LANDERS, WALKERS, Policy
from gymnasium.utils.env_checker import check_env
from support import ROOT, assert_same, run_script


def play_both(ours, theirs, steps, seed=0):
    """Plays lone envs side by side under the heuristic, and yields after every step."""
    observation, _ = theirs.reset(seed=seed)
    assert_same(ours.reset(seed=seed)[0], observation)
    policy = Policy(theirs, 0.0, seed)
    for _ in range(steps):
        action = policy(observation)
        (observation, reward, *ending, _), got = theirs.step(action), ours.step(action)
        assert_same(got[:4], (observation, float(reward), *ending))
        yield observation
        if any(ending):
            observation, _ = theirs.reset()
            assert_same(ours.reset()[0], observation)
            policy.start_episode()


@pytest.mark.parametrize("env", IDS)
def test_auto_is_native_with_the_references_spec(env):
    ours, theirs = envyard.make(env), gym.make(env)
    assert ours.backend == "native"
    assert (ours.spec.max_episode_steps, ours.spec.reward_threshold, ours.metadata["render_fps"]) == (
        theirs.spec.max_episode_steps,
        theirs.spec.reward_threshold,
        theirs.metadata["render_fps"],
    )
    for name in ("low", "high"):
        assert_same(getattr(ours.observation_space, name), getattr(theirs.observation_space, name))


def test_box2d_need_not_be_installed(tmp_path):
    source = f"""
        import sys
        sys.modules["Box2D"] = sys.modules["pygame"] = None
        import envyard
        for env in {IDS}:
            envs = envyard.make_vec(env, 2)
            envs.reset(seed=0), envs.step(envs.action_space.sample())
            print(envs.backend)
    """
    assert run_script(tmp_path, source)[0].split() == ["native"] * 4


@pytest.mark.parametrize(
    ("env", "arguments", "flag"),
    [(LANDERS[0], {"enable_wind": True}, 6), (LANDERS[1], {}, 7), (WALKERS[0], {}, 8), (WALKERS[1], {}, 13)],
)
def test_a_snapshot_in_the_middle_of_a_contact_goes_on_as_the_reference_does(env, arguments, flag):
    class Relay:
        """Hands every step to the env that sat out the last one."""

        def __init__(self):
            self.envs = [envyard.make(env, **arguments) for _ in range(2)]

        def reset(self, **options):
            return self.envs[0].reset(**options)

        def step(self, action):
            self.envs[1].restore(self.envs[0].snapshot())
            self.envs.reverse()
            return self.envs[0].step(action)

    assert sum(observation[flag] for observation in play_both(Relay(), gym.make(env, **arguments), 900)) > 20


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_of_a_pool_keeps_what_later_episodes_depend_on(make_vec, duplicate):
    original = make_vec(WALKERS[1], 18, max_episode_steps=60)
    original.reset(seed=0), original.action_space.seed(0)
    actions = [original.action_space.sample() for _ in range(150)]
    list(map(original.step, actions))
    with duplicate(original) as copied:
        assert_same(list(map(copied.step, actions)), list(map(original.step, actions)))


def test_a_pool_that_the_first_release_pickled_comes_back_in_python():
    with pickle.loads((ROOT / "tests/data/lunar_lander.0.1.0.pickle").read_bytes()) as envs:
        assert envs.backend == "python"
        assert_same(envs.reset(seed=0), gym.make_vec(LANDERS[0], 2, "sync").reset(seed=0))


def readings(env, hull):
    bodies = [getattr(env, hull), *env.legs]
    vectors = [vector for body in bodies for vector in (body.position, body.linearVelocity, body.worldCenter)]
    return (
        [(vector.x, vector.y, vector[0], *vector, vector.length) for vector in vectors],
        [(body.angle, body.angularVelocity, body.awake) for body in bodies],
        [getattr(leg, "ground_contact", None) for leg in env.legs],
        (env.game_over, env.prev_shaping),
    )


@pytest.mark.parametrize(("env", "hull"), [(LANDERS[0], "lander"), (WALKERS[1], "hull")])
def test_the_bodies_read_as_the_references(env, hull):
    ours, theirs = envyard.make(env), gym.make(env)
    seen = set()
    for _ in play_both(ours, theirs, 700):
        expected = readings(theirs.unwrapped, hull)
        assert readings(ours.unwrapped, hull) == expected
        seen.add((expected[1][0][2], expected[3][0]))
    assert ((False, False) if hull == "lander" else (True, True)) in seen, "no landing, or no fall"


@pytest.mark.parametrize("env", LANDERS)
def test_the_landers_settings_read_as_the_references(env):
    ours, theirs = envyard.make(env), gym.make(env)
    ours.reset(seed=0), theirs.reset(seed=0)
    for name in "continuous gravity enable_wind wind_power turbulence_power helipad_x1 helipad_x2 helipad_y".split():
        assert getattr(ours.unwrapped, name) == getattr(theirs.unwrapped, name), name


@pytest.mark.parametrize(
    ("env", "arguments", "writes"),
    [
        (
            LANDERS[0],
            {"enable_wind": True},
            {10: ("wind_power", 3), 20: ("enable_wind", False), 30: ("gravity", -15.0)},
        ),
        (
            LANDERS[1],
            {"enable_wind": True},
            {10: ("turbulence_power", 0.25), 60: ("enable_wind", False), 70: ("enable_wind", True)},
        ),
        (WALKERS[0], {}, {10: ("hardcore", True), 110: ("hardcore", False)}),
    ],
)
def test_writes_take_effect_when_the_references_do(env, arguments, writes):
    both = [make(env, max_episode_steps=50, **arguments) for make in (envyard.make, gym.make)]
    for step, _ in enumerate(play_both(*both, 200)):
        for each in both if step in writes else []:
            setattr(each.unwrapped, *writes[step])


def test_other_attributes_name_the_python_backend():
    env = envyard.make(LANDERS[0])
    env.reset(seed=0)
    for attempt in (
        lambda: env.unwrapped.world,
        lambda: env.unwrapped.lander.ApplyForceToCenter,
        lambda: setattr(env.unwrapped.lander, "position", (1.0, 1.0)),
        lambda: setattr(env.unwrapped, "continuous", True),
    ):
        with pytest.raises(Exception, match='backend="python"'):
            attempt()


def test_wind_that_no_reset_has_drawn_is_an_error():
    env = envyard.make(LANDERS[0])
    env.reset(seed=0)
    env.unwrapped.enable_wind = True
    with pytest.raises(envyard.EnvError, match="reset the env after setting `enable_wind`"):
        env.step(0)


@pytest.mark.parametrize("gravity", [0, -12, 3.0, np.nan])
def test_gravity_out_of_range_is_refused(gravity):
    with pytest.raises(ValueError, match="between -12 and 0"):
        envyard.make(LANDERS[0], gravity=gravity)


def test_a_float32_power_goes_to_python(make_vec):
    assert make_vec(LANDERS[0], 1, wind_power=np.float32(3), workers=0).backend == "python"


@pytest.mark.parametrize("power", [np.inf, np.nan, 1e300])
def test_wind_that_is_no_number_warns_and_fails_without_a_panic(make_vec, caplog, power):
    envs = make_vec(LANDERS[0], 20, enable_wind=True, wind_power=power)
    assert caplog.text.count("`wind_power` is") == 1
    with pytest.raises(envyard.EnvError, match="NaN"):
        envs.reset(seed=0), envs.step([0] * 20)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("env", IDS)
def test_an_action_that_is_not_finite_is_refused_before_any_env_moves(make_vec, env, bad):
    envs, untouched = make_vec(env, 3), make_vec(env, 3)
    envs.reset(seed=0), untouched.reset(seed=0)
    actions = envs.action_space.sample()
    spoiled = actions.astype(np.float32)
    spoiled[2] = bad
    with pytest.raises(ValueError, match="env 2"):
        envs.step(spoiled)
    assert_same(envs.step(actions), untouched.step(actions))


@pytest.mark.parametrize("env", [LANDERS[1], WALKERS[1]])
def test_a_frame_shows_the_hull_where_it_is_and_follows_from_the_state(env):
    ours, theirs = envyard.make(env, render_mode="rgb_array", backend="native"), gym.make(env)
    restored = envyard.make(env, render_mode="rgb_array", backend="native")
    for step, _ in enumerate(play_both(ours, theirs, 100)):
        if step % 20 == 19:
            frame = ours.render()
            x, y = (theirs.unwrapped.lander if env in LANDERS else theirs.unwrapped.hull).worldCenter
            blue = np.argwhere((frame == (48, 108, 190)).all(-1)).mean(0)
            assert frame.shape == (400, 600, 3)
            assert blue == pytest.approx([400 - 30 * y, 30 * x if env in LANDERS else 120], abs=4)
            restored.restore(ours.snapshot())
            assert_same(restored.render(), frame)


@pytest.mark.parametrize("env", [LANDERS[0], WALKERS[0]])
def test_gymnasiums_checker_passes(env):
    check_env(envyard.make(env, backend="native"), skip_render_check=True)
