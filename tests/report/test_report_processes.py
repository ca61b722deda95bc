"""Several processes in one report: children that are ended, and what may be added up."""

import json
import sys
import time

import pytest
from handwritten import LIMIT, definitions, leaky, report, run_of, steady, text, write
from harness import MIB, as_json, tfmemtrace, words

RATE = 10 * MIB  # Of leaky().


def child(pid, in_pool=True):
    first = definitions(pid=pid)
    first.process.parent_pid = 7
    first.process.start_unix_ms += 100
    if in_pool:
        file = text(first, "/usr/lib/python3.11/multiprocessing/process.py")
        first.frames.add(id=9, file=file, function=text(first, "_bootstrap"))
    return first


def holding(size, first):
    return run_of(lambda _: {2: size}, first, exits=False)


@pytest.fixture
def folder(tmp_path):
    def fill(*traces):
        for number, chunks in enumerate(traces):
            write(tmp_path / f"first.{number}.tfmt", chunks)
        return tmp_path

    return fill


def said(*arguments, **options):
    return words(tfmemtrace(*arguments, **options).stdout)


def test_workers_that_their_pool_ends_get_one_calm_note(folder):
    path = folder(steady(), *(holding(200 * MIB, child(pid)) for pid in (8, 9)))
    result = report(path)
    assert (result["warnings"], len(result["notes"]), result["complete"]) == ([], 1, False)
    assert "Peak" not in said("report", path)
    assert said("check", path).count("2 of the job's children") == 1


@pytest.mark.parametrize(
    ("size", "in_pool", "parent_exits"),
    [(LIMIT - MIB, True, True), (200 * MIB, False, True), (200 * MIB, True, False)],
    ids=["near the limit", "a launcher's job", "the parent died too"],
)
def test_other_deaths_are_shown_and_fail_once(folder, size, in_pool, parent_exits):
    children = (holding(size, child(pid, in_pool)) for pid in (8, 9))
    path = folder(run_of(lambda _: {2: MIB}, exits=parent_exits), *children)
    assert said("check", path, status=1).count("--allow-incomplete") == 1
    assert "child 8 of process 7: The process died" in said("report", path)
    assert said("report", path).count("Peak") == (2 if parent_exits else 3)


@pytest.mark.parametrize(("step", "most"), [(0, 300), (2, 300 + 2 * 69)], ids=["level", "growing"])
def test_the_footprint_of_a_launchers_job_is_taken_while_its_child_works(folder, step, most):
    launcher = run_of(lambda _: {2: 20 * MIB})
    for chunk in launcher[21:-1]:
        chunk.ticks[0].allocated_kib = 0
    first = child(8, in_pool=False)
    first.process.start_unix_ms += 2600
    worker = run_of(lambda number: {1: (280 + step * number) * MIB}, first)
    footprint = report(folder(launcher, [*worker[:71], worker[-1]]))["footprint"]
    assert footprint["bytes"] == footprint["peak_bytes"] == most * MIB


def test_one_leak_in_many_workers_is_one_entry_and_their_death_is_shown(folder):
    path = folder(steady(), *(leaky(child(pid), exits=False) for pid in range(8, 13)))
    result = report(path)
    assert len(result["warnings"]) == 5
    assert [finding["verdict"] for finding in result["findings"]].count("growing") == 5
    for shown in said("report", path), said("check", path, status=1):
        assert "500 MiB +176 GiB/h" in shown and "and 2 more" in shown and " 2. " not in shown


@pytest.mark.parametrize(("starts", "at_once"), [([0, 5], 2), ([0, 60], 1), ([0, 8, 16], 2)])
def test_only_processes_that_ran_together_add_up(folder, starts, at_once):
    path = folder(*(leaky(definitions(start=1000 + start, pid=start)) for start in starts))
    result = report(path)
    rates = [
        result["subsystems"][0]["bytes_per_second"],
        (LIMIT - 150 * MIB) / result["seconds_to_limit"],
        as_json("check", path, status=1)["bytes_per_second"],
        as_json("diff", path, path)["changes"][0]["after"]["bytes_per_second"],
    ]
    assert rates == pytest.approx([at_once * RATE] * 4, rel=0.01)
    assert len(result["notes"]) == (at_once < len(starts))


def test_traces_of_different_runs_get_a_warning(trace):
    paths = [trace(leaky(definitions(run=run)), f"{run}.7.tfmt") for run in ("one", "two")]
    (warning,) = report(*paths)["warnings"]
    assert "2 different runs (one, two)" in warning


def test_run_reports_the_peers_that_overlap_it(job):
    now = int(time.time())
    for pid, start in [(1, now - 2), (2, now - 600)]:
        write(job.traces / f"first.{pid}.tfmt", leaky(definitions(start=start, pid=pid)))
    options = ["--dir", job.traces, "--format", "json", "--user-code", "nowhere/"]
    command = [sys.executable, "-S", "-c", "kept = bytes(300 << 20)"]
    done = tfmemtrace("run", *options, "--", *command, TFMEMTRACE_RUN="first")
    result = json.loads(done.stdout)
    pids = [process["pid"] for process in result["processes"]]
    assert len(pids) == 2 and 1 in pids
    assert "leaving out 1 trace of run first" in done.stderr
    assert "--user-code 'nowhere/' matches no" in result["warnings"][0]
