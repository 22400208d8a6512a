"""The `conformal-ite` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the command that the process's arguments name, and return its exit status."""
    # The command handles interrupts itself, and would take Python's handler for the wish of a parent process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
