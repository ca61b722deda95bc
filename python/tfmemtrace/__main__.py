"""The tfmemtrace command of a pip installation: becomes the real one, which is in bin/."""

from __future__ import annotations

import os
import signal
import sys


def _starting_environment() -> dict[bytes, bytes]:
    """Python may have added LC_CTYPE since, and the job should not see that."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    return {name: value for name, equals, value in entries if name and equals}


def main() -> None:
    command = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "tfmemtrace")
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command, [command, *sys.argv[1:]], _starting_environment())
    except OSError as error:
        print(f"tfmemtrace: error: cannot run {command}: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
