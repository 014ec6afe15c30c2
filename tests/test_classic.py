"""The native classic envs equal Gymnasium's in every byte."""

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map, is_valid
from gymnasium.utils.env_checker import check_env
from support import MODES, assert_same, assert_same_run, reference, resident_mib, run_script

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

IDS = [
    *("CartPole-v0", "CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"),
    *("FrozenLake-v1", "FrozenLake8x8-v1", "Blackjack-v1", "Taxi-v4", "CliffWalking-v1", "CliffWalkingSlippery-v1"),
]
VARIANTS = [
    ("CartPole-v1", {"sutton_barto_reward": True}, {"low": -0.15, "high": 0.2}),
    ("CartPole-v1", {"max_episode_steps": 7}, {"low": "0.01", "unknown": 1}),
    ("Pendulum-v1", {"g": 3.71}, {"x_init": 9.0, "y_init": 7.5}),
    ("Pendulum-v1", {"g": 25, "max_episode_steps": -1}, {}),
    ("Acrobot-v1", {"max_episode_steps": 9}, {"low": -7.0, "high": 7.0}),
    ("MountainCar-v0", {"goal_velocity": 0.01, "max_episode_steps": 60}, {"low": -1.3, "high": 0.7}),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.002, "max_episode_steps": 30}, {"low": -1.3, "high": 0.7}),
    ("FrozenLake-v1", {"is_slippery": False, "map_name": "8x8"}, None),
    ("FrozenLake-v1", {"success_rate": 0.7, "reward_schedule": (10, -2.5, -0.1)}, None),
    ("FrozenLake-v1", {"desc": ["SFFHS", "FFSFF", "HFFFG"]}, None),
    ("FrozenLake8x8-v1", {"desc": [list(row) for row in generate_random_map(11, seed=3)]}, None),
    ("Blackjack-v1", {"natural": True, "sab": False}, None),
    ("Blackjack-v1", {"sab": False}, None),
    ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True}, None),
    ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.3, "fickle_passenger": True, "fickle_probability": 1}, None),
    ("CliffWalking-v1", {"is_slippery": True, "max_episode_steps": 50}, None),
    ("CliffWalkingSlippery-v1", {"is_slippery": False}, None),
]


def native_pools(make_vec, env, num_envs, mode, **kwargs):
    return [make_vec(env, num_envs, backend="native", workers=n, autoreset_mode=mode, **kwargs) for n in (1, 2, 3)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("env", "kwargs", "options"), [(env, {}, None) for env in IDS] + VARIANTS)
