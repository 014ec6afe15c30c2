"""`envyard.ray.make_vec` on a cluster of two nodes, against a local pool."""

import contextlib
import copy
import dataclasses
import time

import envyard
import gymnasium as gym
import numpy as np
import pytest
from support import assert_same, eventually, run_script

ray = pytest.importorskip("ray", reason="scripts/test runs these in the environment that has Ray")


@pytest.fixture(scope="module", autouse=True)
def second_node(cluster):
    cluster.add_node(num_cpus=1, object_store_memory=2**27)


def counter_class():
    """Made in a function, so that it travels by value."""

    class Counter(gym.Env):
        observation_space = gym.spaces.Dict(
            {"steps": gym.spaces.Discrete(99), "word": gym.spaces.Text(99, charset="ab")}
        )
        action_space = gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(-1, 1, (2,))])

        def __init__(self, length=3, note=None):
            self.length, self.note = length, note

        def node(self):
            return ray.get_runtime_context().get_node_id()

        def results(self):
            info = {} if self.note is None else {"note": self.note, "nested": {"note": self.note}}
            return {"steps": self.steps, "word": "a" + "b" * self.steps}, info

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps = 0
            return self.results()

        def step(self, action):
            self.steps += 1
            assert self.length > 0, "this env is broken"
            return (
                self.results()[0],
                self.np_random.random() + action[0],
                self.steps == self.length,
                False,
                self.results()[1],
            )

    return Counter


def assert_plays_as_local(envs, local, steps):
    assert (envs.observation_space, envs.action_space) == (local.observation_space, local.action_space)
    assert_same(envs.reset(seed=3), local.reset(seed=3))
    local.action_space.seed(0)
    endings = 0
    for step in range(steps):
        actions = local.action_space.sample()
        expected = local.step(actions)
        assert_same(envs.step(actions), expected)
        mask = expected[2] | expected[3]
        endings += mask.sum()
        if step == steps // 2:
            mask[1] = True
        if step == steps // 2 or (mask.any() and local.autoreset_mode.value == "Disabled"):
            assert_same(*(each.reset(seed=step, options={"reset_mask": mask}) for each in (envs, local)))
    assert endings > 0


@pytest.mark.parametrize(("shards", "mode"), [(1, "NextStep"), (2, "SameStep"), (3, "Disabled")])
def test_native_envs_equal_a_local_pool(shards, mode, make_vec):
    with envyard.ray.make_vec("CartPole-v1", 7, shards=shards, autoreset_mode=mode) as envs:
        assert len(set(envs.nodes)) == min(shards, 2)
        assert_plays_as_local(envs, make_vec("CartPole-v1", 7, autoreset_mode=mode), 80)
        assert envs.reset()[0].flags.writeable


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_python_envs_with_their_own_arguments_and_infos_equal_a_local_pool(mode, make_vec):
    gym.register("ShardedCounter-v0", counter_class(), disable_env_checker=True)
    # Under next-step, an integer meets a float; under same-step, text.
    notes = [1, None, None, 2.5 if mode == "NextStep" else "text"]
    options = {"env_kwargs": [{"length": 2 + i, "note": it} for i, it in enumerate(notes)], "autoreset_mode": mode}
    try:
        with envyard.ray.make_vec("ShardedCounter-v0", 4, workers=0, **options) as envs:
            assert_plays_as_local(envs, make_vec("ShardedCounter-v0", 4, workers=0, **options), 14)
            assert len(set(envs.call("node"))) == 2
            envs.set_attr("length", [5, 6, 7, 8])
            assert envs.get_attr("length") == (5, 6, 7, 8)
    finally:
        del gym.registry["ShardedCounter-v0"]


def test_worlds_with_many_agents_equal_a_local_pool():
    with envyard.ray.make_parallel_vec("Flatland-v0", 3) as envs, envyard.make_parallel_vec("Flatland-v0", 3) as local:
        assert_same(envs.reset(seed=1), local.reset(seed=1))
        local.action_space.seed(0)
        for _ in range(20):
            actions = local.action_space.sample()
            assert_same(envs.step(actions), local.step(actions))


