"""tfmemtrace run stands in for the job: its output, signals and exit status."""

import json
import os
import signal
import subprocess
import sys

import pytest
from facts import Facts
from handwritten import leaky, report, write
from harness import COMMAND, ENV, LIBRARY, MIB, refusal, tfmemtrace, wait_until

INLINE = [sys.executable, "-S", "-c"]
WAITS = """
import select, signal, sys
signal.signal({0}, lambda *_: sys.exit(42))
kept = bytes(300 << 20)
print(flush=True)
while not select.select([0], [], [], 0.1)[0]:  # Python misses a signal that comes as it blocks.
    pass
"""


def run(job, *arguments, **options):
    return tfmemtrace("run", "--dir", job.traces, *arguments, cwd=job.folder, **options)


def start(job, *options, exits_on=signal.SIGTERM):
    """Returns once the job waits."""
    source = WAITS.format(int(exits_on))
    command = [COMMAND, "run", "--dir", job.traces, *options, "--", *INLINE, source]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process = subprocess.Popen(command, env=ENV, text=True, **pipes)
    assert process.stdout.readline() == "\n"
    return process


def await_writer(job):
    """Returns the running job's trace, once that has all that the job has done so far."""
    wait_until(job.trace_files)
    (trace,) = job.trace_files()
    wait_until(lambda: trace.stat().st_size)
    wanted = len(Facts(trace).ticks()) + 2  # The first may be under way already.
    wait_until(lambda: len(Facts(trace).ticks()) >= wanted)
    return trace


@pytest.mark.parametrize("status", [0, 2, 7])
def test_the_job_keeps_its_arguments_streams_and_status(job, status):
    source = f"import sys; kept = bytes(9 << 20); print(input(), sys.argv[1:]); sys.exit({status})"
    options = ["-o", "report.json", "--format", "json"]
    done = run(job, *options, *INLINE, source, "--top", "--", "", stdin="in", status=status)
    assert done.stdout == "in ['--top', '--', '']\n"
    assert json.loads((job.folder / "report.json").read_text())["complete"]
    (trace,) = job.trace_files()
    assert Facts(trace).chunk.symbols


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_is_passed_on(job, number):
    with start(job, exits_on=number) as process:
        process.send_signal(number)
        assert process.wait(60) == 42
        assert process.stdout.read().startswith(("INCONCLUSIVE", "STEADY"))


def test_a_killed_job_gets_a_report(job):
    with start(job, "--format", "json") as process:
        os.kill(Facts(await_writer(job)).chunk.process.pid, signal.SIGKILL)
        output, errors = process.communicate(timeout=60)
    result = json.loads(output)
    assert process.returncode == 128 + 9 and "signal 9" in errors and not result["complete"]
    assert any("died" in warning and "in use (" in warning for warning in result["warnings"])
    holder = result["peaks"][0]["holders"][0]
    assert (holder["location"]["line"], holder["bytes"] // MIB) == (4, 300)


def test_a_closed_pipe_does_not_cost_the_status(job):
    with start(job) as process:
        process.stdout.close()
        process.terminate()
        assert process.wait(60) == 42


def test_a_stopped_job_is_not_called_dead_nor_packed(job):
    with start(job) as process:
        trace = await_writer(job)
        pid = Facts(trace).chunk.process.pid
        os.kill(pid, signal.SIGSTOP)
        try:
            os.utime(trace, (0, 0))
            assert report(trace)["processes"][0]["ending"] == "running"
            assert "still running" in refusal(tfmemtrace("pack", trace, status=None))
        finally:
            os.kill(pid, signal.SIGCONT)
        process.communicate()


@pytest.mark.parametrize("command, status", [("no-such-command", 127), ("./plain.txt", 126)])
def test_a_command_that_cannot_start_gets_one_line(job, command, status):
    job.script("", "plain.txt")
    done = run(job, command, status=status)
    (line,) = done.stderr.splitlines()
    assert f"cannot run {command}" in line and done.stdout == ""


@pytest.mark.parametrize(
    "options",
    [
        ["--sample", "often"],
        ["--sample", "0"],
        ["-o", "missing/report.txt"],
        ["-o", "plain.txt/report.txt"],
        ["-o", "."],
        ["-o", "a.tfmt"],
    ],
)
def test_a_bad_option_is_refused_before_the_job_starts(job, options):
    job.script("", "plain.txt")
    refusal(run(job, *options, "--", "echo", "started", status=None))


def test_an_earlier_run_is_not_reported_as_this_one(job):
    write(job.traces / "first.7.tfmt", leaky())
    done = run(job, "true", TFMEMTRACE_RUN="first")
    assert done.stdout == "" and "no trace was written" in done.stderr


def test_the_library_goes_ahead_of_a_preloaded_allocator(job):
    tcmalloc = "libtcmalloc_minimal.so.4"
    source = "import os; kept = bytes(30 << 20); print(os.environ['LD_PRELOAD'])"
    done = run(job, "-o", "report.txt", *INLINE, source, LD_PRELOAD=tcmalloc)
    ours, theirs = done.stdout.strip().split(":")
    assert ours.endswith(LIBRARY.name) and theirs == tcmalloc
    (trace,) = job.trace_files()
    assert b"tcmalloc" in Facts(trace).chunk.process.allocator
    assert job.report()["peaks"][0]["holders"][0]["bytes"] // MIB == 30