def test_equals_gymnasium(make_vec, env, kwargs, options, mode):
    pools = native_pools(make_vec, env, 5, mode, **kwargs)
    assert_same_run(pools, reference(env, 5, mode, **kwargs), 2100 if not kwargs else 1000, seed=11, options=options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env", IDS)
def test_equals_gymnasium_in_batches_large_enough_for_threads(make_vec, env, mode):
    num_envs = {"Cart": 1301, "Acro": 131, "Taxi": 181}.get(env[:4], 401)
    pools = native_pools(make_vec, env, num_envs, mode, max_episode_steps=12)
    theirs = reference(env, num_envs, mode, max_episode_steps=12)
    assert assert_same_run(pools, theirs, 30, seed=2**40) >= 2 * num_envs


@pytest.mark.parametrize("num_envs", [1, 37])
def test_a_balanced_cart_pole_stays_equal_for_all_500_steps(make_vec, num_envs):
    def balance(observations):
        return (observations @ [0.1, 0.5, 10, 2] > 0).astype(np.int64)

    pool = make_vec("CartPole-v1", num_envs)
    assert assert_same_run([pool], reference("CartPole-v1", num_envs), 499, policy=balance) == 0
    assert assert_same_run([pool], reference("CartPole-v1", num_envs), 500, policy=balance) == num_envs


def taxi_driver():
    """A policy that delivers passengers, from value iteration on the reference's table."""
    table, values = gym.make("Taxi-v4").unwrapped.P, np.zeros(500)
    following, rewards, ends = (
        np.array([[table[s][a][0][k] for a in range(6)] for s in range(500)]) for k in (1, 2, 3)
    )
    for _ in range(30):
        quality = rewards + 0.95 * values[following] * ~ends
        values = quality.max(axis=1)
    return lambda observations: quality.argmax(axis=1)[observations]


@pytest.mark.parametrize(
    ("env", "kwargs", "policy"),
    [
        ("MountainCar-v0", {}, lambda: lambda obs: np.where(obs[:, 1] >= 0, 2, 0)),
        ("MountainCarContinuous-v0", {}, lambda: lambda obs: np.float32(1.5) * np.sign(obs[:, 1:] + 1e-9)),
        ("MountainCarContinuous-v0", {}, lambda: lambda obs: 90 * obs[:, 1:]),
        ("Acrobot-v1", {}, lambda: lambda obs: np.where(obs[:, 5] > 0, 2, 0)),
        ("Pendulum-v1", {}, lambda: lambda obs: 3 * obs[:, 2:]),
        ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True}, taxi_driver),
        ("CliffWalking-v1", {}, lambda: lambda obs: np.select([obs == 36, obs == 35], [0, 2], 1)),
    ],
)
def test_equals_gymnasium_where_random_play_never_goes(make_vec, env, kwargs, policy):
    assert assert_same_run([make_vec(env, 9, **kwargs)], reference(env, 9, **kwargs), 700, policy=policy()) >= 18


def test_acrobot_starts_with_numpys_own_float32_sines(make_vec):
    pool, lone = make_vec("Acrobot-v1", 5000), gym.make("Acrobot-v1")
    for bound in (0.1, 4.0, 2e5):
        options = {"low": -bound, "high": bound}
        expected = np.array([lone.reset(seed=seed, options=options)[0] for seed in range(5000)])
        assert_same(pool.reset(seed=0, options=options)[0], expected)


def test_results_are_the_same_without_simd(tmp_path):
    source = """
        import envyard, support
        for env in ("CartPole-v1", "Acrobot-v1"):
            support.assert_same_run([envyard.make_vec(env, 40)], support.reference(env, 40), 100)
    """
    run_script(tmp_path, source, {"ENVYARD_SIMD": "off"})


@pytest.mark.parametrize("env", IDS)
def test_one_env_equals_gymnasium_and_passes_its_checker(env):
    ours, theirs = envyard.make(env), gym.make(env)
    assert (ours.backend, ours.observation_space, ours.action_space) == ("native", *spaces_of(theirs))
    for name in ("id", "max_episode_steps", "reward_threshold"):
        assert getattr(ours.spec, name) == getattr(theirs.spec, name)
    assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
    theirs.action_space.seed(1)
    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    for _ in range(600):
        action = theirs.action_space.sample()
        observation, reward, *rest = theirs.step(action)
        assert_same(ours.step(action), (observation, float(reward), *rest))
        if rest[0] or rest[1]:
            assert_same(ours.reset(), theirs.reset())
    check_env(envyard.make(env))


def spaces_of(env):
    return env.observation_space, env.action_space


def test_each_env_can_have_its_own_arguments(make_vec):
    gravities = [1.0, 9.0, 20.0]
    theirs = gym.vector.SyncVectorEnv([lambda g=g: gym.make("Pendulum-v1", g=g) for g in gravities])
    ours = make_vec("Pendulum-v1", 3, env_kwargs=[{"g": g} for g in gravities])
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    assert_same(ours.step(np.ones((3, 1), np.float32)), theirs.step(np.ones((3, 1), np.float32)))


