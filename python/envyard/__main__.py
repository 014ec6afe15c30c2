"""The `envyard` command."""

import os
import signal
import sys

from . import _native, _wheels


def main() -> None:
    """Runs the command line, with this interpreter for Python envs unless the user names another."""
    # Python's own handler would wait until Rust returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A file that we open must not take the place of a standard stream that is closed.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    try:
        native = _wheels.native_of(_native.env_of(sys.argv))
    except ImportError as error:
        sys.exit(f"error: {error}")
    others = _wheels.ids() if sys.argv[1:2] == ["list"] else []
    sys.exit(native.main(sys.argv, None if os.environ.get("ENVYARD_PYTHON") else sys.executable, others))


if __name__ == "__main__":
    main()
