"""Runs the suites, prints their tables, and with `--write` puts each between its markers in docs/benchmarks.md."""

import argparse
import importlib
import re
import warnings
from pathlib import Path

import headlines
from timing import PAGE, without_targets


def write(name: str, table: str) -> None:
    """Replaces what stands between `<!-- bench:NAME -->` and `<!-- /bench -->`."""
    place = re.compile(f"(?<=<!-- bench:{name} -->\n).*?(?=<!-- /bench -->)", re.DOTALL)
    text, count = place.subn(lambda _: without_targets(table) + "\n", PAGE.read_text(), count=1)
    if not count:
        raise SystemExit(f"{PAGE} lacks the marker <!-- bench:{name} -->")
    PAGE.write_text(text)


def main() -> None:
    suites = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suites)}; by default all")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for suite in arguments.suites or suites:
        for name, table in importlib.import_module(f"bench_{suite}").tables():
            print(f"\n{name}\n\n{table}", flush=True)
            if arguments.write:
                write(name, table)
    if arguments.write:
        headlines.draw()


if __name__ == "__main__":
    main()
