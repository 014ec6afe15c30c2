"""The native MuJoCo tasks return the bytes of Gymnasium's."""

import runpy

import envyard
import gymnasium as gym
import mujoco
import numpy as np
import pytest
from mujoco_runs import IDS, NUM_ENVS, TASKS, mixed_actions, pushing_policy
from support import MODES, ROOT, assert_same, assert_same_run, reference

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date", "ignore::RuntimeWarning")


def pair(name, **arguments):
    """A native env and its reference, after a reset."""
    ours, theirs = (
        envyard.make(name, backend="native", **arguments),
        gym.make(name, disable_env_checker=True, **arguments),
    )
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    return ours, theirs


def step_both(ours, theirs, action):
    """Returns whether the episode is over. The infos' order and dtypes count."""
    observation, reward, terminated, truncated, info = theirs.step(action)
    assert_same(ours.step(action), (observation, float(reward), bool(terminated), truncated, info))
    return terminated or truncated


def play_both(ours, theirs, steps, scale=1.0):
    """Returns the number of episodes that ended."""
    theirs.action_space.seed(0)
    endings = 0
    for _ in range(steps):
        if step_both(ours, theirs, theirs.action_space.sample() * np.float32(scale)):
            assert_same(ours.reset(), theirs.reset())
            endings += 1
    return endings


def test_the_models_numbers_are_the_references():
    script = runpy.run_path(ROOT / "scripts/mujoco_models.py")
    stored = {path.stem: path.read_text() for path in script["FOLDER"].iterdir()}
    assert stored == {name: script["describe"](name) for name in script["MODELS"]}


@pytest.mark.parametrize("name", IDS)
def test_whole_episodes(name):
    ours, theirs = pair(name)
    assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
    assert ours.spec.reward_threshold == theirs.spec.reward_threshold
    assert play_both(ours, theirs, 1005) >= 1


@pytest.mark.parametrize("name", IDS)
def test_batches(make_vec, name):
    mode, rng = MODES[IDS.index(name) % 3], np.random.default_rng(0)
    options = {"max_episode_steps": 30}
    pools = [make_vec(name, NUM_ENVS, backend="native", workers=n, autoreset_mode=mode, **options) for n in (1, 2)]
    theirs = reference(name, NUM_ENVS, mode, **options)
    assert assert_same_run(pools, theirs, 64, policy=lambda _: mixed_actions(theirs.action_space, rng)) >= 2 * NUM_ENVS


RUNNING = {"ctrl_cost_weight": 0.3, "reset_noise_scale": 0.03, "exclude_current_positions_from_observation": False}
FORWARD = {**RUNNING, "forward_reward_weight": 1.7}
SURVIVING = {"healthy_reward": 2, "terminate_when_unhealthy": False, "healthy_z_range": [1.22, 1.35]}
ANT = {**RUNNING, "healthy_z_range": (0.5, 0.8), "contact_cost_weight": 0.01, "contact_force_range": (-3, 20.0)}
ARGUMENTS = [
    ("InvertedPendulum-v5", {"reset_noise_scale": 0.15, "frame_skip": 1, "width": 64, "default_camera_config": {}}),
    ("InvertedDoublePendulum-v5", {"healthy_reward": 3, "reset_noise_scale": 0.9, "frame_skip": 11}),
    ("Reacher-v5", {"reward_dist_weight": 0.3, "reward_control_weight": np.float64(0.7), "frame_skip": 7}),
    ("Pusher-v5", {"reward_near_weight": 2, "reward_dist_weight": 0.3, "reward_control_weight": 0.7, "frame_skip": 2}),
    ("Pusher-v5", {"reward_control_weight": np.float64(0.3)}),
    *((f"{task}-v{version}", FORWARD) for task in ("Swimmer", "HalfCheetah") for version in (4, 5)),
    *((f"{task}-v{v}", FORWARD | SURVIVING) for task in ("Hopper", "Walker2d", "Humanoid") for v in (4, 5)),
    ("Hopper-v5", {"healthy_state_range": np.array([-2, 2]), "healthy_reward": -0.5, "ctrl_cost_weight": 1}),
    ("Walker2d-v5", {"healthy_angle_range": (-0.1, 0.3), "ctrl_cost_weight": np.float64(0.1), "frame_skip": 9}),
    ("Ant-v4", ANT | {"use_contact_forces": True}),
    ("Ant-v5", ANT | {"forward_reward_weight": 2, "main_body": 4, "healthy_reward": np.int64(3)}),
    ("Ant-v5", {"include_cfrc_ext_in_observation": False, "main_body": "torso", "terminate_when_unhealthy": False}),
    (
        "Humanoid-v5",
        {"contact_cost_weight": 1e-4, "contact_cost_range": (0.1, 2), "include_cvel_in_observation": False},
    ),
    ("Humanoid-v5", {"include_cinert_in_observation": False, "include_cfrc_ext_in_observation": False}),
    ("HumanoidStandup-v5", RUNNING | {"uph_cost_weight": 3, "include_qfrc_actuator_in_observation": False}),
    ("HumanoidStandup-v5", {"impact_cost_weight": 1e-5, "impact_cost_range": (0.5, 3.0)}),
]


@pytest.mark.parametrize(("name", "arguments"), ARGUMENTS)
def test_arguments(name, arguments):
    ours, theirs = pair(name, **arguments)
    assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
    play_both(ours, theirs, 80, scale=1.5)


