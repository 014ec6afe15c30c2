"""The pictures of Flatland show what its arrays say."""

import envyard
import numpy as np
import pytest

SIDE, BROKEN = 20, 5


def make(**options):
    return envyard.make_parallel("Flatland-v0", **{"render_mode": "rgb_array", "render_cell_size": SIDE, **options})


def cells(env):
    """The picture as [row, column, y, x, channel]."""
    rows, columns = env.grid.shape
    picture = env.render()
    margin = (picture.shape[1] - columns * SIDE) // 2
    return picture[: rows * SIDE, margin : margin + columns * SIDE].reshape(rows, SIDE, columns, SIDE, 3).swapaxes(1, 2)


def where(mask):
    return {tuple(cell) for cell in np.argwhere(mask).tolist()}


def drive(env, steps):
    for _ in range(steps):
        env.step(dict.fromkeys(env.agents, 2))
        yield env.trains


@pytest.mark.parametrize("rails", ["sparse", "random"])
def test_rails_leave_a_cell_by_the_sides_of_its_tile_in_every_episode(rails):
    env = make(rail_generator=rails, n_agents=1, x_dim=34, y_dim=26)
    for seed in range(3):
        env.reset(seed=seed)
        is_dark = cells(env).max(-1) < 160
        edges = [is_dark[:, :, 0], is_dark[..., -1], is_dark[:, :, -1], is_dark[..., 0]]
        for side, edge in enumerate(edges):
            np.testing.assert_array_equal(edge.any(-1), env.grid & (0x8888 >> side) != 0)


def test_trains_and_breakdowns_are_where_they_are():
    env = make(
        n_agents=12,
        n_cities=3,
        x_dim=40,
        malfunction_interval=60,
        malfunction_duration_min=2,
        malfunction_duration_max=5,
    )
    env.reset(seed=1)
    breakdowns = 0
    for trains in drive(env, 150):
        picture = cells(env)
        red, green, blue = np.moveaxis(picture, -1, 0)
        on_map = {tuple(cell) for cell in trains["position"].tolist() if cell[0] >= 0}
        broken = {tuple(cell) for cell in trains["position"][trains["state"] == BROKEN].tolist()}
        stations = {tuple(cell[:2]) for name in ("start", "target") for cell in env.timetable[name].tolist()}
        is_red = (red > 200) & (green < 70) & (blue < 70)
        is_colored = (
            np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue) > 70
        ) & ~is_red
        assert where(is_colored[:, :, 5:15, 5:15].sum((2, 3)) > 30) - stations == on_map - stations
        # The sign of a breakdown is at the train's top right corner.
        signs = where(is_red[:, :, :3, -4:].any((2, 3)))
        assert broken <= signs and bool(signs) == bool(broken)
        breakdowns += len(broken)
    assert breakdowns > 10


def test_a_region_is_a_cut_of_the_whole():
    whole, part = make(x_dim=50), make(x_dim=50, render_region=(4, 10, 20, 36))
    for env in (whole, part):
        env.reset(seed=0)
    np.testing.assert_array_equal(
        part.render()[: 20 * SIDE], whole.render()[4 * SIDE : 24 * SIDE, 10 * SIDE : 46 * SIDE]
    )


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_marked_cells_are_those_that_the_references_tree_visits(depth):
    pytest.importorskip("flatland.envs", reason="scripts/test runs this in .venvs/flatland, which has flatland-rl")
    import flatland_reference as reference

    options = {"n_agents": 3, "n_cities": 3, "x_dim": 36, "tree_depth": depth, "speed_ratios": {1.0: 1.0}}
    theirs, ours, plain = reference.generated(2, **options), make(render_tree=1, **options), make(**options)
    ours.reset(seed=2), plain.reset(seed=2)
    sizes = set()
    for _ in zip(drive(ours, 70), drive(plain, 70)):
        theirs.step(dict.fromkeys(range(3), 2))
        if 1 not in ours.agents:
            break
        visited = {(int(row), int(column)) for row, column, _ in theirs.dev_obs_dict[1]}
        assert where((cells(ours) != cells(plain)).any((2, 3, 4))) == visited
        sizes.add(len(visited))
    assert len(sizes) > 3


@pytest.mark.parametrize(("side", "pixels"), [(30, 840), (314, 1884), (1024, 4096)])
def test_a_cell_has_at_least_four_pixels(side, pixels):
    envs = envyard.make_parallel_vec("Flatland-v0", 1, x_dim=side, y_dim=side, render_mode="rgb_array")
    envs.reset(seed=0)
    assert envs.render()[0].shape[1:] == (pixels, 3) and envs.metadata["render_fps"] == 10


@pytest.mark.parametrize(
    "options",
    [
        {"render_cell_size": 1},
        {"render_cell_size": 10**9},
        {"render_cell_size": 9, "x_dim": 1024},
        {"render_region": (0, 0, 31, 5)},
        {"render_region": (0, 0, 0, 5)},
        {"render_region": (1, 2)},
        {"render_tree": 7},
        {"render_mode": "ansi"},
    ],
    ids=str,
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options)