def test_a_random_lake_differs_between_envs_and_has_a_way_to_the_goal(make_vec):
    rewards = {"reward_schedule": (1, -1, 0), "max_episode_steps": -1}
    envs = make_vec("FrozenLake-v1", 4, map_name=None, is_slippery=False, **rewards)
    lakes = np.full((4, 64), "H")
    observations, _ = envs.reset(seed=0)
    # Walks that avoid the holes already found reach every tile that can be reached.
    rng, holes = np.random.default_rng(0), np.zeros((4, 64, 4), bool)
    for _ in range(20_000):
        actions = (rng.random((4, 4)) - holes[range(4), observations]).argmax(axis=1)
        following, rewards, *_ = envs.step(actions)
        holes[range(4), observations, actions] |= rewards < 0
        lakes[range(4), following] = np.array(["F", "G", "H"])[rewards.astype(int)]
        observations = following
    assert all(is_valid(lake.reshape(8, 8), 8) for lake in lakes)
    assert len({"".join(lake) for lake in lakes}) > 1


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("CartPole-v1", {"low": 1, "high": 0}),
        ("CartPole-v1", {"low": "left"}),
        ("Acrobot-v1", {"high": np.inf}),
        ("MountainCar-v0", {"low": None}),
        ("Pendulum-v1", {"x_init": -1}),
    ],
)
def test_bad_reset_options_move_no_env(make_vec, env, options):
    ours, undisturbed = make_vec(env, 3), make_vec(env, 3)
    for envs in (ours, undisturbed):
        envs.reset(seed=0)
    with pytest.raises(ValueError, match="reset option"):
        ours.reset(seed=5, options=options)
    assert_same(ours.reset(), undisturbed.reset())


def test_auto_goes_to_python_for_what_is_not_native(make_vec):
    pictured = make_vec("CartPole-v1", 1, render_mode="rgb_array")
    theirs = gym.make("CartPole-v1", render_mode="rgb_array")
    pictured.reset(seed=0), theirs.reset(seed=0)
    assert (pictured.backend, pictured.render_mode) == ("python", "rgb_array")
    assert_same(pictured.render(), (theirs.render(),))
    assert make_vec("Pendulum-v1", 1, g=np.float32(9.8)).backend == "python"
    with pytest.raises(ValueError, match="render_mode"):
        make_vec("CartPole-v1", 1, render_mode="rgb_array_list", backend="native")


@pytest.mark.parametrize(
    ("desc", "limit"),
    [(["S" * 5000] * 5000, "16777216 cells"), (["S" * 10**6] * 10**6, "1 GiB"), ([["S"] * 10**6] * 10**6, "1 GiB")],
    ids=["large", "vast texts", "vast lists"],
)
def test_an_absurd_lake_is_refused(make_vec, desc, limit):
    with pytest.raises(ValueError, match=f"desc.*{limit}"):
        make_vec("FrozenLake-v1", 1, desc=desc)


def test_many_envs_share_a_large_lake(make_vec):
    before = resident_mib()
    envs = make_vec("FrozenLake-v1", 1000, desc=["F" * 1000] * 999 + ["F" * 999 + "S"])
    assert envs.reset(seed=0)[0].tolist() == [999_999] * 1000 and resident_mib() - before < 100


@pytest.mark.parametrize("workers", [1, 2])
def test_each_env_takes_its_own_value_up_to_the_first_that_is_refused(make_vec, workers):
    envs, gravities = make_vec("CartPole-v1", 9000, workers=workers), np.linspace(1, 9, 9000).tolist()
    envs.set_attr("gravity", gravities)
    assert list(envs.get_attr("gravity")) == gravities
    with pytest.raises(TypeError, match="env 4200"):
        envs.set_attr("gravity", [0.5] * 4200 + ["heavy"] + [0.5] * 4799)
    assert list(envs.get_attr("gravity")) == [0.5] * 4200 + gravities[4200:]


def test_a_references_attribute_cannot_be_set_to_no_effect():
    env = envyard.make("CartPole-v1")
    with pytest.raises(AttributeError, match='backend="python"'):
        env.unwrapped.kinematics_integrator = "semi-implicit"
    env.users_own_tag = 1
    assert env.users_own_tag == 1
