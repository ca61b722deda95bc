"""Memory that allocations do not show is found, counted once, and blamed on the right line."""

import re
import tempfile
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import CHECKED_LIBRARY, MIB, Job, as_json, growing, tfmemtrace, words
from outside import STEP_BYTES, command_for, line_of

LEAKS = {
    "memfd": ("shared", "shared-memory"),
    "tmpfs": ("shared", "shared-memory"),
    "shared_anonymous": ("shared", "shared-memory"),
    "system_v": ("shared", "shared-memory"),
    "left_by_forks": ("shared", "shared-memory"),
    "left_by_commands": ("shared", "shared-memory"),
    "received": ("shared", "shared-memory"),
    "copied": ("host", "copy-on-write"),
    "pile_of_processes": ("host", "processes-pile-up"),
    "pile_of_threads": ("host", "threads-pile-up"),
    "touched": ("host", "pages-touched"),
    "no_reserve": ("host", "pages-touched"),
}
HEALTHY = [
    "untouched",
    "only_read",
    "released",
    "removed_by_parent",
    "attached_by_all",
    "mapped_dataset",
]
PARTS = "live kept_by_malloc kept_by_pools shared copied children stacks other".split()

Run = namedtuple("Run", "job report truth")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(job, kind):
        with command_for(kind) as command:
            truth = int(job.run(*command).stdout)
        return Run(job, job.report(), truth)

    jobs = {k: Job(tmp_path_factory.mktemp(k), CHECKED_LIBRARY) for k in [*LEAKS, *HEALTHY]}
    with ThreadPoolExecutor(4) as pool:  # They mostly sleep.
        return dict(zip(jobs, pool.map(run, jobs.values(), jobs), strict=True))


@pytest.mark.parametrize("kind", LEAKS)
def test_growth_has_its_line_and_cause(runs, kind):
    report = runs[kind].report
    first = report["findings"][0]
    assert report["verdict"] == "growing"
    assert (first["memory"], first["cause"]) == LEAKS[kind]
    assert first["location"]["line"] == line_of(kind)
    assert sum(finding["bytes"] for finding in growing(report)) < 1.2 * first["bytes"]


@pytest.mark.parametrize("kind", HEALTHY)
def test_what_takes_no_more_room_does_not_grow(runs, kind):
    assert runs[kind].report["verdict"] == "steady"
    assert runs[kind].report["footprint"]["bytes_per_second"] == 0


@pytest.mark.parametrize("kind", [*LEAKS, *HEALTHY])
def test_the_footprint_is_the_kernels(runs, kind):
    footprint = runs[kind].report["footprint"]
    # Batches that come and go are in the peak, and a child is measured a moment late.
    assert footprint["peak_bytes"] == pytest.approx(runs[kind].truth, rel=0.15, abs=12 * MIB)
    assert sum(footprint[part] for part in PARTS) == pytest.approx(footprint["bytes"], abs=10)
    assert min(footprint.values()) >= 0


def test_only_traces_are_left_in_their_folder(runs):
    for kind in ("left_by_forks", "left_by_commands", "removed_by_parent"):
        assert {path.suffix for path in runs[kind].job.traces.iterdir()} == {".tfmt"}


def test_small_mappings_count_by_their_resident_pages(job):
    with command_for("barely_touched") as command:
        job.run(*command)
    first = job.report()["findings"][0]
    assert first["location"]["line"] == line_of("barely_touched")
    assert first["bytes"] == pytest.approx(40 * STEP_BYTES, rel=0.15)


def test_a_file_that_a_child_fills_as_it_ends_is_counted(job):
    script = job.script("""
        import os, sys, time
        ballast = b"x" * 2**25
        if os.fork() == 0:
            file = os.open(sys.argv[1] + "/batch", os.O_WRONLY | os.O_CREAT)
            time.sleep(3)  # Until an empty file is seldom looked at.
            os.write(file, ballast[: 2**23])
            os._exit(0)
        for _ in range(100):
            bytearray(2**22)
            time.sleep(0.05)
        os.wait()
    """)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        job.python(script, folder)
    assert job.report()["footprint"]["shared"] == pytest.approx(8 * MIB, rel=0.05)
    # The child has the higher RSS, but the parent has worked for longer.
    assert "2 processes, judged from 0:00 to " in job.text()


def test_an_array_that_fits_gets_no_forecast(runs):
    report = runs["touched"].report
    assert any(row.startswith("capacity: 320 MiB") for row in report["findings"][0]["evidence"])
    assert report["seconds_to_limit"] is None


def test_every_view_shows_the_footprint(runs):
    job, report, _ = runs["tmpfs"]
    line = re.compile(r"Job \d+ MiB of [\d.]+ GiB = live \d+ MiB .*\+ shared \d+ MiB")
    assert line.search(job.text())
    assert line.search(words(tfmemtrace("watch", job.traces, COLUMNS=200).stdout))
    assert line.search(words(tfmemtrace("check", job.traces, status=1).stdout))
    assert as_json("check", job.traces, status=1)["footprint"] == report["footprint"]
    assert "job's footprint" in tfmemtrace("report", job.traces, "--format", "html").stdout
    assert report["footprint"]["bytes_per_second"] == pytest.approx(
        report["findings"][0]["bytes_per_second"], rel=0.3
    )


def test_threads_that_wait_count_for_the_pages_that_they_touch(job):
    script = job.script("""
        import mmap, threading, time
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        before = resident()
        for _ in range(1500):
            threading.Thread(target=lambda: time.sleep(600), daemon=True).start()
            time.sleep(0.002)
        print(resident() - before)
    """)
    grown = int(job.python(script).stdout)
    found = sum(finding["bytes"] for finding in growing(job.report()))
    assert found == pytest.approx(grown, rel=0.3)


def test_blocks_that_threads_keep_are_blamed_on_the_threads(job):
    script = job.script("""
        import threading, time
        def read():
            batch = b"x" * 2**20
            time.sleep(600)
        for _ in range(60):
            threading.Thread(target=read, daemon=True).start()
            time.sleep(0.04)
    """)
    job.python(script)
    first = job.report()["findings"][0]
    assert (first["cause"], first["location"]["line"]) == ("threads-pile-up", 4)
    assert any(
        re.fullmatch(r"threads: \d+ at train.py:7, and rising", r) for r in first["evidence"]
    )


def test_forks_that_come_faster_than_they_can_be_scanned_count(job):
    with command_for("pile_of_large_processes") as command:
        truth = int(job.run(*command).stdout)
    assert job.report()["footprint"]["peak_bytes"] == pytest.approx(truth, rel=0.15)
