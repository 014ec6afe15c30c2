"""Every agent as one env of SB3."""

import envyard
import numpy as np
import pytest

pytest.importorskip("stable_baselines3")
from stable_baselines3 import PPO

MPE = "mpe2.simple_spread_v4"


def test_an_mpe_env_gives_the_results_of_supersuit():
    import supersuit
    from mpe2 import simple_spread_v4

    ours = envyard.sb3.make_parallel_vec(MPE, 2, seed=5, max_cycles=4)
    world = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env(max_cycles=4))
    theirs = supersuit.concat_vec_envs_v1(world, 2, num_cpus=0, base_class="stable_baselines3")
    assert (ours.num_envs, ours.observation_space, ours.action_space) == (
        6,
        theirs.observation_space,
        theirs.action_space,
    )
    # Its SB3 wrapper cannot be seeded.
    assert np.array_equal(ours.reset(), theirs.venv.reset(seed=5)[0])
    for actions in np.random.default_rng(0).integers(5, size=(14, 6)):
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(arrays, expected)
        np.testing.assert_equal(*([it.get("terminal_observation") for it in each] for each in (infos, expected_infos)))
        assert [info["TimeLimit.truncated"] for info in infos] == arrays[2].tolist()
    PPO("MlpPolicy", ours, n_steps=8, batch_size=48, n_epochs=1).learn(48)
    ours.close()


def test_absent_trains_are_in_no_return_and_no_statistic():
    options = {"n_agents": 4, "rail_generator": "complex", "x_dim": 12, "y_dim": 12, "min_dist": 3, "nr_extra": 2}
    ours = envyard.sb3.make_parallel_vec("Flatland-v0", 3, seed=0, **options)
    worlds = envyard.make_parallel_vec("Flatland-v0", 3, autoreset_mode="SameStep", episode_statistics=True, **options)
    observations, live = ours.reset(), worlds.reset(seed=0)[1]["live"].ravel()
    returns, absences, games = [[] for _ in range(12)], 0, 0
    for _ in range(300):
        assert not observations[~live].any()
        assert np.array_equal(
            np.array(ours.env_method("action_masks"))[live], worlds.action_masks().reshape(12, 5)[live]
        )
        observations, rewards, dones, infos = ours.step(np.full(12, 2))
        batched = worlds.step(np.full((3, 4), 2))[4]
        assert [info["present"] for info in infos] == live.tolist()
        assert dones[~live].all() and not rewards[~live].any()
        assert ["episode" in info for info in infos] == (dones & live).tolist()
        for row in np.flatnonzero(dones & live):
            returns[row].append(infos[row]["episode"]["r"])
        for world in np.flatnonzero(batched["over"]):
            assert [returns[4 * world + train].pop() for train in range(4)] == batched["episode"]["r"][world].tolist()
        absences, games, live = absences + (~live).sum(), games + batched["over"].sum(), batched["live"].ravel()
    assert absences and games


def test_agents_with_other_spaces_are_refused():
    with pytest.raises(ValueError, match="equal spaces"):
        envyard.sb3.make_parallel_vec("mpe2.simple_adversary_v3", 1, workers=0)