def test_bad_input_moves_no_shard(make_vec):
    local = make_vec("CartPole-v1", 4)
    with envyard.ray.make_vec("CartPole-v1", 4) as envs:
        with pytest.raises(RuntimeError, match="reset"):
            envs.step([0] * 4)
        assert_same(envs.reset(seed=0), local.reset(seed=0))
        for actions, cause in [([0, 0, 0, 7], "env 3"), (np.array([0, 0, 0.5, 0]), "env 2"), ([0] * 3, "expected 4")]:
            with pytest.raises(ValueError, match=cause):
                envs.step(actions)
        with pytest.raises(ValueError, match="4 seeds"):
            envs.reset(seed=[1, 2])
        assert_same(envs.step([1] * 4), local.step([1] * 4))
    with pytest.raises(RuntimeError, match="closed"):
        envs.step([1] * 4)
    with pytest.raises(TypeError, match="gravitas"):
        envyard.ray.make_vec("CartPole-v1", 2, shards=1, gravitas=1)
    with pytest.raises(ValueError, match="many agents"):
        envyard.ray.make_vec("Flatland-v0", 2, shards=1)


@pytest.mark.parametrize(
    "options", [{"num_envs": 0}, {"num_envs": 2**25}, {"shards": 0}, {"shards": 2000}, {"render_mode": "human"}]
)
def test_what_cannot_work_is_refused_before_any_actor_starts(options, monkeypatch):
    monkeypatch.setattr("envyard._actors.start", lambda _: pytest.fail("actors were started"))
    with pytest.raises(ValueError, match=next(iter(options))):
        envyard.ray.make_vec("CartPole-v1", **options)


def test_a_failing_env_is_named_by_its_index_in_the_whole():
    options = {"workers": 0, "restarts": 1, "env_kwargs": [{}, {}, {}, {"length": 0}]}
    with envyard.ray.make_vec(counter_class(), 4, **options) as envs:
        envs.reset()
        # As in a local pool, it is rebuilt once, and its neighbour in the shard is left alone.
        assert envs.step(envs.action_space.sample())[3].tolist() == [False, False, False, True]
        envs.step(envs.action_space.sample())
        with pytest.raises(envyard.EnvError, match="this env is broken") as caught:
            envs.step(envs.action_space.sample())
        assert caught.value.env_index == 3 and "in step" in caught.value.traceback
        with pytest.raises(RuntimeError, match="reset"):
            envs.step(envs.action_space.sample())
        assert envs.reset()[0]["steps"].tolist() == [0] * 4


@pytest.mark.parametrize("workers", [0, 1])
def test_the_scripts_registrations_and_settings_reach_the_shards(cluster, tmp_path, workers):
    (tmp_path / "tuning.py").write_text("START = 1")
    (tmp_path / "level.py").write_text(
        "import gymnasium as gym, tuning\n"
        "class Level(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(999)\n"
        "    bonus = 0\n"
        "    def reset(self, seed=None, options=None): return tuning.START + self.bonus, {}\n"
    )
    source = f"""
        import envyard.ray, gymnasium as gym, level, tuning
        tuning.START, level.Level.bonus = 5, 20
        gym.register("Level-v0", "level:Level")
        with envyard.ray.make_vec(lambda: gym.make("Level-v0"), 1, workers={workers}) as envs:
            print("first", envs.reset()[0])
    """
    assert (
        "first [25]" in run_script(tmp_path, source, {"RAY_ADDRESS": cluster.address, "PYTHONPATH": str(tmp_path)})[0]
    )


def test_close_waits_for_slow_envs(tmp_path):
    class Slow(counter_class()):
        def close(self):
            time.sleep(2.5)
            (tmp_path / self.note).touch()

    envyard.ray.make_vec(Slow, 2, workers=0, env_kwargs=[{"note": "a"}, {"note": "b"}]).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@contextlib.contextmanager
