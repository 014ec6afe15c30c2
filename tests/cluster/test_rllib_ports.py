"""The examples for those who come from Flatland's wrapper and from RLlib's mock envs. They start no Ray."""

import runpy

import pytest
from support import ROOT, assert_same

pytest.importorskip("ray.rllib", reason="scripts/test runs these in the environment that has Ray")
from envyard.rllib import MultiAgentEnv


def test_the_mock_envs_give_rllibs_numbers(capsys):
    runpy.run_path(ROOT / "examples/rllib_mock_envs.py")
    assert capsys.readouterr().out.splitlines() == [
        "mock/Constant-v0 [0, 0, 0] [1.0, 1.0, 1.0] True",
        "mock/StepCount-v0 [1, 2, 3] [100.0, 100.0, 100.0] True",
        "mock/Timestep-v0 [1, 2, 3] [1.0, 2.0, 3.0] True",
        "mock/Constant-v0 ends at the steps [3, 3, 6, 6]",
        "mock/SharedCartPole-v1 ends at the steps [3, 3, 6, 6]",
    ]


def test_every_generator_of_the_wrappers_config_builds(capsys, tmp_path):
    example = runpy.run_path(ROOT / "examples/rllib_flatland_wrapper.py", run_name="__main__")
    # A tree of depth 2 has 21 nodes, with 6, 1 and 5 features in its three parts.
    assert "(2, 126) (2, 21) (2, 105)\nscore" in capsys.readouterr().out

    def made(**changes):
        env = MultiAgentEnv(example["options_for"]({**example["CONFIG"], **changes}, str(tmp_path / "scene.pkl")))
        return env, env.reset(seed=1)[0]

    drawn, observations = made(rail_generator="random_rail_generator", width=12, number_of_agents=2, step_memory=1)
    assert (drawn.grid.shape, list(observations), observations[0][1].shape) == ((20, 12), [0, 1], (21,))
    drawn.save_scenario(tmp_path / "scene.pkl")
    assert_same(made(rail_generator="load_env", step_memory=1)[1], observations)
