"""Runs programs under the preload, and the tfmemtrace command on their traces."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TFMEMTRACE_TEST_BUILD", ROOT / "build"))
LIBRARY = BUILD / "lib/libtfmemtrace.so"
COMMAND = Path(os.environ.get("TFMEMTRACE_TEST_COMMAND", BUILD / "bin/tfmemtrace"))
PROGRAMS = BUILD / "tests/bin"
MIB = 2**20

ENV = {name: value for name, value in os.environ.items() if not name.startswith("TFMEMTRACE_")}
ENV.pop("COLUMNS", None)  # It sets the width of reports, and xdist's workers have it.
ENV.update(NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="3")


def execute(command, *, cwd=None, status=0, timeout=300, stdin=None, **env):
    """Runs a command, and checks its exit status unless that is None."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**ENV, **{name: str(value) for name, value in env.items()}},
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    assert status is None or done.returncode == status, (done.returncode, done.stderr[-3000:])
    return done


def tfmemtrace(*arguments, **options):
    return execute([COMMAND, *arguments], **options)


def lines_marked(path, mark="LEAK"):
    """The numbers of the lines that end in a comment with this mark."""
    lines = Path(path).read_text().splitlines()
    return [n for n, line in enumerate(lines, 1) if line.endswith((f"# {mark}", f"// {mark}"))]


class Job:
    """A working folder with a folder of traces in it."""

    def __init__(self, folder):
        self.folder = folder
        self.traces = folder / "traces"

    def script(self, source, name="train.py"):
        path = self.folder / name
        path.write_text(textwrap.dedent(source))
        return path

    def run(self, *command, **options):
        preload = {"LD_PRELOAD": LIBRARY, "TFMEMTRACE_DIR": self.traces}
        return execute(command, cwd=self.folder, **{**preload, **options})

    def python(self, *arguments, **options):
        return self.run(sys.executable, *arguments, **options)

    def trace_files(self):
        return sorted(self.traces.glob("*.tfmt"))

    def report(self, *arguments):
        return json.loads(tfmemtrace("report", self.traces, "--format", "json", *arguments).stdout)
