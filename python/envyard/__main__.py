"""The `envyard` command."""

import os
import signal
import sys

from . import _native


def main() -> None:
    """Runs the command line, with this interpreter for Python envs unless the user names another."""
    # Python's own handler would wait until Rust returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv, None if os.environ.get("ENVYARD_PYTHON") else sys.executable))


if __name__ == "__main__":
    main()