@pytest.mark.parametrize("task", [task for task in TASKS if task not in ("Reacher", "Pusher")])
def test_zeros_keep_their_signs_in_a_symmetric_pose(task):
    ours, theirs = pair(f"{task}-v5", reset_noise_scale=0, max_episode_steps=60)
    assert play_both(ours, theirs, 70, scale=0) >= 1


@pytest.mark.parametrize("name", [*(f"{task}-v5" for task in TASKS), "Reacher-v4", "HumanoidStandup-v4"])
@pytest.mark.parametrize("poses", [25, pytest.param(1500, marks=pytest.mark.full)])
def test_poses_that_episodes_never_reach(name, poses):
    """Deep overlaps, joints far past their limits and fast spins take the solvers' rare branches."""
    (ours, theirs), rng = pair(name, max_episode_steps=-1), np.random.default_rng(poses)
    theirs.action_space.seed(0)
    rest, dofs = theirs.unwrapped.init_qpos, theirs.unwrapped.init_qvel.size
    for _ in range(poses):
        qpos = rest + rng.normal(size=rest.size) * rng.choice([0.1, 0.5, 2])
        qvel = rng.normal(size=dofs) * rng.choice([0, 1, 20, 300])
        for env in (ours, theirs):
            env.unwrapped.set_state(qpos, qvel)
        if step_both(ours, theirs, theirs.action_space.sample()):
            assert_same(ours.reset(), theirs.reset())


def test_pushers_that_push(make_vec):
    """In a block of lanes, some arms touch the object and others do not."""
    pools = [make_vec("Pusher-v5", NUM_ENVS, backend="native", workers=workers) for workers in (1, 2)]
    theirs, rng, moves = reference("Pusher-v5", NUM_ENVS), np.random.default_rng(0), []

    def policy(observations):
        moves.extend(env.unwrapped.data.ncon > 3 and env.unwrapped.data.qvel[7:9].any() for env in theirs.envs)
        return pushing_policy(theirs.action_space, observations, rng)

    assert assert_same_run(pools, theirs, 205, policy=policy) == 2 * NUM_ENVS
    assert np.mean(moves) > 0.3


@pytest.mark.parametrize("poses", [1500, pytest.param(100_000, marks=pytest.mark.full)])
def test_pushers_hand_anywhere_in_the_object(poses):
    """The hand grazes it, lies on its top or bottom or is deep inside, at times with the goal past its limit."""
    (ours, theirs), rng = pair("Pusher-v5", max_episode_steps=-1, frame_skip=2), np.random.default_rng(poses)
    model, data, seen = theirs.unwrapped.model, mujoco.MjData(theirs.unwrapped.model), set()
    theirs.action_space.seed(0)
    for _ in range(poses):
        lift, tilt = rng.uniform(0.25, 0.6), rng.choice([0, 1e-9, 0.03, 0.5])
        data.qpos[:7] = [rng.uniform(-2, 2), lift, 0, 0, 0, -lift, 0] + tilt * rng.normal(size=7)
        mujoco.mj_kinematics(model, data)
        offset = data.body("tips_arm").xpos - model.body("object").pos + rng.uniform(-0.15, 0.15, 3)
        qpos, qvel = [*data.qpos[:7], offset[1], offset[0], rng.choice([0, 10.4]), 0], rng.normal(size=11)
        for env in (ours, theirs):
            env.unwrapped.set_state(np.array(qpos), qvel)
        contacts = theirs.unwrapped.data.contact
        capsules = contacts.geom1[
            (model.geom_type[contacts.geom2] == mujoco.mjtGeom.mjGEOM_CYLINDER.value) & (contacts.geom1 > 0)
        ]
        seen |= {(count, contacts.dist.min() < -0.03) for count in np.bincount(capsules)}
        step_both(ours, theirs, theirs.action_space.sample())
        assert_same(ours.unwrapped.state_vector(), theirs.unwrapped.state_vector())
    assert seen >= {(1, False), (1, True), (2, False), (2, True)}


@pytest.mark.parametrize("task", TASKS)
def test_a_diverging_simulation_starts_again(task):
    ours, theirs = pair(f"{task}-v5")
    rest, still = theirs.unwrapped.init_qpos, theirs.unwrapped.init_qvel
    # A NaN in the position that the reward tracks would make the reward NaN, which envyard refuses from any env.
    bad_joint = np.append(rest[:-1], 2e10 if task == "Humanoid" else np.nan)
    states = [(rest + 2e10, still), (bad_joint, still), *((rest, still + bad) for bad in (np.nan, np.inf, -2e10))]
    for qpos, qvel in [*states, (rest + 0.1, still + 9e9), (rest + 0.1, still + 1e5), (rest * 0, still)]:
        for env in (ours, theirs):
            env.unwrapped.set_state(qpos, qvel)
        play_both(ours, theirs, 3)


@pytest.mark.parametrize("name", ["InvertedPendulum-v5", "Hopper-v5", "Humanoid-v5"])
@pytest.mark.parametrize("bad", [np.inf, -1e30])
def test_actions_far_outside_the_bounds(name, bad):
    ours, theirs = pair(name)
    action = theirs.action_space.high.copy()
    action[-1] = bad
    step_both(ours, theirs, action)
    assert np.isfinite(theirs.unwrapped.state_vector()).all()
