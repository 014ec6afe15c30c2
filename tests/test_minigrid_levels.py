"""Every native MiniGrid and BabyAI level equals minigrid's, byte for byte."""

import random

import envyard
import gymnasium as gym
import pytest
from minigrid.core.constants import DIR_TO_VEC
from minigrid.utils.baby_ai_bot import BabyAIBot, DisappearedBoxError
from support import run_script, within

IDS = [name for name in gym.registry if name.startswith(("MiniGrid-", "BabyAI-")) and "-WFC-" not in name]
BABYAI = [name for name in IDS if name.startswith("BabyAI-")]
BOT_LOSES = ("KeyInBox", "Carrying")


class Pair:
    """A native env and the reference, which are compared after every call."""

    def __init__(self, name, **arguments):
        self.ours = envyard.make(name, backend="native", **arguments)
        self.theirs = gym.make(name, **arguments).unwrapped
        self.wins = 0

    def expect_same(self, ours, theirs):
        got, expected = (
            (it[0]["image"].tobytes(), it[0]["direction"], it[0]["mission"], *it[1:]) for it in (ours, theirs)
        )
        assert got == expected, f"seed {self.theirs.np_random_seed}, step {self.theirs.step_count}"

    def reset(self, seed=None):
        self.expect_same(self.ours.reset(seed=seed), self.theirs.reset(seed=seed))
        assert self.ours.grid.encode().tobytes() == self.theirs.grid.encode().tobytes(), f"seed {seed}"
        assert (self.ours.agent_pos, self.ours.max_steps) == (tuple(self.theirs.agent_pos), self.theirs.max_steps)

    def step(self, action):
        """Returns whether the episode has ended."""
        expected = self.theirs.step(action)
        self.expect_same(self.ours.step(int(action)), expected)
        self.wins += expected[1] > 0
        return expected[2] or expected[3]

    def play_at_random(self, seed, steps):
        rng = random.Random(seed)
        self.reset(seed)
        for _ in range(steps):
            if self.step(rng.randrange(self.theirs.action_space.n)):
                self.reset()

    def play_at_objects(self, seed, steps):
        """Is set down before one object after another. Walking at random would seldom meet any."""
        rng, env = random.Random(seed), self.theirs
        self.reset(seed)
        for _ in range(steps // 2):
            objects = [index for index, cell in enumerate(env.grid.grid) if cell and cell.type != "wall"]
            y, x = divmod(rng.choice(objects or [0]), env.width)
            direction, gap = rng.randrange(4), rng.choice([1, 1, 2])
            x, y = (int(part) for part in (x, y) - gap * DIR_TO_VEC[direction])
            if 0 < x < env.width - 1 and 0 < y < env.height - 1 and env.grid.get(x, y) is None:
                for each in (self.ours, env):
                    each.agent_pos, each.agent_dir = (x, y), direction
            if any(self.step(rng.randrange(2, env.action_space.n)) for _ in range(2)):
                self.reset()

    def play_as_bot(self, seed, steps):
        self.reset(seed)
        bot = BabyAIBot(self.theirs)
        for _ in range(steps):
            try:
                action = bot.replan()
            except (AssertionError, DisappearedBoxError):
                return
            if self.step(action):
                return


def test_all_ids_are_native():
    assert (len(IDS), len(BABYAI)) == (182, 99)
    assert {name for name in envyard.native_ids() if name.startswith(("MiniGrid-", "BabyAI-"))} == set(IDS)


def for_seeds(few):
    return pytest.mark.parametrize("seeds", [range(few), pytest.param(range(200), marks=pytest.mark.full)], ids=len)


@for_seeds(3)
@pytest.mark.parametrize("name", IDS)
def test_random_play_is_the_references(name, seeds):
    pair = Pair(name)
    assert pair.ours.action_space == pair.theirs.action_space
    for seed in seeds:
        # Most episodes are long, so only some seeds are played for long.
        pair.play_at_random(seed, 300 if seed % 50 == 0 else 25)
        pair.play_at_objects(seed, 200 if seed % 50 == 0 else 16)


@for_seeds(2)
@pytest.mark.parametrize("name", [name for name in BABYAI if not any(part in name for part in BOT_LOSES)])
def test_the_bots_play_is_the_references(name, seeds):
    pair = Pair(name)
    for seed in seeds:
        pair.play_as_bot(seed, 400)
    assert pair.wins >= len(seeds) // 2


@pytest.mark.parametrize(
    "name",
    [
        *("MiniGrid-DoorKey-5x5-v0", "MiniGrid-Fetch-8x8-N3-v0", "MiniGrid-GoToDoor-6x6-v0", "MiniGrid-MemoryS7-v0"),
        *("MiniGrid-GoToObject-6x6-N2-v1", "MiniGrid-PutNear-6x6-N2-v1", "MiniGrid-RedBlueDoors-6x6-v0"),
        *("MiniGrid-Unlock-v0", "MiniGrid-ObstructedMaze-1Dlhb-v0", "MiniGrid-Dynamic-Obstacles-6x6-v0"),
        *("BabyAI-KeyInBox-v0", "BabyAI-PutNextS5N2Carrying-v1", "BabyAI-PickupDistDebug-v0"),
        *("BabyAI-OpenDoorsOrderN4Debug-v1", "BabyAI-GoToSeqS5R2-v0", "BabyAI-MiniBossLevel-v0"),
    ],
)
def test_each_kind_of_task_is_won_as_in_the_reference(name):
    pair = Pair(name)
    pair.play_at_objects(0, 3000)
    assert pair.wins > 0


@pytest.mark.parametrize(
    ("name", "seed"),
    [("BabyAI-SynthS5R2-v0", 4), ("BabyAI-SynthS5R2-v0", 1741), ("BabyAI-PickupDist-v0", 19)],
    ids=["no room for an object", "no room for the agent", "walls count as grey objects"],
)
def test_the_references_rare_paths_are_followed(name, seed):
    Pair(name).play_at_random(seed, 20)


def test_missions_can_wait_for_the_action_done(tmp_path):
    # The reference reads the variable when it is imported.
    source = """
        from test_minigrid_levels import Pair
        for level in ("GoToLocal-v0", "MiniBossLevel-v0", "OpenDoorsOrderN2Debug-v1"):
            pair = Pair(f"BabyAI-{level}")
            pair.play_at_objects(0, 2000)
            for seed in range(10):
                pair.play_as_bot(seed, 100)
            assert pair.wins > 0
    """
    run_script(tmp_path, source, {"BABYAI_DONE_ACTIONS": "0"})


ARGUMENTS = [
    ("MiniGrid-Empty-5x5-v0", {"size": 40, "agent_start_pos": (3, 30), "agent_start_dir": 2, "agent_view_size": 11}),
    ("MiniGrid-Empty-8x8-v0", {"size": 3, "max_steps": 5}),
    ("MiniGrid-DoorKey-8x8-v0", {"size": 11, "see_through_walls": True, "max_steps": None}),
    ("MiniGrid-Dynamic-Obstacles-8x8-v0", {"size": 7, "n_obstacles": 5, "agent_start_pos": None}),
    ("MiniGrid-DistShift1-v0", {"width": 12, "height": 5, "strip2_row": 4, "agent_start_pos": None}),
    ("MiniGrid-Fetch-8x8-N3-v0", {"numObjs": 30, "agent_view_size": 3}),
    ("MiniGrid-FourRooms-v0", {"agent_pos": (9, 9), "goal_pos": [8, 9], "max_steps": 17}),
    ("MiniGrid-GoToDoor-5x5-v0", {"size": 13}),
    ("MiniGrid-GoToObject-6x6-N2-v1", {"size": 9, "numObjs": 18}),
    ("MiniGrid-KeyCorridorS4R3-v0", {"num_rows": 4, "obj_type": "box", "room_size": 5}),
    ("MiniGrid-LavaCrossingS9N1-v0", {"size": 21, "num_crossings": 50, "obstacle_type": "WALL"}),
    ("MiniGrid-LavaGapS5-v0", {"size": 12}),
    *(("MiniGrid-LockedRoom-v0", {"size": size}) for size in (13, 14, 24)),
    ("MiniGrid-MazeS9-v0", {"size": 25, "obstacle_type": "lava"}),
    ("MiniGrid-MemoryS7-v0", {"size": 21, "random_length": True, "agent_view_size": 5}),
    ("MiniGrid-MemoryS7-v0", {"size": 5}),
    ("MiniGrid-MultiRoom-N6-v0", {"minNumRooms": 1, "maxNumRooms": 9, "maxRoomSize": 6, "width": 40, "height": 22}),
    ("MiniGrid-ObstructedMaze-Full-v1", {"agent_room": (0, 1), "num_quarters": 3, "blocked": None}),
    ("MiniGrid-PutNear-6x6-N2-v1", {"size": 12, "numObjs": 7}),
    ("MiniGrid-RedBlueDoors-6x6-v0", {"size": 5}),
    ("BabyAI-GoTo-v0", {"room_size": 24, "num_rows": 2, "num_cols": 4, "num_dists": 150}),
    ("BabyAI-GoToRedBallGrey-v0", {"room_size": 6, "num_dists": 4, "max_steps": 9}),
    ("BabyAI-FindObjS5-v0", {"num_rows": 4, "num_cols": 4}),
    ("BabyAI-KeyCorridor-v0", {"obj_type": "key", "num_rows": 2}),
    ("BabyAI-OpenTwoDoors-v0", {"first_color": "grey", "second_color": "grey", "strict": True}),
    ("BabyAI-OpenDoorsOrderN2-v0", {"num_doors": 3}),
    ("BabyAI-Unlock-v1", {"room_size": 6, "num_rows": 1, "num_cols": 3}),
    ("BabyAI-PickupLoc-v0", {"room_size": 7, "implicit_unlock": False}),
    ("BabyAI-BossLevel-v0", {"room_size": 6, "num_rows": 2, "locked_room_prob": 1, "unblocking": False}),
    ("BabyAI-BossLevel-v0", {"action_kinds": ["open", "putnext"], "instr_kinds": ("seq",), "locations": False}),
]


@pytest.mark.parametrize(("name", "arguments"), ARGUMENTS)
def test_arguments_mean_what_they_do_in_the_reference(name, arguments):
    pair = Pair(name, **arguments)
    for seed in range(5):
        pair.play_at_random(seed, 30)
        pair.play_at_objects(seed, 30)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("MiniGrid-Fetch-5x5-N2-v0", {"numObjs": 9}, "no free cell"),
        ("MiniGrid-Fetch-5x5-N2-v0", {"numObjs": 10**12}, "no free cell"),
        ("MiniGrid-Empty-Random-5x5-v0", {"size": 3}, "no free cell"),
        ("MiniGrid-GoToObject-8x8-N2-v1", {"numObjs": 19}, "18 different objects"),
        ("MiniGrid-PutNear-6x6-N2-v1", {"numObjs": 5}, "no free cell"),
        ("MiniGrid-MultiRoom-N6-v0", {"width": 8, "height": 8}, "do not fit"),
        ("MiniGrid-Empty-5x5-v0", {"agent_start_pos": (0, 0)}, "starts in a wall"),
        ("MiniGrid-DistShift1-v0", {"strip2_row": 7}, "outside the grid"),
        ("BabyAI-GoToObj-v0", {"room_size": 3}, "no free cell"),
        ("BabyAI-GoToLocal-v0", {"num_dists": 30}, "no free cell|out of reach"),
        ("BabyAI-OpenDoorsOrderN4-v0", {"num_doors": 5}, "no wall left"),
        ("BabyAI-Unlock-v1", {"num_rows": 1, "num_cols": 1}, "no wall left"),
        ("BabyAI-BossLevel-v0", {"num_rows": 1, "num_cols": 1, "locked_room_prob": 1}, "no second room"),
        ("BabyAI-BossLevel-v0", {"num_dists": 0, "locked_room_prob": 0, "action_kinds": ["pickup"]}, "no object suits"),
        ("BabyAI-OpenDoor-v0", {"num_cols": 2}, "leads to no room"),
    ],
)
def test_arguments_that_allow_no_level_fail_quickly(make_vec, name, arguments, cause):
    with within(10), pytest.raises(envyard.EnvError, match=f"no level could be generated.*({cause})"):
        make_vec(name, 64, **arguments).reset(seed=0)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("MiniGrid-PutNear-6x6-N2-v1", {"numObjs": 1}, "`numObjs` must be at least 2"),
        ("MiniGrid-MemoryS7-v0", {"size": 8}, "`size` must be odd"),
        ("MiniGrid-Empty-5x5-v0", {"agent_view_size": 4}, "`agent_view_size` must be odd"),
        ("MiniGrid-Empty-5x5-v0", {"max_steps": 0}, "max_steps.*positive"),
        ("MiniGrid-MazeS9-v0", {"obstacle_type": "water"}, "obstacle_type.*lava"),
        ("MiniGrid-Unlock-v0", {"room_size": 5}, "unknown argument `room_size`"),
        ("BabyAI-Synth-v0", {"locations": True}, "unknown argument `locations`"),
    ],
)
def test_bad_arguments_are_named(name, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        envyard.make(name, **arguments)


@pytest.mark.parametrize("arguments", [{"agent_view_size": 65}, {"screen_size": 300}])
def test_what_is_not_native_runs_in_python(arguments):
    with envyard.make("MiniGrid-Empty-5x5-v0", **arguments) as env:
        assert env.backend == "python"