def third_node(cluster):
    """Afterwards the node is gone and Ray knows it, so that the next test finds two nodes again."""
    node = cluster.add_node(num_cpus=1, object_store_memory=2**27)
    try:
        yield node
    finally:
        if node in cluster.worker_nodes:
            cluster.remove_node(node, allow_graceful=False)
        assert eventually(lambda: sum(it["Alive"] for it in ray.nodes()) == 2, 120)


def test_a_shard_that_is_sent_to_a_dead_node_starts_on_another(cluster, make_vec, monkeypatch):
    with third_node(cluster) as node:
        # The first look at the cluster is from before the death, however soon Ray notices.
        stale, current = [ray.nodes()], ray.nodes
        cluster.remove_node(node, allow_graceful=False)
        monkeypatch.setattr(ray, "nodes", lambda: stale.pop() if stale else current())
        with envyard.ray.make_vec("CartPole-v1", 6, shards=3) as envs:
            assert not stale and node.node_id not in envs.nodes
            assert_plays_as_local(envs, make_vec("CartPole-v1", 6), 30)


@contextlib.contextmanager
def on_a_doomed_node(cluster, **options):
    """Three shards of two envs, the rows of the one whose node will go, and what makes it go."""
    with third_node(cluster) as node, envyard.ray.make_vec("CartPole-v1", 6, shards=3, **options) as envs:
        lost = np.repeat([home == node.node_id for home in envs.nodes], 2)
        assert lost.sum() == 2

        def lose():
            cluster.remove_node(node, allow_graceful=False)
            # On one machine an actor outlives its node for a moment, and answers even after Ray has given it up.
            assert eventually(envs._config.handles[lost.argmax() // 2].connection.is_ready, 120)

        yield envs, lost, lose


def test_a_lost_node_is_an_error_that_names_its_envs(cluster, make_vec):
    with on_a_doomed_node(cluster) as (envs, lost, lose):
        envs.reset(seed=0)
        lose()
        first = int(lost.argmax())
        with pytest.raises(envyard.EnvError, match=f"envs {first} to {first + 1} were lost") as caught:
            envs.step(np.zeros(6, int))
        assert caught.value.env_index == first
        assert_plays_as_local(envs, make_vec("CartPole-v1", 6), 30)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_with_restarts_a_lost_node_is_a_truncation(cluster, make_vec, mode):
    local, push = make_vec("CartPole-v1", 6, autoreset_mode=mode), np.ones(6, int)
    with on_a_doomed_node(cluster, restarts=1, autoreset_mode=mode) as (envs, lost, lose):
        first = envs.reset(seed=0)[0]
        local.reset(seed=0)
        local.step(push)
        before = envs.step(push)[0]
        lose()
        observations, rewards, terminated, truncated, infos = envs.step(push)
        assert_same((truncated, terminated, rewards), (lost, np.zeros(6, bool), np.float64(~lost)))
        assert_same(observations[~lost], local.step(push)[0][~lost])
        if mode == "SameStep":
            assert_same((np.stack(infos["final_obs"][lost]), infos["final_info"]["restarted"]), (before[lost], lost))
        else:
            assert_same((observations[lost], infos["restarted"]), (before[lost], lost))
            observations, rewards, *_ = envs.step(push)
            assert_same(rewards, np.float64(~lost))
        # New episodes, and not the first ones again.
        assert (np.abs(observations[lost]) <= 0.05).all() and (observations[lost] != first[lost]).all()
        assert (envs.step(push)[1] == 1).all()


@pytest.mark.parametrize("way", ["tcp", "ray"])
def test_shards_that_share_no_memory_with_the_caller_equal_a_local_pool(way, make_vec, monkeypatch):
    connect = envyard._connection.connect

    def from_afar(endpoint, *rest):
        return connect(dataclasses.replace(endpoint, local_address=None), *rest) if way == "tcp" else None

    monkeypatch.setattr("envyard._connection.connect", from_afar)
    local = make_vec("Blackjack-v1", 5, autoreset_mode="SameStep")
    with envyard.ray.make_vec("Blackjack-v1", 5, autoreset_mode="SameStep") as envs:
        assert all(
            handle.connection is None if way == "ray" else not handle.connection.shares_buffer
            for handle in envs._config.handles
        )
        assert_plays_as_local(envs, local, 12)
        snapshot = local.snapshot()
        envs.reset()
        assert_same(envs.restore(snapshot), local.restore(snapshot))


def test_snapshots_move_between_a_local_pool_and_any_number_of_shards(make_vec):
    def play(envs):
        return [envs.step(np.full(5, step % 6)) for step in range(30)]

    options = {"max_episode_steps": 7, "env_kwargs": [{"is_rainy": env % 2 == 0} for env in range(5)]}
    local = make_vec("Taxi-v4", 5, **options)
    with envyard.ray.make_vec("Taxi-v4", 5, shards=3, **options) as three:
        three.reset(seed=1)
        local.reset(seed=1)
        assert_same(play(three), play(local))
        snapshot, twin = three.snapshot(), copy.deepcopy(three)
        assert snapshot == local.snapshot()
        expected = play(local)
        with twin:
            assert len(twin.nodes) == 3
            assert_same(play(twin), expected)
    with envyard.ray.make_vec("Taxi-v4", 5, shards=2, **options) as two:
        assert_same(two.restore(snapshot), local.restore(snapshot))
        other = make_vec("Taxi-v4", 5, max_episode_steps=7)
        other.reset()
        with pytest.raises(envyard.SnapshotError, match="env_kwargs"):
            two.restore(other.snapshot())
        assert_same(play(two), expected)


def test_a_recipe_with_all_its_wrappers_equals_a_local_pool(make_vec):
    options = {"preprocess": "train", "max_episode_steps": 20, "autoreset_mode": "SameStep"}
    with envyard.ray.make_vec("ALE/Breakout-v5", 3, **options) as envs:
        assert_plays_as_local(envs, make_vec("ALE/Breakout-v5", 3, **options), 50)


def test_first_ready_batches_hold_each_envs_own_trajectory(make_vec):
    local, taken = make_vec("CartPole-v1", 4), [0] * 4
    local.reset(seed=0)
    expected = [local.step([1] * 4)[0] for _ in range(40)]
    with envyard.ray.make_vec("CartPole-v1", 4, batch_size=2) as envs:
        envs.reset(seed=0)
        envs.send([1] * 4)
        for _ in range(40):
            observations, *_, infos = envs.recv()
            for observation, env in zip(observations, infos["env_id"], strict=True):
                assert_same(observation, expected[taken[env]][env])
                taken[env] += 1
            envs.send([1] * 2, infos["env_id"])
    assert sum(taken) == 80


def test_after_ctrl_c_during_a_step_a_reset_goes_on(make_vec, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with envyard.ray.make_vec("CartPole-v1", 4) as envs:
        envs.reset()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("envyard._connection.wait_any", interrupt)
            envs.step([0] * 4)
        with pytest.raises(RuntimeError, match="reset"):
            envs.step([0] * 4)
        assert_plays_as_local(envs, make_vec("CartPole-v1", 4), 30)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_filters_from_a_file_equal_a_local_pool(mode, make_vec, tmp_path):
    # The first two run in the shards. The third mixes envs, so it and the last run in the caller.
    filters = """["clip_action", {name = "frame_stack", stack_size = 2}, "normalize_observation", "flatten"]"""
    file = tmp_path / "envs.toml"
    file.write_text(f'env = "Pendulum-v1"\nnum_envs = 5\nmax_episode_steps = 6\nfilters = {filters}\n')
    options = {"config": file, "autoreset_mode": mode, "records": True}
    local = make_vec(**options)
    with envyard.ray.make_vec(**options) as envs:
        assert envs.observation_space.shape == (5, 6)
        assert_plays_as_local(envs, local, 20)
        assert_same(envs.filter_statistics(), local.filter_statistics())
        snapshot = envs.snapshot()
        assert snapshot == local.snapshot()
        envs.reset()
        assert_same(envs.restore(snapshot), local.restore(snapshot))
