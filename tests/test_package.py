"""The package's surface, on the oldest and the newest NumPy and Gymnasium."""

import inspect
import threading
import time
from pathlib import Path

import envyard
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import IS_0_29, assert_same, assert_same_run, reference, run_script
from toy_envs import Counter, Faulty


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_classes_are_gymnasiums(make_vec, backend):
    envs, env = make_vec("CartPole-v1", 3, backend=backend), envyard.make("CartPole-v1", backend=backend)
    assert isinstance(envs, gym.vector.VectorEnv) and isinstance(env, gym.Env)
    assert (envs.backend, env.backend, envs.spec.id, envs.render_mode) == (backend, backend, "CartPole-v1", None)
    assert_same_run([envs], reference("CartPole-v1", 3), 100)
    check_env(env, skip_render_check=True)
    env.close()


def test_importing_brings_in_no_trainer(tmp_path):
    out, _ = run_script(tmp_path, "import envyard, sys; print(*{name.partition('.')[0] for name in sys.modules})")
    assert "envyard" in out.split()
    assert not {"torch", "ray", "stable_baselines3", "pettingzoo"} & set(out.split())


def test_the_stubs_name_what_the_native_module_has():
    stubs = (Path(envyard.__file__).parent / "_native.pyi").read_text()
    names = [
        name for owner in (envyard._native, envyard._native.Pool) for name, _ in inspect.getmembers(owner, callable)
    ]
    assert [
        name for name in names if name[0] != "_" and f"def {name}(" not in stubs and f"class {name}" not in stubs
    ] == []


@pytest.mark.parametrize("env", ["CartPole-v1", "Blackjack-v1"])
def test_step_into_writes_what_step_returns(make_vec, env):
    fresh, reusing = make_vec(env, 5), make_vec(env, 5)
    fresh.reset(seed=0), reusing.reset(seed=0)
    *buffers, _ = reusing.step([1] * 5)
    fresh.step([1] * 5)
    for _ in range(30):
        infos = reusing.step_into([1] * 5, *buffers)
        assert_same((*buffers, infos), fresh.step([1] * 5))


def test_step_into_refuses_arrays_that_it_cannot_write(make_vec):
    envs, twin = make_vec("CartPole-v1", 2), make_vec("CartPole-v1", 2)
    envs.reset(seed=0), twin.reset(seed=0)
    observations, rewards, flags = np.zeros((2, 4), np.float32), np.zeros(2), np.zeros((2, 2), bool)
    frozen = np.zeros(2)
    frozen.flags.writeable = False
    for arrays in [
        (observations.astype(float), rewards, *flags),
        (observations[:1], rewards, *flags),
        (observations, frozen, *flags),
        (observations, rewards, *flags.T),
        (observations, rewards, flags[0], flags[0]),
    ]:
        with pytest.raises(ValueError, match="to write to"):
            envs.step_into([0, 0], *arrays)
    assert_same(envs.step([0, 0]), twin.step([0, 0]))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"num_envs": 0}, ValueError, "num_envs"),
        ({"num_envs": -1}, ValueError, "num_envs"),
        ({"num_envs": 10**12}, ValueError, "num_envs"),
        ({"num_envs": 10**7, "backend": "python"}, ValueError, "at most 131072"),
        ({"num_envs": 2.5}, TypeError, "num_envs"),
        ({"backend": "rust"}, ValueError, "backend"),
        ({"autoreset_mode": "never"}, ValueError, "autoreset_mode"),
        ({"max_episode_steps": 0}, ValueError, "max_episode_steps"),
        ({"timeout": -1}, ValueError, "timeout"),
        ({"workers": 10**6}, ValueError, "workers"),
        ({"env_kwargs": [{}]}, ValueError, "env_kwargs"),
        ({"sutton_barto_rewards": True}, TypeError, "sutton_barto_rewards.*did you mean"),
        ({"sutton_barto_reward": "yes"}, TypeError, "sutton_barto_reward"),
        ({"gravity": 1, "backend": "python"}, TypeError, "gravity"),
        ({"python": "/no/such/python", "backend": "python"}, ValueError, "/no/such/python"),
    ],
)
def test_a_bad_option_is_named(options, error, words):
    with pytest.raises(error, match=words):
        envyard.make_vec("CartPole-v1", **{"num_envs": 2, **options})


