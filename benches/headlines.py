"""Draws the charts from the tables in docs/benchmarks.md, so that they show the figures that those hold."""

import math
import re
from collections.abc import Callable, Sequence
from xml.sax.saxutils import escape

from timing import PAGE, cells

# A bar's label and peer; then a table's marker, a pattern for its rows, and which ratio of a row counts.
# Where several rows match, the bar shows the least.
HEADLINES = [
    ("Flatland, tree observations", "flatland-rl", "flatland", "", 1),
    ("MiniGrid, the mean", "EnvPool", "minigrid", "MiniGrid:", 0),
    ("BabyAI, the mean", "EnvPool", "minigrid", "BabyAI:", 0),
    ("CartPole for SB3, 64 envs", "DummyVecEnv", "sb3", "CartPole", 0),
    ("CartPole, 8 envs", "Gymnasium's NumPy CartPole", "classic", r"CartPole-v1 \| 8 ", 0),
    ("CartPole, 64 envs", "Gymnasium's NumPy CartPole", "classic", r"CartPole-v1 \| 64 ", 0),
    ("Other classic envs, the least gain", "EnvPool", "classic", "(?!CartPole)", 0),
    ("Atari-57, the mean", "ALE's vector env, EnvPool", "atari", r"\d+ \| \d+ \| 57 ", 0),
    ("CartPole, 4,096 envs", "Gymnasium's NumPy CartPole", "classic", r"CartPole-v1 \| 4096 ", 0),
    ("LunarLander, 256 envs", "EnvPool", "box2d", r"LunarLander-v3 \| 256 ", 0),
    ("BipedalWalker, 256 envs", "EnvPool", "box2d", r"BipedalWalker-v3 \| 256 ", 0),
    ("HalfCheetah, 64 envs", "EnvPool", "mujoco", r"HalfCheetah-v5 \| Random \| 64 ", 0),
    ("Ant, 64 envs", "EnvPool", "mujoco", r"Ant-v5 \| Random \| 64 ", 0),
    ("MuJoCo in Python workers", "Gymnasium's vector envs", "workers", "Hopper|Walker", 0),
]
# For each table that has a chart: a pattern for the rows to show, their label as a format of the row's cells, and
# which ratio of a row counts.
FAMILIES = {
    "classic": (r"\S+ \| 64 ", "{0}", 0),
    "box2d": (r"\S+ \| 256 ", "{0}", 0),
    "mujoco": (r"\S+ \| Random \| 64 \| 1 ", "{0}", 0),
    "atari-games": ("", "{0}", 0),
    "minigrid": ("(MiniGrid|BabyAI):", "{0}", 0),
    "flatland": ("", "{0}", 1),
    "turns": ("", "{0}", 0),
    "workers": ("", "{0}, {1} envs", 0),
}
LEFT, WIDTH = 270, 390
Bar = tuple[float, str, str]
"""A ratio, its label, and a smaller line under that."""


def rows(marker: str, pattern: str) -> list[list[str]]:
    table = PAGE.read_text().partition(f"<!-- bench:{marker} -->\n")[2].partition("<!--")[0]
    return [cells(row) for row in table.splitlines()[2:] if re.match(rf"\| (?:{pattern})", row)]


def ratio(row: Sequence[str], which: int) -> float:
    return [float(found[1]) for cell in row if (found := re.fullmatch(r"\**([\d.]+)x\**", cell))][which]


def chart(bars: Sequence[Bar], ticks: Sequence[int], share: Callable[[float], float]) -> str:
    """Bars as SVG, the longest first. `share` says what part of the width a ratio takes."""
    pitch = 38 if any(note for _, _, note in bars) else 20
    bottom, parts = pitch * len(bars) + 10, []
    for tick in ticks:
        x = LEFT + round(WIDTH * share(tick))
        parts.append(f'<path d="M{x} 8V{bottom}" stroke="#d0d7de"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle" fill="#57606a">{tick}x</text>')
    for index, (times, label, note) in enumerate(sorted(bars, reverse=True)):
        y, width = pitch * index + 12, round(WIDTH * share(times))
        shown = f"{times:.0f}x" if times >= 10 else f"{times:.1f}x"
        small = f'<tspan x="{LEFT - 10}" dy="14" font-size="11" fill="#57606a">{escape(note)}</tspan>' if note else ""
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 12}" text-anchor="end">{escape(label)}{small}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{width}" height="{pitch * 3 // 4}" rx="2" fill="#2a7de1"/>',
            f'<text x="{LEFT + width + 6}" y="{y + pitch * 3 // 8 + 5}" font-weight="bold">{shown}</text>',
        ]
    size = f'width="{LEFT + WIDTH + 60}" height="{bottom + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def headlines() -> str:
    bars = [
        (min(ratio(row, which) for row in rows(marker, pattern)), label, peer)
        for label, peer, marker, pattern, which in HEADLINES
    ]
    return chart(bars, [1, 10, 100, 1000], lambda times: math.log10(times) / 3)


def family(marker: str, pattern: str, label: str, which: int) -> str:
    bars = [(ratio(row, which), label.format(*row), "") for row in rows(marker, pattern)]
    longest = max(bars)[0]
    return chart(bars, [1], lambda times: times / longest)


def draw() -> None:
    """Writes the files of docs/charts/."""
    charts = {"headlines": headlines(), **{marker: family(marker, *shown) for marker, shown in FAMILIES.items()}}
    for name, svg in charts.items():
        (PAGE.parent / "charts" / f"{name}.svg").write_text(svg)
