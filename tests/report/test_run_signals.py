"""However a signal is sent to `tfmemtrace run`, the job gets it once."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import COMMAND, ENV, wait_until

CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
LAST = signal.SIGRTMAX
# Prints each signal as it comes, so that a second delivery does not merge with the first.
LISTENS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
if sys.argv[1:]:
    os.setpgid(0, 0)
print(os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(signal.valid_signals()).si_signo, flush=True)
"""
SLEEPS = "import os, time; print(os.getpid(), flush=True); time.sleep(100)"


@contextmanager
def running(job, source, *arguments, prefix=()):
    command = [*prefix, COMMAND, "run", "--dir", job.traces, "-o", os.devnull, "--"]
    command += [sys.executable, "-S", "-c", source, *arguments]
    with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, preexec_fn=os.setpgrp) as run:
        run.job = int(run.stdout.readline())
        try:
            yield run
        finally:
            if run.poll() is None:
                os.kill(run.job, signal.SIGKILL)
                run.send_signal(signal.SIGCONT)


def heard(run, expected):
    """The signals that the job got: `expected` many, and any that `run` has yet to pass on."""
    numbers = [int(run.stdout.readline()) for _ in range(expected)]
    run.send_signal(LAST)
    while (number := int(run.stdout.readline())) != LAST:
        numbers.append(number)
    return numbers


def children(parent):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text(errors="replace"):
                found.append(int(status.parent.name))
    return found


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_that_can_be_caught_arrives_once(job, send):
    with running(job, LISTENS) as run:
        for number in CATCHABLE[:-1]:
            send(run.pid, number)
            assert int(run.stdout.readline()) == number
        assert heard(run, 0) == []


def test_a_signal_to_each_process_arrives_once(job):
    with running(job, LISTENS) as run:
        everyone = [*children(run.pid), run.pid]
        for pid in everyone:
            os.kill(pid, signal.SIGTERM)
        assert heard(run, 1) == [signal.SIGTERM]
        run.send_signal(signal.SIGTERM)
        assert heard(run, 1) == [signal.SIGTERM]


def test_a_signal_to_the_child_and_then_the_group_arrives_once(job):
    """That is what `timeout` does."""
    with running(job, LISTENS) as run:
        for _ in range(5):
            run.send_signal(signal.SIGTERM)
            os.killpg(run.pid, signal.SIGTERM)
            assert heard(run, 1) == [signal.SIGTERM]


def test_a_job_that_has_left_the_group_still_hears(job):
    with running(job, LISTENS, "leave") as run:
        os.killpg(run.pid, signal.SIGTERM)
        assert heard(run, 1) == [signal.SIGTERM]


def helpers_of(run):
    """The witness, and then the lookout."""
    wait_until(lambda: len(children(run.pid)) == 3)
    helpers = set(children(run.pid)) - {run.job}
    wait_until(lambda: any(os.getpgid(pid) == pid for pid in helpers))
    return sorted(helpers, key=lambda pid: os.getpgid(pid) == pid)


def has_pending(pid):
    return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{pid}/status").read_text()


def test_a_stop_that_a_resume_has_cancelled_is_not_sent_again(job):
    with running(job, LISTENS) as run:
        witness, _ = helpers_of(run)
        os.kill(witness, signal.SIGSTOP)  # As if a busy machine had no time for it.
        wait_until(lambda: state(witness) == "T")
        os.killpg(run.pid, signal.SIGTSTP)
        assert int(run.stdout.readline()) == signal.SIGTSTP
        wait_until(lambda: not has_pending(run.pid))
        os.killpg(run.pid, signal.SIGCONT)
        assert heard(run, 1) == [signal.SIGCONT]


def test_the_witness_goes_by_the_jobs_name(job):
    with running(job, SLEEPS) as run:
        witness, _ = helpers = helpers_of(run)
        wait_until(lambda: b"witness: " in Path(f"/proc/{witness}/cmdline").read_bytes())
        name = Path(f"/proc/{witness}/cmdline").read_text()
        assert SLEEPS in name and " run " not in name
    assert not any(Path(f"/proc/{pid}").exists() for pid in helpers)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGXCPU])
def test_run_dies_by_the_signal_that_ended_the_job(job, send, number):
    with running(job, SLEEPS, prefix=["env", "--default-signal", "prlimit", "--core=0"]) as run:
        send(run.pid, number)
        assert run.wait(60) == -number


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_run_stops_and_goes_on_with_the_job(job, send):
    with running(job, SLEEPS) as run:
        send(run.pid, signal.SIGTSTP)
        wait_until(lambda: state(run.pid) == state(run.job) == "T")
        send(run.pid, signal.SIGCONT)
        wait_until(lambda: state(run.pid) == state(run.job) == "S")


def test_ctrl_c_ends_a_shells_loop_after_the_report(job):
    source = "import time; held = bytes(300 << 20); print('ready', flush=True); time.sleep(100)"
    loop = 'for i in 1 2; do "$0" run --dir "$1" -- "$2" -S -c "$3"; done'
    words = ["env", "--default-signal=INT", "bash", "-c", loop, COMMAND, job.traces]
    shell, terminal = pty.fork()
    if shell == 0:
        os.execvpe("env", [*words, sys.executable, source], ENV)
    output = b""
    while b"ready" not in output:
        output += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"to see more" not in output:
        output += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1]) == -signal.SIGINT
    assert output.count(b"KeyboardInterrupt") == 1
    os.close(terminal)
