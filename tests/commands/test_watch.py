"""watch: follows a job from its growing traces, and ends with it."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest
from harness import COMMAND, ENV, LIBRARY, lines_marked, refusal, tfmemtrace, wait_until

# Each line on stdin moves it on, so that no test depends on how fast the machine is.
JOB = """\
    import os, select, sys, time
    kept = [bytearray(20 << 20)]

    def leak_until_told():
        while not select.select([0], [], [], 0.02)[0]:
            kept.append(bytearray(128 << 10))  # LEAK
        os.read(0, 1)

    leak_until_told()
    if os.fork() == 0:
        childs = bytearray(30 << 20)  # CHILD
        os.read(0, 1)
        os._exit(0)
    os.wait()
"""


@contextmanager
def started(command, env, **options):
    """Kills the process after a failure, or after two minutes, which ends any read from it."""
    with subprocess.Popen(command, env={**ENV, **env}, text=True, **options) as process:
        before = signal.signal(signal.SIGALRM, lambda *_: process.kill())
        signal.alarm(120)
        try:
            yield process
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, before)
            process.kill()


@pytest.fixture
def running(job):
    script = job.script(JOB)
    env = {"LD_PRELOAD": LIBRARY, "TFMEMTRACE_DIR": job.traces}
    with started([sys.executable, "-S", script], env, stdin=subprocess.PIPE) as process:
        wait_until(job.trace_files)
        yield process


def watch(job, **options):
    return started(
        [COMMAND, "watch", job.traces, "--interval", "100ms"], {"TERM": "xterm"}, **options
    )


def read_until(lines, *parts):
    for line in lines:
        assert "\x1b" not in line
        if all(part in line for part in parts):
            return
    pytest.fail(f"watch ended without showing {parts}")


def test_in_a_pipe_it_shows_growth_and_new_processes_until_the_job_ends(job, running):
    (leak,), (child,) = (lines_marked(job.folder / "train.py", mark) for mark in ("LEAK", "CHILD"))
    with watch(job, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        read_until(watcher.stdout, "/h  python", f"train.py:{leak}")
        print(file=running.stdin, flush=True)
        read_until(watcher.stdout, "30 MiB", f"train.py:{child}, child ")
        print(file=running.stdin, flush=True)
        assert "the job has ended" in watcher.communicate()[1]
        assert watcher.returncode == 0


def test_on_a_terminal_it_redraws_within_the_screen_and_sees_a_kill(job, running):
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 7, 90, 0, 0))
    shown = b""
    with watch(job, stdout=device) as watcher, open(screen, "rb", buffering=0) as output:
        os.close(device)
        with pytest.raises(OSError):  # A terminal's way to say that the other side is gone.
            while True:
                shown += output.read(4096)
                if shown.count(b"\x1b[H") >= 2:
                    running.kill()
        assert watcher.wait() == 0
    frames = shown.decode().split("\x1b[H")[1:]
    assert all(0 < frame.count("\n") < 7 for frame in frames)
    assert "died" in frames[-1] and "died" not in frames[0]


def test_a_finished_run_gets_one_frame_with_the_reports_verdict(runs):
    (trace,) = runs["renamed"].trace_files()
    frame = tfmemtrace("watch", trace, "--top", "1").stdout
    verdict = tfmemtrace("report", trace).stdout.split("\n\n")[0]
    assert frame.startswith(verdict) and frame.count("OWNER") == frame.count("/h  python") == 1
    assert "epoch 11" in frame and "\x1b" not in frame


@pytest.mark.parametrize("arguments", [["nowhere"], ["--interval", "0"]])
def test_bad_input(tmp_path, arguments):
    refusal(tfmemtrace("watch", *arguments, cwd=tmp_path, status=2))
