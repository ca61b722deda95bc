"""What the installation tests share."""

import json
import sys

from harness import execute, lines_marked

LEAK = """\
import time


def train():
    kept = []
    for _ in range(150):
        kept.append(b"x" * 2**20)  # LEAK
        time.sleep(0.01)
"""


def first_line(report):
    """The file and line of the first finding, which has to be growing."""
    assert report["verdict"] == "growing", report
    location = report["findings"][0]["location"]
    return location["file"], location["line"]


def run_and_report(command, folder, *job, **env):
    output = folder / "report.json"
    execute([command, "run", "--format", "json", "-o", output, "--", *job], cwd=folder, **env)
    return json.loads(output.read_text())


def check_finds_leak(command, folder, **env):
    script = folder / "train.py"
    script.write_text(LEAK + "train()\n")
    report = run_and_report(command, folder, sys.executable, script, **env)
    assert first_line(report) == (str(script), *lines_marked(script))
    assert not [warning for warning in report["warnings"] if "Unavailable" in warning]
