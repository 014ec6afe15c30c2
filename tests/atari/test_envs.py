"""The native Atari envs without a recipe, against ale-py's Gymnasium env. Frame by frame they are tested in Rust."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import ale_py.roms
import envyard
import gymnasium as gym
import numpy as np
import pytest
from atari.support import actions_for, assert_same_step, play_beside
from envyard._making import EnvConfig

ROMS = Path(ale_py.roms.__path__[0])
IN_WORKERS = """adventure backgammon blackjack casino darkchambers hangman haunted_house klax miniature_golf othello
    superman tic_tac_toe_3d video_checkers video_chess video_cube word_zapper""".split()


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("ALE/Breakout-v5", {}),
        ("Seaquest-v0", {"obs_type": "ram", "full_action_space": True}),
        ("VideoPinball-v4", {"obs_type": "grayscale", "mode": 2, "difficulty": 1}),
        ("PongNoFrameskip-v4", {"frameskip": (1, 9), "repeat_action_probability": 0.6}),
        ("QbertNoFrameskip-v0", {"frameskip": 7}),
        ("ALE/AirRaid-v5", {}),
        ("ALE/AirRaid-v5", {"obs_type": "grayscale", "frameskip": 1}),
        ("ALE/Skiing-v5", {"full_action_space": True}),
        ("ALE/DoubleDunk-v5", {"mode": 9}),
    ],
)
def test_equals_ale(env_id, arguments):
    arguments = {"max_num_frames_per_episode": 150, **arguments}
    ours = envyard.make_vec(env_id, 2, backend="native", **arguments)
    theirs = gym.make_vec(env_id, 2, vectorization_mode="sync", **arguments)
    assert play_beside(ours, theirs, 200, seed=41).sum() > 0


def test_every_id_of_ale_py_is_native_or_in_the_list():
    specs = [spec for spec in gym.registry.values() if spec.entry_point == "ale_py.env:AtariEnv"]
    native = [spec for spec in specs if spec.kwargs["game"] not in IN_WORKERS]
    assert len({spec.kwargs["game"] for spec in native}) == 88
    # One id of each game, and each kind of id in turn.
    for index, game in enumerate(sorted({spec.kwargs["game"] for spec in native})):
        kinds = [spec for spec in native if spec.kwargs["game"] == game]
        spec = kinds[index % len(kinds)]
        ours, ale = envyard.make_vec(spec.id, 1, backend="native"), ale_py.ALEInterface()
        ale.loadROM(ROMS / f"{game}.bin")
        assert ours.call("get_action_meanings") == ([action.name for action in ale.getMinimalActionSet()],)
        assert ours.single_observation_space.shape == (*ale.getScreenDims(), 3)
        for name, available in (("mode", ale.getAvailableModes()), ("difficulty", ale.getAvailableDifficulties())):
            with pytest.raises(ValueError, match=str(available).replace("[", r"\[")):
                envyard.make_vec(spec.id, 1, **{name: 255})


def test_single_env_gives_the_same_infos_and_pictures():
    ours, theirs = (library.make("ALE/Pong-v5", render_mode="rgb_array", obs_type="ram") for library in (envyard, gym))
    assert ours.reset(seed=3)[1] == theirs.reset(seed=3)[1]
    for _ in range(30):
        assert ours.step(2)[1:] == theirs.step(2)[1:]
    assert np.array_equal(ours.render(), theirs.render())
    assert ours.unwrapped.get_action_meanings() == theirs.unwrapped.get_action_meanings()


def test_ram_can_be_set():
    envs = envyard.make_vec("PongNoFrameskip-v4", 1)
    envs.reset(seed=0)
    (ram,) = envs.get_attr("ram")
    ram[0x0E] = 21
    envs.set_attr("ram", [ram])
    _, rewards, terminated, _, _ = envs.step(np.array([0]))
    assert (rewards[0], terminated[0]) == (21, True)


def test_each_env_can_have_its_own_arguments():
    each = [{"mode": 1, "frameskip": 2}, {"difficulty": 1}]
    theirs = gym.vector.SyncVectorEnv([lambda own=own: gym.make("ALE/Freeway-v5", **own) for own in each])
    play_beside(envyard.make_vec("ALE/Freeway-v5", 2, backend="native", env_kwargs=each), theirs, 40)


@pytest.mark.parametrize(("env_id", "arguments"), [("ALE/Klax-v5", {}), ("ALE/Pong-v5", {"continuous": True})])
def test_what_is_not_native_goes_to_ale_py(env_id, arguments):
    envs = envyard.make_vec(env_id, 1, **arguments)
    assert envs.backend == "python"
    envs.close()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frameskip": 0}, "frameskip"),
        ({"frameskip": (3, 3)}, "frameskip"),
        ({"obs_type": "gray"}, "obs_type"),
        ({"repeat_action_probability": 1.5}, "repeat_action_probability"),
        ({"frame_skip": 4}, "frame_skip"),
        ({"preprocess": "dqn"}, "gymnasium"),
        ({"preprocess": "ale", "frameskip": 4}, "frame_skip"),
        ({"preprocess": "ale", "obs_type": "ram"}, "obs_type"),
        ({"preprocess": "ale", "screen_size": 200}, "screen_size"),
        ({"preprocess": "ale", "stack_size": 0}, "stack_size"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        envyard.make_vec("ALE/Pong-v5", 1, **arguments)


def test_a_recipe_needs_an_atari_env():
    with pytest.raises(ValueError, match="Atari"):
        envyard.make_vec("CartPole-v1", 1, preprocess="ale")


def test_roms_are_recognised_by_checksum(tmp_path, monkeypatch):
    shutil.copy(ROMS / "pong.bin", tmp_path / "Video Olympics.a26")
    envyard.make_vec("ALE/Pong-v5", 1, roms=tmp_path).reset()
    monkeypatch.setenv("ENVYARD_ROMS", str(tmp_path))
    envyard.make_vec("ALE/Pong-v5", 1).reset()
    with pytest.raises(ValueError, match=r"ROM of breakout.*pip install ale-py"):
        envyard.make_vec("ALE/Breakout-v5", 1)
    with pytest.raises(ValueError, match="cannot read"):
        envyard.make_vec("ALE/Pong-v5", 1, roms=tmp_path / "missing")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rom: rom[:1000], "not 1000 bytes"),
        (lambda rom: rom * 99, "no ROM has more"),
        (lambda rom: rom[::-1], "MD5"),
    ],
)
def test_a_damaged_rom_is_refused(tmp_path, damage, message):
    (tmp_path / "pong.bin").write_bytes(damage((ROMS / "pong.bin").read_bytes()))
    with pytest.raises(ValueError, match=f"pong.bin is not the ROM of pong.*{message}"):
        envyard.make_vec("ALE/Pong-v5", 1, roms=tmp_path)


@pytest.mark.parametrize("preprocess", [None, "gymnasium", "ale", "train"])
@pytest.mark.parametrize("env_id", ["Breakout-v0", "ALE/JourneyEscape-v5", "ALE/Qbert-v5"])
def test_a_snapshot_of_any_step_replays_with_or_without_the_translator(env_id, preprocess, monkeypatch):
    options = {"preprocess": preprocess, "max_num_frames_per_episode": 170}
    envs = envyard.make_vec(env_id, 2, workers=1, **options)
    monkeypatch.setenv("ENVYARD_TRANSLATOR", "off")
    other = envyard.make_vec(env_id, 2, workers=2, **options)
    envs.reset(seed=5)
    actions = actions_for(envs, 80)
    results, snapshots = zip(*[(envs.step(action), envs.snapshot()) for action in actions])
    assert any(result[3].any() for result in results)
    for step, snapshot in enumerate(snapshots):
        assert np.array_equal(other.restore(snapshot)[0], results[step][0])
        for later in range(step + 1, len(actions) if step == 0 else min(step + 4, len(actions))):
            assert_same_step(other.step(actions[later]), results[later], f"step {later}, restored at {step}")


def test_a_snapshot_of_another_recipe_is_refused():
    envs = envyard.make_vec("ALE/Pong-v5", 1, preprocess="eval")
    envs.reset(seed=0)
    with pytest.raises(Exception, match="preprocess"):
        envyard.make_vec("ALE/Pong-v5", 1, preprocess="train").restore(envs.snapshot())


def test_the_command_line_plays_whole_games_of_pong():
    command = "run PongNoFrameskip-v4 --envs 16 --episodes 16 --set preprocess=eval --seed 0 --json".split()
    report = json.loads(subprocess.run([sys.executable, "-m", "envyard", *command], capture_output=True).stdout)
    assert (report["backend"], report["episodes"]) == ("native", 16)
    assert -21 <= report["mean_return"] <= -19


@pytest.mark.parametrize(
    "env", ["ALE/Pong-v5", "Breakout-v4 --set preprocess=train", "Adventure-v4 --set preprocess=ale"]
)
def test_conformance(env):
    result = subprocess.run([sys.executable, "-m", "envyard", "check", *env.split()], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_without_ale_py_the_error_says_how_to_get_roms(tmp_path):
    venv.create(tmp_path)
    with pytest.raises(Exception, match=r"has no ale-py.*pip install ale-py.*ENVYARD_ROMS"):
        envyard.make_vec("ALE/Pong-v5", 1, python=tmp_path)


# PR_SET_MDWE makes Linux refuse, for this process, to turn writable memory into executable memory.
PLAY = """
import ctypes, sys, zlib, numpy, envyard
if sys.argv[1] == "refused" and ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):
    sys.exit(77)
envs = envyard.make_vec("ALE/Seaquest-v5", 4, preprocess="ale")
envs.reset(seed=0)
print([zlib.crc32(envs.step(numpy.full(4, step % 18))[0]) for step in range(1000)])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses prctl")
def test_refused_executable_memory_changes_nothing():
    allowed, refused = (
        subprocess.run([sys.executable, "-c", PLAY, mode], capture_output=True) for mode in ("allowed", "refused")
    )
    if refused.returncode == 77:
        pytest.skip("this kernel cannot refuse executable memory")
    assert (refused.returncode, refused.stderr) == (0, b"")
    assert refused.stdout == allowed.stdout


def test_a_shard_gives_each_env_its_own_arguments():
    each = [{"frameskip": frames} for frames in (1, 2, 3, 5)]
    shard = EnvConfig("ALE/Pong-v5", {"num_envs": 4, "env_kwargs": each}).of_shard(range(1, 4))
    with envyard.VecEnv(shard, shard.build()) as envs:
        before = envs.reset(seed=0)[1]["episode_frame_number"]
        assert (envs.step([0] * 3)[4]["episode_frame_number"] - before).tolist() == [2, 3, 5]
