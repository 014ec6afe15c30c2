"""Snapshots of native envs with a right checksum and wrong contents."""

import math
import random
import struct
import zlib

import envyard
import numpy as np
import pytest

TOY_TEXT = ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4", "Blackjack-v1"]
CONTROL = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0"]


def sealed(body):
    return body + zlib.crc32(body).to_bytes(4, "little")


def play(envs, steps):
    envs.action_space.seed(0)
    for _ in range(steps):
        envs.step(envs.action_space.sample())


def count_refusals(envs, damaged_bodies, steps):
    """Each body is refused and leaves the pool as it was, or it plays and draws."""
    good, refusals = envs.snapshot(), 0
    for body in damaged_bodies:
        try:
            envs.restore(sealed(body))
        except envyard.SnapshotError:
            refusals += 1
            assert envs.snapshot() == good
            continue
        envs.render()
        play(envs, steps)
        envs.restore(good)
    return refusals


def with_byte(body, at, byte):
    return body[:at] + bytes([byte]) + body[at + 1 :]


@pytest.mark.parametrize(
    ("env", "options"),
    [
        *((env, {"filters": ["flatten"], "render_mode": "ansi"}) for env in TOY_TEXT),
        ("FrozenLake-v1", {"map_name": None, "filters": ["flatten"], "render_mode": "ansi"}),
        ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True, "filters": ["flatten"], "render_mode": "ansi"}),
        *((env, {}) for env in CONTROL),
    ],
)
def test_any_changed_byte_is_refused_or_plays(env, options):
    with envyard.make_vec(env, 1, backend="native", **options) as envs:
        envs.reset(seed=0)
        play(envs, 2)
        body = envs.snapshot()[:-4]
        bodies = (with_byte(body, at, byte) for at in range(len(body)) for byte in [0, 5, 0x20, 0x7F, 0xC0, 0xFF])
        assert count_refusals(envs, bodies, steps=6) > 0


@pytest.mark.parametrize("env", CONTROL)
def test_a_state_that_is_not_a_number_is_refused(env):
    with envyard.make_vec(env, 1, backend="native") as envs:
        [observation], _ = envs.reset(seed=0)
        body = envs.snapshot()[:-4]
        # MessagePack writes a float64 as 0xcb and eight bytes. These are the ones that the observation shows.
        floats = {at: struct.unpack_from(">d", body, at + 1)[0] for at in range(len(body) - 8) if body[at] == 0xCB}
        with np.errstate(over="ignore"):
            shown = [at + 1 for at, value in floats.items() if value and np.float32(value) in observation]
        bodies = [body[:at] + struct.pack(">d", math.nan) + body[at + 8 :] for at in shown]
        assert count_refusals(envs, bodies, steps=0) == len(bodies) > 0


def test_a_random_lake_is_replaced_by_the_saved_one():
    saved, restored = (envyard.make("FrozenLake-v1", map_name=None, render_mode="ansi") for _ in range(2))
    saved.reset(seed=0)
    restored.restore(saved.snapshot())
    assert restored.render() == saved.render()


@pytest.mark.parametrize("count", [700, pytest.param(30_000, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "options",
    [
        {"predict_conflicts": True, "rewards": "ecml2026", "line_length": 3, "n_cities": 3, "p_level_free": 1},
        {"observation": "global", "render_mode": "rgb_array", "render_cell_size": 2, "render_tree": 0},
    ],
)
def test_a_changed_byte_of_flatland_is_refused_or_plays(options, count):
    size = {"x_dim": 18, "y_dim": 18, "max_rail_pairs_in_city": 1, "n_agents": 4, "max_episode_steps": 40}
    with envyard.make_parallel_vec("Flatland-v0", 1, malfunction_interval=20, **size, **options) as envs:
        envs.reset(seed=2)
        play(envs, 34)
        body, rng = envs.snapshot()[:-4], random.Random(0)
        # Most bytes are words of the random generators, which begin with 0xce, and any of which would do.
        places = [at for at in range(len(body)) if 0xCE not in body[max(at - 4, 0) : at + 1]]
        values = [0, 1, 2, 3, 4, 6, 17, 0x7F, 0xC0, 0xC3, 0xFF]
        bodies = (with_byte(body, rng.choice(places), rng.choice(values)) for _ in range(count))
        assert 0 < count_refusals(envs, bodies, steps=7) < count
