"""The trace when the process dies, the writer falls behind, or the disk fails."""

import itertools
import signal
import statistics
import sys

import pytest
from facts import Facts
from harness import MIB, PROGRAMS, execute
from numbered import FAULTS, live_by_number, run_script, total

SCRIPTED = PROGRAMS / "scripted_heap"
START = f"malloc 1 0 1 {8 * MIB}"
# From here on the writer is stuck in a write.
STALL = [START, "sync", "stall 1", "stalled"]


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_a_dead_process_leaves_what_it_held(job, death):
    # Nothing here prompts the writer. The wait is long, for a loaded machine.
    lines = [START, f"malloc 2 1 3 {MIB}", "free 1 1", "sleep 1000", f"raise {death}"]
    facts = run_script(job, *lines, status=-death, TFMEMTRACE_SAMPLE="64K")
    assert live_by_number(facts) == {1: 8 * MIB, 2: 2 * MIB}
    assert not facts.chunk.HasField("end")
    system = facts.ticks()[-1].system
    assert 0 < system.rss and 0 < system.usage <= system.limit


def test_a_long_run_has_pulses_in_place_of_ticks_but_not_at_new_highs(job):
    script = job.script("""
        import mmap, time
        block = mmap.mmap(-1, 50 << 20, mmap.MAP_PRIVATE)
        time.sleep(33)
        for _ in range(50):
            block.write(b"x" * (1 << 20))  # Only the kernel's figures show that it grows.
            time.sleep(0.04)
    """)
    job.python("-S", script)
    facts = Facts(*job.trace_files())
    assert facts.chunk.pulse.time > 30_000 and facts.chunk.pulse.system.rss > 0
    times = [tick.time for tick in facts.ticks() if tick.time > 33_000]
    # A pulse between two ticks would put them 400 ms apart.
    assert statistics.median(later - time for time, later in itertools.pairwise(times)) < 300


