"""Runs a program's scenarios, and ends it with all that they keep still alive."""

import os
import time
from pathlib import Path


def busy_threads():
    busy = 0
    for task in Path("/proc/self/task").iterdir():
        try:
            name, _, fields = (task / "stat").read_text().rpartition(") ")
        except OSError:  # The thread has ended.
            continue
        busy += fields[0] != "S" and "(tfmemtrace" not in name
    return busy - 1  # This one.


def settle():
    """Waits for tf.data's threads to fill their buffers, however loaded the machine is."""
    quiet = 0
    while quiet < 10:
        time.sleep(0.02)
        quiet = 0 if busy_threads() else quiet + 1


def play(*scenarios):
    for scenario in scenarios:
        scenario()
    settle()
    os._exit(0)
