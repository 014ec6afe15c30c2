"""`obs_builder=` in worlds and batches, crossed with autoreset, snapshots and pickling. It needs no flatland-rl."""

import pickle

import envyard
import numpy as np
import pytest
from flatland_user_code import Features, WholeEnv, follow_features
from gymnasium import spaces

SMALL = {"n_agents": 3, "max_episode_steps": 25, "malfunction_interval": 20, "speed_ratios": {}}


def play(env, observations, steps):
    results = []
    for _ in range(steps):
        results.append(env.step(follow_features(observations)))
        observations = results[-1][0] if env.agents else env.reset()[0]
    return results


def test_a_world_returns_what_the_builder_gives_a_rail_env():
    env = envyard.make_parallel("Flatland-v0", obs_builder=Features())
    rail_env, plain = envyard.flatland.RailEnv(obs_builder=Features()), envyard.make_parallel("Flatland-v0")
    observations, infos = env.reset(seed=1)
    assert env.observation_space(0) == spaces.Box(-np.inf, np.inf, (12,), np.float32)
    np.testing.assert_equal((observations, infos), (rail_env.reset(random_seed=1)[0], plain.reset(seed=1)[1]))
    while env.agents:
        actions = follow_features(observations)
        (observations, *rest), expected = env.step(actions), rail_env.step(actions)[0]
        assert tuple(rest) == plain.step(actions)[1:]
        np.testing.assert_equal(observations, {handle: expected[handle] for handle in rest[0]})
    assert env.score == rail_env.score == plain.score


@pytest.mark.parametrize("options", [{}, {"step_memory": 2}, {"timings": True}], ids=str)
def test_snapshots_and_pickles_hold_the_builder(options):
    def make():
        return envyard.make_parallel("Flatland-v0", obs_builder=Features(), **SMALL, **options)

    env, other = make(), make()
    seen = play(env, env.reset(seed=1)[0], 10)[-1][0]
    np.testing.assert_equal(other.restore(env.snapshot())[0], seen)
    futures = [play(each, seen, 30) for each in (pickle.loads(pickle.dumps(env)), other, env)]
    np.testing.assert_equal(futures[:2], [futures[2]] * 2)
    with pytest.raises(envyard.SnapshotError):
        env.restore(envyard.make_parallel("Flatland-v0", **SMALL).snapshot())


@pytest.mark.parametrize(("mode", "workers"), [("NextStep", 0), ("SameStep", 2)])
def test_a_batch_is_its_worlds_side_by_side(mode, workers):
    options = {"autoreset_mode": mode, **SMALL}
    envs = envyard.make_parallel_vec("Flatland-v0", 2, obs_builder=Features(), workers=workers, **options)
    native = envyard.make_parallel_vec("Flatland-v0", 2, **options)
    second = envyard.make_parallel("Flatland-v0", obs_builder=Features(), **SMALL)
    envs.reset(seed=4), native.reset(seed=4), second.reset(seed=5)
    for step in range(60):
        if step == 30:
            envs = pickle.loads(pickle.dumps(envs))
        if step == 40:
            snapshot = envs.snapshot()
            envs.reset(seed=0)
            envs.restore(snapshot)
        (observations, *flags, infos), (_, *expected, native_infos) = (
            it.step(np.full((2, 3), 2)) for it in (envs, native)
        )
        np.testing.assert_equal(flags, expected)
        for key in {"present", "live", "over", "score"} & native_infos.keys():
            np.testing.assert_equal(infos[key], native_infos[key])
        seen = second.step(dict.fromkeys(range(3), 2))[0] if second.agents else second.reset()[0]
        if mode == "SameStep" and not second.agents:
            np.testing.assert_equal(infos["final_obs"][1][list(seen)], list(seen.values()))
            seen = second.reset()[0]
        np.testing.assert_equal(observations[1, list(seen)], list(seen.values()))
    np.testing.assert_equal(envs.action_masks(), native.action_masks())
    envs.set_attr("_max_episode_steps", 99)
    assert envs.get_attr("max_steps") == (99, 99)
    envs.close()


class Nested(WholeEnv):
    """Reuses its array, and has nothing for a train that waits."""

    def reset(self, env):
        self.env, self.buffer = env, np.zeros(2, np.int32)

    def get(self, handle=0):
        agent = self.env.agents[handle]
        self.buffer[:] = self.env._elapsed_steps
        return {"speed": agent.speed_counter.speed, "pair": (self.buffer, [1, 2])} if agent.state else None


def test_nested_observations_become_arrays_with_a_memory():
    envs = envyard.make_parallel_vec(
        "Flatland-v0", 1, obs_builder=Nested(), step_memory=2, workers=0, speed_ratios={0.5: 1}
    )
    observations = envs.reset(seed=0)[0]
    assert observations["speed"].shape == (1, 7, 2) and not observations["speed"].any()
    for _ in range(envs.get_attr("timetable")[0]["earliest_departure"][0] + 3):
        observations = envs.step(np.zeros((1, 7), int))[0]
    now = envs.get_attr("elapsed_steps")[0]
    assert observations["speed"][0, 0].tolist() == [0.5, 0.5]
    assert observations["pair"][0][0, 0].tolist() == [[now, now], [now - 1, now - 1]]


def test_worlds_of_one_scenario_have_their_own_breakdowns(tmp_path):
    env = envyard.make_parallel("Flatland-v0", malfunction_interval=5)
    env.reset(seed=0)
    env.save_scenario(tmp_path / "world.pkl")
    envs = envyard.make_parallel_vec(
        "Flatland-v0", 2, scenario=tmp_path / "world.pkl", obs_builder=Features(), workers=0
    )
    envs.reset()
    for _ in range(10):
        infos, expected = envs.step(np.zeros((2, 7), int))[4], env.step({})[4]
    assert infos["malfunction"][0].tolist() == [it["malfunction"] for it in expected.values()]
    assert infos["malfunction"][0].tolist() != infos["malfunction"][1].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"obs_builder": Features}, "must be an ObservationBuilder"),
        ({"obs_builder": WholeEnv()}, "no array"),
        ({"obs_builder": Features(), "observation": "tree"}, "has no effect"),
        ({"obs_builder": Features(), "backend": "native"}, "runs in Python"),
        ({"rewards": object()}, "runs in Rust"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        envyard.make_parallel_vec("Flatland-v0", 2, **options)


def test_a_builder_follows_a_curriculum():
    options = {"n_agents": 2, "max_agents": 4, "max_episode_steps": 3}
    envs = envyard.make_parallel_vec("Flatland-v0", 1, obs_builder=Features(), workers=0, **options)
    assert envs.reset(seed=0)[0][0, :, -1].tolist() == [0, 1, 0, 0]
    envs.set_attr("episode_arguments", {"n_agents": 4, "x_dim": 40})
    for _ in range(4):
        observations = envs.step(np.zeros((1, 4), int))[0]
    assert observations[0, :, -1].tolist() == [0, 1, 2, 3] and envs.get_attr("grid")[0].shape == (30, 40)
