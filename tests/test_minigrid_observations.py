"""The native wrappers and pictures of MiniGrid, and minigrid's own wrappers on a native env."""

import copy
import pickle
import random

import envyard
import gymnasium as gym
import numpy as np
import pytest
from minigrid import wrappers
from minigrid.core.grid import Grid
from minigrid.core.world_object import Ball, Door
from support import assert_same

# One that is not square, one with lava and one with boxes.
IDS = ["MiniGrid-ObstructedMaze-1Dlhb-v0", "MiniGrid-DistShift1-v0", "BabyAI-GoToLocalS6N4-v0"]
SMALL_VIEW = {"name": "ViewSizeWrapper", "agent_view_size": 5}
STACKS = [
    ["ImgObsWrapper"],
    ["FlatObsWrapper"],
    ["FullyObsWrapper"],
    ["OneHotPartialObsWrapper"],
    ["SymbolicObsWrapper"],
    ["RGBImgObsWrapper"],
    ["RGBImgPartialObsWrapper"],
    [{"name": "ViewSizeWrapper", "agent_view_size": 9}],
    ["FullyObsWrapper", {"name": "FlatObsWrapper", "maxStrLen": 40}],
    ["SymbolicObsWrapper", "ImgObsWrapper"],
    [SMALL_VIEW, "OneHotPartialObsWrapper", "ImgObsWrapper"],
    [SMALL_VIEW, {"name": "RGBImgObsWrapper", "tile_size": 5}],
    [SMALL_VIEW, {"name": "RGBImgPartialObsWrapper", "tile_size": 6}, "RGBImgPartialObsWrapper", "ImgObsWrapper"],
    ["FullyObsWrapper", "RGBImgPartialObsWrapper"],
]


def wrap(env, stack):
    for wrapper in stack:
        arguments = {"name": wrapper} if isinstance(wrapper, str) else dict(wrapper)
        env = getattr(wrappers, arguments.pop("name"))(env, **arguments)
    return env


def comparable(observation, *rest):
    """The reference's dicts are in another order, and its rewards are sometimes integers."""
    observation = dict(sorted(observation.items())) if isinstance(observation, dict) else observation
    return observation, *(float(it) if isinstance(it, int) else it for it in rest)


def assert_same_play(ours, theirs, steps=120, look=lambda env: None):
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    rng = random.Random(0)
    assert_same(comparable(*ours.reset(seed=1)), comparable(*theirs.reset(seed=1)))
    for _ in range(steps):
        assert_same(look(ours), look(theirs))
        action = rng.randrange(theirs.action_space.n)
        expected = theirs.step(action)
        assert_same(comparable(*ours.step(action)), comparable(*expected))
        if expected[2] or expected[3]:
            assert_same(comparable(*ours.reset()), comparable(*theirs.reset()))


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("stack", STACKS, ids=str)
def test_the_native_wrappers_give_minigrids_bytes(name, stack):
    ours = envyard.make(name, backend="native", observation_wrappers=stack)
    assert_same_play(ours, wrap(gym.make(name), stack), steps=60)


@pytest.mark.parametrize(
    ("name", "stack"),
    [
        *((IDS[0], stack) for stack in STACKS),
        *((IDS[1], [name]) for name in ("ActionBonus", "PositionBonus", "DirectionObsWrapper", "MoveActionWrapper")),
        (IDS[0], ["DictObservationSpaceWrapper"]),
        (IDS[2], [{"name": "ReseedWrapper", "seeds": [3, 4]}]),
        (IDS[2], [{"name": "StochasticActionWrapper", "prob": 0.5}]),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*ReseedWrapper")
def test_minigrids_own_wrappers_work_on_a_native_env(name, stack):
    ours = envyard.make(name)
    assert ours.backend == "native"
    assert_same_play(wrap(ours, stack), wrap(gym.make(name), stack))


def test_no_death_sees_the_lava_but_cannot_step_past_the_ending():
    env = wrappers.NoDeath(envyard.make(IDS[1]), ("lava",), death_cost=-2.0)
    env.reset(seed=0)
    assert [env.step(2)[1:3] for _ in range(2)] == [(0.0, False), (-2.0, False)]
    with pytest.raises(envyard.EnvError, match="the episode has ended"):
        env.step(2)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"highlight": False, "tile_size": 9}, {"agent_pov": True, "agent_view_size": 5, "tile_size": 12}],
    ids=str,
)
@pytest.mark.parametrize("name", IDS[:2])
def test_pictures_have_minigrids_pixels(name, arguments):
    ours, theirs = (make(name, render_mode="rgb_array", **arguments) for make in (envyard.make, gym.make))
    assert (ours.backend, ours.metadata["render_fps"]) == ("native", theirs.metadata["render_fps"])
    assert_same_play(ours, theirs, steps=40, look=lambda env: env.render())


