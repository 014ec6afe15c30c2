"""The command loses nothing: not to a refusal, a full disk, a broken stream or Ctrl-C."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest
from support import ROOT, eventually

COMMANDS = {"cargo": [ROOT / "target/release/envyard"], "wheel": [sys.executable, "-m", "envyard"]}
through_both = pytest.mark.parametrize("command", COMMANDS)

ENVS = """
import time
import gymnasium as gym

class Diary(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(self, render_mode=None, broken=None, close_seconds=0, data=None):
        self.render_mode, self.broken, self.close_seconds = render_mode, broken, close_seconds

    def note(self, call):
        assert call != self.broken, "broken on purpose"
        with open("calls", "a") as calls:
            print(call, file=calls)

    def reset(self, *, seed=None, options=None):
        self.note("reset")
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.note("step")
        self.steps += 1
        time.sleep(0.002)
        return 0, 1.0, self.steps == 3, False, {}

    def render(self):
        self.note("render")

    def close(self):
        self.note("closing")
        time.sleep(self.close_seconds)
        self.note("closed")

gym.register("Diary-v0", Diary)
"""
DIARY = f"diary:Diary-v0 --python {sys.executable}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "diary.py").write_text(ENVS)
    (tmp_path / "calls").touch()
    return tmp_path


def start(words, command="cargo", **popen):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMANDS[command], *words.split()], **pipes | popen)


def finish(process):
    out, err = process.communicate(timeout=100)
    return process.returncode, out, err


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if path.name != "calls"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("CartPole-v1 --log old --record new --tensorboard old/board", "old/board"),
        ("CartPole-v1 --log no/folder --record old --tensorboard runs/1", "no/folder"),
        ("CartPole-v1 --log old --record new --tensorboard runs/1 --set autoreset_mode=Disabled", "autoreset"),
        (f"{DIARY} --log old --tensorboard runs/1 --set broken=reset", "on purpose"),
        (f"{DIARY} --log old --record dangling --set broken=render", "on purpose"),
        ("CartPole-v1 --log new --record ./new", "also the file of --log"),
        ("CartPole-v1 --log old --record hard", "also the file of --log"),
        ("CartPole-v1 --log dangling --record target", "also the file of --log"),
        ("--config env.toml --log env.toml", "also the file of --config"),
        ("--config env.toml --record soft", "also the file of --config"),
        (f"{DIARY} --log diary.py", "also the env's module"),
        (f'{DIARY} --log hard --set data={{"files":["old"]}}', "also the env's argument `data`"),
    ],
)
def test_a_refused_run_changes_no_file(folder, words, cause):
    (folder / "old").write_text("an earlier result")
    (folder / "env.toml").write_text('env = "CartPole-v1"')
    os.link("old", "hard"), os.symlink("env.toml", "soft"), os.symlink("target", "dangling")
    before = contents(folder)
    code, _, err = finish(start(f"run {words}"))
    assert (code, contents(folder)) == (1, before) and cause in err


def test_a_rom_is_no_output_but_an_earlier_log_beside_it_is(folder):
    import ale_py.roms

    rom = ale_py.roms.get_rom_path("pong").read_bytes()
    (folder / "game").write_bytes(rom)
    codes = [finish(start(f"run ALE/Pong-v5 --steps 1 --set roms=. --log {log}"))[0] for log in ("game", "log", "log")]
    assert codes == [1, 0, 0] and (folder / "game").read_bytes() == rom


def test_the_log_may_share_a_pipe_with_the_report_but_not_a_file(folder):
    assert finish(start("run CartPole-v1 --log /dev/stdout"))[1].startswith("episode,env,return,length\n0,0,")
    with open("out", "w") as out:
        code, _, err = finish(start("run CartPole-v1 --log out", stdout=out))
    assert code == 1 and "also standard output" in err


def test_a_shorter_log_replaces_a_longer_one_and_may_lie_beside_the_board(folder):
    for episodes in (20, 2):
        assert finish(start(f"run CartPole-v1 --episodes {episodes} --tensorboard runs --log runs/log"))[0] == 0
    assert len((folder / "runs/log").read_text().splitlines()) == 3


def limit_files(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit}


@through_both
def test_a_limit_on_file_size_is_an_error_and_leaves_whole_rows(folder, command):
    words = "run CartPole-v1 --episodes 200 --seed 0 --log"
    finish(start(f"{words} whole"))
    for size in (500, 505):
        code, _, err = finish(start(f"{words} cut", command, **limit_files(size)))
        cut = (folder / "cut").read_text()
        assert code == 1 and "cannot write cut" in err
        assert cut.endswith("\n") and (folder / "whole").read_text().startswith(cut) and len(cut) > size - 20


def test_it_leaves_whole_events_too(folder):
    assert finish(start("run CartPole-v1 --episodes 200 --tensorboard runs", **limit_files(1000)))[0] == 1
    data, end = next((folder / "runs").iterdir()).read_bytes(), 0
    while end < len(data):  # Each event has its length in front, and 16 bytes of framing.
        end += int.from_bytes(data[end : end + 8], "little") + 16
    assert end == len(data) > 900


@through_both
@pytest.mark.parametrize("fault", ["no reader", "full"])
def test_broken_streams_leave_the_exit_code_as_documented(command, fault):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe, open("/dev/full", "w") as full:
        broken = pipe if fault == "no reader" else full
        runs = ["run CartPole-v1 --set nope=1", "run --nope", "run CartPole-v1 --envs 65 --steps 1 --record film"]
        assert [finish(start(words, command, stderr=broken))[0] for words in runs] == [1, 2, 0]
        assert finish(start("list", command, stdout=broken, stderr=broken))[0] == (fault == "full")


@through_both
def test_the_log_never_takes_the_place_of_a_closed_stream(folder, command):
    closed = {"preexec_fn": lambda: os.closerange(0, 3)}
    assert finish(start("run CartPole-v1 --envs 65 --steps 1 --record film --log log", command, **closed))[0] == 0
    assert (folder / "log").read_text() == "episode,env,return,length\n"


def calls(folder, name):
    return (folder / "calls").read_text().split().count(name)


@through_both
@pytest.mark.parametrize(
    ("words", "how"),
    [
        ("run --steps 1000000 --log log", signal.SIGINT),
        ("run --steps 1000000 --log log", signal.SIGTERM),
        ("bench --seconds 1000", signal.SIGINT),
    ],
)
def test_a_signal_closes_every_env_and_then_ends_the_command(folder, command, words, how):
    process = start(f"{words} {DIARY} --envs 3 --workers 2 --set close_seconds=0.2", command)
    has_begun = eventually(lambda: calls(folder, "step") > 30, 60)
    process.send_signal(how)
    assert (has_begun, finish(process)[0], calls(folder, "closed")) == (True, -how, 3)
    if "log" in words:
        assert (folder / "log").read_text().endswith(",3.0,3\n")


def test_an_interrupted_native_run_reports_what_its_log_holds(folder):
    process = start("run CartPole-v1 --steps 1000000000 --log log --json")
    eventually(lambda: (folder / "log").exists() and (folder / "log").stat().st_size > 100, 60)
    process.send_signal(signal.SIGINT)
    code, out, _ = finish(process)
    assert (code, json.loads(out)["episodes"]) == (-signal.SIGINT, len((folder / "log").read_text().splitlines()) - 1)


def test_a_second_ctrl_c_does_not_wait_for_the_envs(folder):
    process = start(f"run {DIARY} --steps 1000000 --set close_seconds=30", stdout=None, stderr=subprocess.DEVNULL)
    eventually(lambda: calls(folder, "step"), 60)
    assert eventually(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, 20)
    assert (process.returncode, calls(folder, "closed")) == (-signal.SIGINT, 0)


def test_a_signal_that_the_shell_has_switched_off_stays_off(folder):
    process = start(f"run {DIARY} --steps 300", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    eventually(lambda: calls(folder, "step"), 60)
    process.send_signal(signal.SIGHUP)
    code, out, _ = finish(process)
    assert code == 0 and "300 steps" in out


def test_memory_does_not_grow_with_the_episodes():
    def peak_kib(steps):
        script = f"""
import sys
from envyard.__main__ import main
sys.argv[1:] = "run mock/StepCount-v0 --envs 1000 --set episode_length=1 --steps {steps}".split()
try:
    main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
        return int(subprocess.check_output([sys.executable, "-c", script]).split()[-1])

    # A million episodes would take 24 MB.
    assert peak_kib(2000) < peak_kib(20) + 8000
