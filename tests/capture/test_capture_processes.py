"""One trace a process, and one line a run."""

import os
import shlex
import stat
import sys

import pytest
from facts import Facts
from harness import MIB, PROGRAMS
from numbered import live_by_number, run_script


def held_by_line(facts, script):
    return {
        facts.line_in(site.python, script): size // MIB
        for site, size in facts.live()
        if size >= MIB
    }


def test_each_process_of_a_run_has_its_own_trace(job):
    script = job.script("""\
        import os, sys
        if sys.argv[1:]:
            after_exec = bytearray(30 << 20)
            os._exit(0)
        parents = bytearray(10 << 20)
        os.chdir("/")
        if os.fork() == 0:
            del parents
            childs = bytearray(20 << 20)
            os.execv(sys.executable, [sys.executable, __file__, "again"])
        os.wait()
        os.system("true")
        print(os.getpid(), os.environ["TFMEMTRACE_RUN"], flush=True)
        os._exit(0)
    """)
    done = job.python("-S", script, TFMEMTRACE_DIR="traces")
    pid, run = done.stdout.split()
    traces = sorted(
        map(Facts, job.trace_files()), key=lambda f: max(held_by_line(f, script).values())
    )
    assert [held_by_line(facts, script) for facts in traces] == [{5: 10}, {9: 20}, {3: 30}]
    parent, child, replaced = processes = [facts.chunk.process for facts in traces]
    assert parent.pid == child.parent_pid == int(pid) and child.pid == replaced.pid
    assert [process.forked for process in processes] == [False, True, False]
    assert {process.run.decode() for process in processes} == {run}
    assert all(facts.chunk.HasField("end") for facts in traces)
    assert [facts.chunk.end.reason for facts in traces] == [0, 1, 0]  # Exit, exec, exit.


def test_helpers_leave_no_file_and_have_no_thread(job):
    done = job.run("sh", "-c", "ls / > /dev/null; grep Threads /proc/self/status")
    assert (done.stdout, done.stderr, os.listdir(job.folder)) == ("Threads:\t1\n", "", [])
    job.run("true", TFMEMTRACE_SAMPLE="exact")
    assert len(job.trace_files()) == 1


@pytest.mark.parametrize(("launcher", "traces"), [([], 1), (["sh", "-c", '"$@"; true', "sh"], 0)])
def test_the_users_own_script_has_a_trace_however_little_it_holds(job, launcher, traces):
    script = job.script("""
        import time
        for _ in range(150):
            bytearray(100_000)
            time.sleep(0.01)
    """)
    job.run(*launcher, sys.executable, "-S", script, TFMEMTRACE_SAMPLE="16K")
    assert len(job.trace_files()) == traces


def test_one_line_at_exit_says_what_to_run_next(job):
    script = job.script("""
        import os
        held = bytearray(300 << 20)
        if os.fork() == 0:
            more = bytearray(10 << 20)
        else:
            os.wait()
    """)
    done = job.run(sys.executable, "-S", script, TFMEMTRACE_DIR="")
    folder = job.folder / "tfmemtrace-traces"
    assert done.stderr == f"tfmemtrace: trace written. Next: tfmemtrace report {folder}\n"
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600] * 2


@pytest.mark.parametrize("name", ["a b/c'd $e", os.fsdecode(b"caf\xe9"), "x" * 255])
def test_odd_folders_and_run_names(job, name):
    job.traces = job.folder / name
    run = "../../" + name
    done = job.run(
        PROGRAMS / "scripted_heap", stdin=f"malloc 1 0 1 {8 * MIB}\n", TFMEMTRACE_RUN=run
    )
    (trace,) = job.trace_files()
    assert live_by_number(Facts(trace)) == {1: 8 * MIB}
    assert os.fsdecode(Facts(trace).chunk.process.run) == run
    assert shlex.split(done.stderr)[-1] == os.fsencode(job.traces).decode(errors="replace")


def test_a_trace_holds_only_the_settings_that_the_analysis_needs(job):
    facts = run_script(job, TFMEMTRACE_SAMPLE="exact", MALLOC_ARENA_MAX=3, TOKEN="hunter2")
    assert facts.notes("SETTING")["MALLOC_ARENA_MAX"] == "3"
    assert b"hunter2" not in facts.chunk.SerializeToString()