@pytest.mark.parametrize(
    "sizes", [(1, 2, 3, 7), pytest.param([*range(4, 21), 25, 32, 50], marks=pytest.mark.full)], ids=["few", "many"]
)
@pytest.mark.parametrize("name", ["BabyAI-BossLevel-v0", "BabyAI-GoToOpen-v0", "MiniGrid-LavaGapS5-v0"])
def test_tiles_have_minigrids_pixels_at_any_size(name, sizes):
    def frames(env):
        return [env.unwrapped.get_frame(True, size) for size in sizes]

    assert_same_play(envyard.make(name), gym.make(name), steps=12, look=frames)


def test_the_highlight_of_a_native_wrapper_is_the_envs():
    ours = envyard.make(IDS[0], highlight=False, observation_wrappers=["RGBImgObsWrapper"])
    assert_same_play(ours, wrappers.RGBImgObsWrapper(gym.make(IDS[0], highlight=False)), steps=3)


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        (["ImgObs"], "ImgObsWrapper"),
        (["ImgObsWrapper", "FullyObsWrapper"], "cannot come after"),
        (["FullyObsWrapper", "OneHotPartialObsWrapper"], "partial view"),
        (["SymbolicObsWrapper", "FlatObsWrapper"], "uint8"),
        ([{"name": "RGBImgObsWrapper", "tile": 4}], "unknown argument `tile`"),
    ],
)
def test_wrappers_that_cannot_work_are_refused(stack, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        envyard.make(IDS[0], observation_wrappers=stack)


def test_a_mission_that_is_too_long_to_flatten_is_an_error():
    with pytest.raises(envyard.EnvError, match="maxStrLen"):
        envyard.make("BabyAI-BossLevel-v0", observation_wrappers=["FlatObsWrapper"]).reset(seed=0)


def test_attributes_read_as_the_references():
    def describe(found):
        return found and (type(found).__name__, found.encode(), describe(found.contains))

    def look(env):
        env = env.unwrapped
        names = ["width", "height", "agent_dir", "mission", "step_count", "steps_remaining", "agent_view_size"]
        vectors = [np.array(getattr(env, name)) for name in ("agent_pos", "front_pos", "dir_vec", "right_vec")]
        objects = [describe(found) for found in (env.carrying, env.grid.get(*env.front_pos), *env.grid.grid)]
        view, mask = env.gen_obs_grid(5)
        methods = [env.hash(), env.pprint_grid(), env.in_view(3, 3), view.encode(mask), mask]
        return [getattr(env, name) for name in names], vectors, objects, methods, env.actions.toggle

    assert_same_play(envyard.make(IDS[0]), gym.make(IDS[0]), steps=200, look=look)


def test_edits_reach_the_env_or_raise():
    env = envyard.make("MiniGrid-DoorKey-5x5-v0")
    env.reset(seed=0)
    grid = env.unwrapped.grid
    door = next(found for found in grid.grid if isinstance(found, Door))
    for edit in (
        lambda: grid.set(1, 1, Ball()),
        lambda: setattr(door, "is_open", True),
        lambda: setattr(env, "grid", Grid(5, 5)),
        lambda: setattr(env, "carrying", Ball()),
    ):
        with pytest.raises(Exception, match='backend="python"'):
            edit()
    with pytest.raises(ValueError, match="cannot stand"):
        env.agent_pos = (0, 0)
    for own in (grid.copy(), copy.deepcopy(grid), pickle.loads(pickle.dumps(grid))):
        assert type(own) is Grid and own == grid
        own.set(1, 1, Ball())
    env.agent_pos, env.agent_dir, env.max_steps = (3, 2), 1, 4
    assert env.step(2)[1:3] == (1 - 0.9 * (1 / 4), True)
