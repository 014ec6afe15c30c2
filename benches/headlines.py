"""Draws the README's chart from the tables in docs/, so that it shows the figures that they hold."""

import math
import re
from xml.sax.saxutils import escape

from timing import ROOT

# A bar's label and peer; then a table's marker, a pattern for its rows, and which bold ratio of a row counts.
# Where several rows match, the bar shows the least.
BARS = [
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
LEFT, DECADE, PITCH = 250, 130, 38


def ratio(docs: str, marker: str, rows: str, column: int) -> float:
    table = docs.partition(f"<!-- bench:{marker} -->\n")[2].partition("<!--")[0].splitlines()[2:]
    return min(float(re.findall(r"\*\*([\d.]+)x", row)[column]) for row in table if re.match(rf"\| (?:{rows})", row))


def draw() -> None:
    """Writes docs/headlines.svg."""
    docs = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    bars = sorted(((ratio(docs, *bar[2:]), *bar[:2]) for bar in BARS), reverse=True)
    bottom, parts = PITCH * len(bars) + 10, []
    for power in range(4):
        x = LEFT + DECADE * power
        parts.append(f'<path d="M{x} 8V{bottom}" stroke="#d0d7de"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle" fill="#57606a">{10**power}x</text>')
    for index, (times, label, peer) in enumerate(bars):
        y, width = PITCH * index + 14, round(DECADE * math.log10(times))
        shown = f"{times:.0f}x" if times >= 10 else f"{times:.1f}x"
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 10}" text-anchor="end">{escape(label)}</text>',
            f'<text x="{LEFT - 10}" y="{y + 24}" text-anchor="end" font-size="11" fill="#57606a">{escape(peer)}</text>',
            f'<rect x="{LEFT}" y="{y + 2}" width="{width}" height="22" rx="2" fill="#2a7de1"/>',
            f'<text x="{LEFT + width + 6}" y="{y + 18}" font-weight="bold">{shown}</text>',
        ]
    size = f'width="{LEFT + 3 * DECADE + 60}" height="{bottom + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    (ROOT / "docs/headlines.svg").write_text("\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"]))
