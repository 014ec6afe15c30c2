"""The `envyard` command."""

import os
import signal
import sys

from . import _native, _wheels


def main() -> None:
    """Runs the command line, with this interpreter for Python envs unless the user names another."""
    # Python's own handler would wait until Rust returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        native = _wheels.native_of(_native.env_of(sys.argv))
    except ImportError as error:
        sys.exit(f"error: {error}")
    others = _wheels.ids() if sys.argv[1:2] == ["list"] else []
    sys.exit(native.main(sys.argv, None if os.environ.get("ENVYARD_PYTHON") else sys.executable, others))


if __name__ == "__main__":
    main()