@pytest.mark.parametrize("earlier_peak", [8 << 20, 3 << 30])
def test_the_allocation_that_kills_the_job_is_in_the_trace(job, earlier_peak):
    script = job.script(f"""\
        import os, time
        bytes({earlier_peak})
        time.sleep(1.1)  # Until the writer is idle.
        fatal = bytes(2 << 30)
        time.sleep(0.01)
        os.kill(os.getpid(), 9)
    """)
    job.python("-S", script, status=-9)
    report = job.report()
    finding = report["findings"][0]
    assert (finding["location"]["line"], finding["bytes"] // MIB) == (4, 2048)
    assert not report["complete"]


@pytest.mark.parametrize("mode", ["1", "exact"])
def test_a_stalled_disk_loses_allocations_but_no_free(job, mode):
    kept, burst = 300_000, 200_000
    fill = [f"malloc 2 {1 + first} 5000 64\nsync" for first in range(0, kept, 5000)]
    flood = [f"malloc 3 {1 + kept} {burst} 64", f"free 1 {kept + burst}"]
    lines = [*fill, *STALL, *flood, "stall 0", "sync", f"malloc 4 1 1 {MIB}"]
    facts = run_script(job, *lines, LD_PRELOAD=FAULTS, TFMEMTRACE_SAMPLE=mode)
    assert live_by_number(facts) == {1: 8 * MIB, 4: MIB}
    assert 0 < total(facts, "lost_allocations") < burst
    assert total(facts, "lost_bytes") == 64 * total(facts, "lost_allocations")
    report = job.report()
    assert report["verdict"] in ("inconclusive", "growing")  # By how long the filling took.
    assert any(
        "lost" in str(warning) or "dropped" in str(warning) for warning in report["warnings"]
    )


def test_a_lost_unmapping_is_no_leak(job):
    flood = ["unmap 8192 4096"] * 140_000
    lines = ["mmap 2 0 4096", *STALL, *flood, "unmap 0 4096", "stall 0"]
    facts = run_script(job, *lines, LD_PRELOAD=FAULTS)
    assert live_by_number(facts) == {1: 8 * MIB}
    assert total(facts, "lost_other") > 0


def test_a_disk_that_never_answers_does_not_hold_the_job(job):
    # Each of these blocks would wait for the writer, were it not known to be stuck.
    lines = [*STALL, f"churn 2 2000 {2**30}"]
    facts = run_script(job, *lines, LD_PRELOAD=FAULTS, timeout=100)
    assert live_by_number(facts) == {1: 8 * MIB}


def run_until_stopped(job, *prefix, **options):
    lines = [START, "sync", "churn 2 100000 100000", "sync"]
    done = job.run(*prefix, SCRIPTED, stdin="\n".join(lines), **options)
    (line,) = done.stderr.splitlines()
    assert done.stdout == "done\n" and line.startswith("tfmemtrace: tracing stopped: ")
    return line


@pytest.mark.parametrize("mode", ["adaptive", "exact"])
@pytest.mark.parametrize(
    "fault, reason",
    [
        ("full disk", "No space left on device"),
        ("no memory for the writer", "out of memory"),
        ("no threads", "cannot start the writer's thread"),
    ],
)
def test_a_fault_stops_tracing_with_one_line(job, mode, fault, reason):
    assert reason in run_until_stopped(job, LD_PRELOAD=FAULTS, FAULT=fault, TFMEMTRACE_SAMPLE=mode)


def test_a_limit_on_file_size_does_not_kill_the_job(job):
    assert "File too large" in run_until_stopped(job, "prlimit", "--fsize=100")


def test_a_folder_that_cannot_be_made(job):
    job.traces.write_text("a file")
    assert f"cannot create {job.traces}" in run_until_stopped(job)


def test_a_folder_that_is_deleted(job):
    script = job.script("""
        import os, shutil
        first = bytes(300 << 20)
        while not os.path.isdir("traces") or not os.listdir("traces"):
            pass
        shutil.rmtree("traces")
        second = bytes(300 << 20)
    """)
    (line,) = job.python("-S", script).stderr.splitlines()
    assert line.startswith("tfmemtrace: tracing stopped: ") and line.endswith("was deleted")


def test_a_closed_stderr_does_not_kill_the_job(job):
    script = job.script(f"""
        import os, subprocess
        reading, writing = os.pipe()
        os.close(reading)
        env = dict(os.environ, LD_PRELOAD={str(job.library)!r}, TFMEMTRACE_SAMPLE="nonsense")
        print(subprocess.run("true", stderr=writing, env=env).returncode)
    """)
    assert execute([sys.executable, script]).stdout == "0\n"


def test_short_writes_are_completed(job):
    facts = run_script(job, START, LD_PRELOAD=FAULTS, FAULT="short writes")
    assert live_by_number(facts) == {1: 8 * MIB}


def test_a_name_that_is_taken_is_left_alone(job):
    job.traces.mkdir()
    (job.folder / "precious").write_text("precious")
    plant = "ln -s ../precious traces/r.$$.tfmt; ln -s ../absent traces/r.$$.1.tfmt; "
    plant += 'echo old > traces/r.$$.2.tfmt; exec "$0"'
    job.run("sh", "-c", plant, SCRIPTED, stdin=START, TFMEMTRACE_RUN="r")
    assert (job.folder / "precious").read_text() == "precious"
    assert not (job.folder / "absent").exists()
    assert next(job.traces.glob("r.*.2.tfmt")).read_text() == "old\n"
    assert live_by_number(Facts(next(job.traces.glob("r.*.3.tfmt"))))[1] == 8 * MIB


def own_memory(job):
    (trace,) = job.trace_files()
    facts = Facts(trace)
    assert total(facts, "lost_allocations") == 0
    return max(tick.system.profiler for tick in facts.ticks()) * 1024, facts


def test_ever_new_native_stacks_take_bounded_memory(job):
    lines = [f"stacks {first} 2000\nsync" for first in range(0, 200_000, 2000)]
    job.run(SCRIPTED, stdin="\n".join(lines), TFMEMTRACE_SAMPLE="exact")
    assert own_memory(job)[0] < 16 * MIB  # To keep them all would take 80 MiB.


def test_forgetting_stacks_does_not_pass_for_the_jobs_growth(job):
    lines = [f"stacks {first} 200\nsync" for first in range(0, 60_000, 200)]
    job.run(SCRIPTED, stdin="\n".join(lines), TFMEMTRACE_SAMPLE="exact")
    samples = [tick.system for tick in own_memory(job)[1].ticks()]
    jobs_kib = [sample.rss - sample.rss_files - sample.profiler for sample in samples]
    low, *_, high = statistics.quantiles(jobs_kib[len(jobs_kib) // 2 :], n=10)
    assert high - low < 256  # A rise of this much would have the job sampled finely.


def test_ever_new_code_objects_take_bounded_memory(job):
    script = job.script("""
        import os
        for number in range(60000):
            exec(compile("held = bytes(70000)", f"<made {number}>", "exec"))
            if number % 500 == 0:
                try:
                    os.execv("/", ["/"])  # Waits for the writer.
                except OSError:
                    pass
    """)
    job.python("-S", script, TFMEMTRACE_SAMPLE="64K")
    size, facts = own_memory(job)
    assert len(facts.texts) > 60000
    assert size < 10 * MIB
