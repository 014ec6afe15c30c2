"""Plays a script in ale-py, and reports the state after each line that runs the game.

The script comes on stdin. Each report is eight little-endian 32-bit integers.
With `--whole`, RAM and the screen follow.
"""

import struct
import sys
import zlib

import ale_py

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
ale = ale_py.ALEInterface()
whole = "--whole" in sys.argv

with open(sys.argv[1], "wb") as reports:
    for line in sys.stdin:
        command, _, argument = line.rstrip("\n").partition(" ")
        reward = 0
        if command == "poke":
            ale.setRAM(*map(int, argument.split()))
            continue
        if command == "load":
            seed, mode, difficulty, stickiness, max_frames, path = argument.split(" ", 5)
            ale.setInt("random_seed", int(seed))
            ale.setFloat("repeat_action_probability", float(stickiness))
            ale.setInt("max_num_frames_per_episode", int(max_frames))
            ale.loadROM(path)
            ale.setMode(int(mode))
            ale.setDifficulty(int(difficulty))
        elif command == "reset" or ale.game_over():
            ale.reset_game()
        else:
            reward = ale.act(ale_py.Action(int(argument)))
        ram, screen = ale.getRAM(), ale.getScreen()
        ending = ale.game_over(with_truncation=False) + 2 * ale.game_truncated()
        counters = ale.getEpisodeFrameNumber(), ale.getFrameNumber()
        checksums = zlib.crc32(ram), zlib.crc32(screen)
        reports.write(struct.pack("<2I6i", *checksums, reward, ale.lives(), ending, *counters, screen.size))
        if whole:
            reports.write(ram.tobytes() + screen.tobytes())