def test_env_kwargs_reach_an_argument_named_like_an_option(make_vec):
    envs = make_vec(lambda timeout: Counter(timeout), 1, env_kwargs={"timeout": 7})
    assert envs.get_attr("episode_length") == (7,)


@pytest.mark.parametrize("workers", [0, 2])
def test_attributes_are_read_set_and_called(make_vec, workers):
    envs = make_vec(
        lambda: gym.wrappers.TransformReward(Counter(render_mode="ansi"), abs),
        3,
        workers=workers,
        autoreset_mode="NextStep",
    )
    envs.reset()
    envs.set_attr("episode_length", [1, 2, 3])
    assert list(envs.step([0] * 3)[2]) == [True, False, False]
    assert envs.get_attr("episode_length") == (1, 2, 3)
    assert envs.call("add", 10, b=100) == (111,) * 3
    assert (envs.render_mode, envs.render()) == ("ansi", ("1",) * 3)
    with pytest.raises(ValueError, match="out of step"):
        envs.call("reset")


def test_with_no_workers_the_factory_itself_is_called(make_vec):
    made, lock = [], threading.Lock()

    def factory():
        with lock:
            made.append(Counter())
        return made[-1]

    envs = make_vec(factory, 2, workers=0)
    envs.reset(seed=2**70), envs.step([0, 1])
    assert [env.actions for env in made] == [[0], [1]]
    assert envs.np_random_seed == (2**70, 2**70 + 1)
    assert IS_0_29 or envs.get_attr("np_random_seed") == envs.np_random_seed


def test_one_env_forwards_attributes_to_its_worker():
    with envyard.make(Counter) as env:
        env.reset()
        env.unwrapped.episode_length = 1
        assert env.step(0) == (1, 1.0, True, False, {})
        assert (env.episode_length, env.add(2), env.get_wrapper_attr("steps")) == (1, 3, 1)
        assert not hasattr(env, "missing")


def test_the_mocks_give_their_known_answers(make_vec):
    def run(name):
        envs = make_vec(f"mock/{name}-v0", 2, episode_length=3, autoreset_mode="NextStep")
        first = envs.reset(seed=7)
        steps = [envs.step([0, 1]) for _ in range(3)]
        return first, *([step[part][1] for step in steps] for part in range(4)), [step[4] for step in steps]

    assert run("Constant")[1:4] == ([0, 0, 0], [1, 1, 1], [False, False, True])
    first, *rest = run("StepCount")
    assert (list(first[1]["seed"]), *rest[:2]) == ([7, 8], [1, 2, 3], [100] * 3)
    _, _, rewards, _, _, infos = run("Timestep")
    assert rewards == [info["timestep"][1] for info in infos] == [1, 2, 3]
    env = envyard.make("mock/StepCount-v0", render_mode="rgb_array")
    env.reset(seed=3)
    assert (env.render().shape, env.render().dtype, env.seed) == ((300, 400, 3), np.uint8, 3)


def test_the_handwritten_batch_plays_one_cart_pole_as_every_env(make_vec):
    envs = make_vec("mock/SharedCartPole-v0", 300, episode_length=4, autoreset_mode="NextStep")
    lone = gym.make("CartPole-v1", max_episode_steps=4)
    assert_same(envs.reset(seed=5)[0], np.tile(lone.reset(seed=5)[0], (300, 1)))
    for action in (0, 1, 1, 0):
        got, expected = envs.step([action] + [0] * 299), lone.step(action)
        assert_same(got[:4], tuple(np.array([part] * 300) for part in expected[:4]))


def test_other_threads_run_while_a_step_waits(make_vec):
    envs = make_vec(Faulty, 1, call="step", misdeed="hang", timeout=1)
    envs.reset(), envs.step([0])
    ticks, stop = [], threading.Event()

    def tick():
        while not stop.wait(0.01):
            ticks.append(time.monotonic())

    thread, started = threading.Thread(target=tick), time.monotonic()
    thread.start()
    with pytest.raises(envyard.EnvTimeoutError):
        envs.step([0])
    stop.set(), thread.join()
    assert any(started + 0.2 < moment < started + 0.9 for moment in ticks)
