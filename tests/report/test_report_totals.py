"""Exact totals have to be level for a verdict of steady, and forecasts start from their peaks."""

import os
import shutil
import socket

import pytest
from facts import Chunk
from handwritten import (
    LEAK_LINE,
    LEVEL_LINE,
    LIMIT,
    TICKS,
    called_through,
    definitions,
    framed,
    growing_lines,
    leaky,
    report,
    run_of,
    steady,
    text,
    write,
)
from harness import MIB, as_json, growing, refusal, tfmemtrace


def with_more(chunks, *fields):
    """Adds 4 MiB a tick to those figures of the system."""
    for number, chunk in enumerate(chunks[1:-1]):
        for field in fields:
            system = chunk.ticks[0].system
            setattr(system, field, getattr(system, field) + 4096 * number)
    return chunks


def test_resident_memory_that_no_owner_explains_is_a_finding(trace):
    (finding,) = growing(report(trace(with_more(steady(), "rss", "usage"))))
    assert (finding["cause"], finding["location"]) == ("unseen-memory", None)
    assert finding["bytes_per_second"] == pytest.approx(40 * MIB, rel=0.05)


@pytest.mark.parametrize(
    ("reserved", "is_unseen"),
    [(lambda number: 8 * number, False), (lambda number: number, True), (lambda _: 800, True)],
    ids=["grows", "grows too little", "stands still"],
)
def test_pages_that_a_growing_pool_may_have_touched_are_not_unseen(trace, reserved, is_unseen):
    first = definitions()
    first.memories.add(id=1, name=text(first, "pool"), kind="HOST_POOL")
    chunks = with_more(steady(first), "rss", "usage")
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].totals.add(memory=1, reserved=reserved(number) * MIB)
    assert report(trace(chunks))["verdict"] == ("growing" if is_unseen else "inconclusive")


def test_a_small_leak_does_not_explain_a_large_rise(trace):
    result = report(trace(with_more(leaky(), "rss", "usage")))
    assert growing_lines(result) == [None, LEAK_LINE]


def test_free_heap_that_creeps_up_is_fragmentation(trace):
    chunks = with_more(run_of(lambda _: {2: 4096 * MIB}), "rss", "usage", "heap_free")
    result = report(trace(chunks))
    assert result["verdict"] == "fragmented"
    assert result["findings"][0]["bytes_per_second"] == pytest.approx(40 * MIB, rel=0.05)


@pytest.mark.parametrize(
    ("mebibytes", "line"),
    [
        (lambda number: 4 * min(number, 60), None),
        (lambda number: 300 * (number == 10), None),
        (lambda number: 300 * (number % 10 == 5), LEAK_LINE),
        (lambda number: 1500 * (number == 10), LEAK_LINE),
    ],
    ids=["never falls", "fell a little", "keeps falling", "fell by as much"],
)
def test_a_line_is_blamed_only_for_holes_that_it_can_have_left(trace, mebibytes, line):
    chunks = run_of(lambda number: {1: mebibytes(number) * MIB, 2: 50 * MIB})
    for number, chunk in enumerate(chunks[1:-1]):
        system = chunk.ticks[0].system
        system.heap_free = 20 * 1024 * max(0, number - 20)
        system.rss += system.heap_free
    (found,) = [each for each in report(trace(chunks))["findings"] if each["bytes_per_second"]]
    assert (found["cause"], (found["location"] or {}).get("line")) == ("fragmentation", line)


@pytest.mark.parametrize(
    ("counted", "first", "full", "between", "found"),
    [
        (200, (300, 500), (420, 520), (300, 620), [200]),
        (200, (300, 620), (420, 640), (300, 620), []),
        (100, (420, 520), (420, 520), (420, 640), []),
    ],
    ids=["a buffer's pages", "other pages that stay", "other pages while nothing is freed"],
)
def test_what_was_freed_since_the_heap_was_counted_is_part_of_it(
    trace, counted, first, full, between, found
):
    """The pairs are MiB of live bytes and of RSS."""
    points = [first, *(between if number % 10 != 5 else full for number in range(TICKS))]
    chunks = run_of(lambda number: {1: points[number][0] * MIB})
    for (_, rss), chunk in zip(points, chunks[1:-1], strict=True):
        chunk.ticks[0].system.rss, chunk.ticks[0].system.heap_free = rss * 1024, counted * 1024
    findings = report(trace(chunks))["findings"]
    assert [each["bytes"] / MIB for each in findings if each["cause"] == "fragmentation"] == found


@pytest.mark.parametrize("leak", [0, MIB // 8])
def test_free_heap_that_creeps_up_counts_in_the_forecast(trace, leak):
    chunks = with_more(leaky(step=leak), "rss", "usage", "heap_free")
    result = report(trace(chunks))
    room = LIMIT - 1024 * chunks[-2].ticks[0].system.usage
    assert result["verdict"] == ("growing" if leak else "fragmented")
    assert result["seconds_to_limit"] == pytest.approx(room / (40 * MIB + 10 * leak), rel=0.05)
    assert "At this rate the 1.0 GiB memory limit is reached" in result["summary"]


@pytest.mark.parametrize("holes", [-0.5, 0.1, 0.9])
def test_the_forecast_has_the_holes_that_a_leak_leaves_but_not_those_that_it_fills(trace, holes):
    chunks = leaky()
    for number, chunk in enumerate(chunks[1:-1]):
        system = chunk.ticks[0].system
        system.heap_free = 60 * 1024 + int(holes * 1024 * number)
        system.rss = system.usage = system.rss + system.heap_free
    result = report(trace(chunks))
    room, rate = LIMIT - 1024 * system.usage, 10 * MIB * (1 + max(holes, 0))
    assert growing_lines(result) == [LEAK_LINE]
    assert result["seconds_to_limit"] == pytest.approx(room / rate, rel=0.04)
    assert ("the findings are +35 GiB/h of it" in result["summary"]) == (holes == 0.9)


def test_a_buffer_that_is_given_back_to_malloc_adds_nothing_to_the_rate_of_creep(trace):
    chunks = run_of(lambda number: {2: 500 * MIB - 12 * MIB * max(0, number - 70)}, exits=False)
    for number, chunk in enumerate(chunks[1:]):
        system = chunk.ticks[0].system
        heap = (500 + 4 * number) * 1024
        system.heap_free, system.rss, system.usage = heap - system.rss, heap, heap
    (finding,) = [each for each in report(trace(chunks))["findings"] if each["bytes_per_second"]]
    assert finding["cause"] == "fragmentation"
    assert finding["bytes_per_second"] == pytest.approx(40 * MIB, rel=0.05)


@pytest.mark.parametrize("size", [40 * MIB, 200 * MIB])
def test_a_leak_does_not_hide_a_larger_rise_that_is_not_proven(trace, size):
    result = report(trace(run_of(lambda n: {1: n * MIB, 2: size * max(0, n - 94) // 6})))
    assert growing_lines(result) == [LEAK_LINE]
    warned = [f"memory at train.py:{LEVEL_LINE} rose" in each for each in result["warnings"]]
    assert warned == ([True] if size > 100 * MIB else [])


def test_watch_warns_of_free_heap_that_creeps_up(tmp_path):
    first = definitions(pid=os.getpid())  # So that it passes for a running job.
    first.process.host = socket.gethostname().encode()
    chunks = with_more(steady(first), "rss", "usage", "heap_free")
    path = write(tmp_path / "job.tfmt", chunks[:-1])
    (tmp_path / "end").write_bytes(framed(chunks[-1]))
    warn = ["--warn-at", "1h", "--on-warn", "cat end >> job.tfmt"]
    said = tfmemtrace("watch", *warn, path, cwd=tmp_path, timeout=60).stderr
    assert "heading for its memory limit" in said and "freed memory that malloc keeps" in said


def test_mapped_files_are_no_growth(trace):
    assert report(trace(with_more(steady(), "rss", "rss_files")))["verdict"] == "steady"


@pytest.mark.parametrize(("others", "is_steady"), [(0, False), (200 * MIB, True)])
def test_a_cgroups_usage_counts_if_the_cgroup_is_the_jobs_own(trace, others, is_steady):
    chunks = with_more(steady(), "usage")
    for chunk in chunks[1:-1]:
        chunk.ticks[0].system.usage += others // 1024
    assert (report(trace(chunks))["verdict"] == "steady") == is_steady


def test_a_pool_that_fills_with_no_owner_is_not_steady(trace):
    first = definitions()
    first.memories.add(id=1, name=text(first, "GPU_0_bfc"), kind="DEVICE_POOL")
    chunks = steady(first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].totals.add(memory=1, in_use=number * MIB, peak_in_use=number * MIB)
    result = report(trace(chunks))
    assert result["verdict"] == "inconclusive" and "the use of GPU_0_bfc rose" in result["summary"]
    assert result["slowest_visible_bytes_per_second"] is None


@pytest.mark.parametrize(
    ("size", "exits", "verdict"), [(100, True, "inconclusive"), (970, False, "growing")]
)
def test_a_brief_rise_is_a_suspect_unless_it_killed_the_job(trace, size, exits, verdict):
    chunks = run_of(lambda n: {1: max(0, n - 93) * size * MIB // 7, 2: 50 * MIB}, exits=exits)
    result = report(trace(chunks))
    assert result["verdict"] == verdict
    assert growing_lines(result) == [LEAK_LINE] or "train.py:20 rose" in result["summary"]


def test_the_forecast_starts_from_the_peaks_of_the_working_set(trace):
    result = report(trace(run_of(lambda n: {1: n * MIB, 2: 500 * MIB * (n % 10 == 9)})))
    assert result["seconds_to_limit"] == pytest.approx((LIMIT / MIB - 600) / 10, rel=0.02)


def test_a_failure_that_was_caught_does_not_hide_the_fatal_one(trace):
    first = definitions()
    first.memories.add(id=1, name=text(first, "GPU_0_bfc"), kind="DEVICE_POOL")
    for site in first.sites:
        site.memory = 1
    chunks = run_of(
        lambda n: {1: 9 * n * MIB, 2: (950 if n == 2 else 60) * MIB}, first, exits=False
    )
    for number, chunk in enumerate(chunks[1:]):
        tick = chunk.ticks[0]
        used = sum(tick.levels.bytes)
        tick.totals.add(memory=1, in_use=used, peak_in_use=used, reserved=LIMIT, limit=LIMIT)
        if number in (2, 100):
            tick.failure.site, tick.failure.requested = 2, 100 * MIB
    fatal, caught = report(trace(chunks))["out_of_memory"]
    assert (fatal["seconds"], fatal["leak"], caught["seconds"]) == (10, True, 0.2)


def test_a_job_that_fails_at_once_is_told_of_that_first(trace):
    first = definitions()
    first.memories.add(id=1, name=text(first, "GPU_0_bfc"), kind="DEVICE_POOL")
    first.sites[1].memory = 1
    chunks = run_of(lambda n: {2: 950 * MIB}, first)[:4]
    chunks[-1].ticks[0].failure.site, chunks[-1].ticks[0].failure.requested = 2, 100 * MIB
    result = report(trace(chunks))
    assert result["verdict"] == "inconclusive"
    assert result["summary"].startswith("The job ran out of memory at 0:00")


def test_a_copy_of_a_trace_counts_once_even_if_it_was_taken_early(tmp_path):
    whole = write(tmp_path / "run" / "first.7.tfmt", leaky())
    shutil.copytree(whole.parent, tmp_path / "copy")
    early = write(tmp_path / "early.tfmt", leaky()[:50])
    assert report(early, whole.parent, tmp_path / "copy") == report(whole)


def test_restarts_are_not_added_up(tmp_path):
    for start in range(3):
        write(
            tmp_path / f"first.{start}.tfmt", steady(definitions(start=60 * start, pid=start + 1))
        )
    assert [each["bytes"] for each in report(tmp_path)["subsystems"]] == [51 * MIB]


@pytest.mark.parametrize(("starts", "verdict"), [([0, 10, 20], "steady"), ([0], "growing")])
def test_workers_that_are_replaced_are_part_of_the_sawtooth(tmp_path, starts, verdict):
    parent = steady()
    parent[-2].ticks[0].time = 31_000
    write(tmp_path / "first.7.tfmt", parent)
    for start in starts:
        first = definitions(start=1001 + start, pid=8 + start)
        first.process.parent_pid, first.process.forked = 7, True
        write(tmp_path / f"first.{8 + start}.tfmt", leaky(first))
    assert report(tmp_path)["verdict"] == verdict


def test_a_leak_over_many_generated_lines_is_blamed_on_their_caller(trace):
    first = definitions()
    for site in range(10, 111):
        first.frames.add(id=site, caller=1, line=1, file=text(first, f"/job/generated/{site}.py"))
        first.sites.add(id=site, python=site)
    result = report(trace(run_of(lambda n: {10 + n: MIB}, first)))
    assert growing_lines(result) == [LEAK_LINE]


def test_check_refuses_an_empty_range(trace):
    options = ["--from", "2h", "--allow-inconclusive", "--max-peak", "1MB"]
    assert "the range is empty" in refusal(tfmemtrace("check", trace(leaky()), *options, status=2))


def with_steps(chunks, each_tick):
    return [
        part
        for chunk in chunks
        for part in [
            chunk,
            *(
                Chunk(
                    ticks=[
                        dict(time=tick.time, counts=[dict(kind="STEPS", frame=2, change=each_tick)])
                    ]
                )
                for tick in chunk.ticks
            ),
        ]
    ]


@pytest.mark.parametrize(
    ("step", "steps", "change", "shown"),
    [
        (1, 1, "smaller", "Smaller"),
        (2, 1, "same", "The same"),
        (4, 1, "larger", "Larger"),
        (4, 2, "same", "The same"),
    ],
)
def test_diff_says_how_a_leak_changed_for_each_step(trace, step, steps, change, shown):
    before = trace(with_steps(leaky(step=2 * MIB), 1), "before.tfmt")
    after = trace(
        with_steps(leaky(definitions(run="second"), step=step * MIB), steps), "after.tfmt"
    )
    (found,) = as_json("diff", before, after)["changes"]
    assert (found["status"], found["change"]) == ("remains", change)
    assert f"\n{shown} " in tfmemtrace("diff", before, after).stdout


def built_by(library):
    return called_through(f"{library}/src/trainer.py:build")


@pytest.mark.parametrize(
    ("library", "reason"),
    [("keras", "may be start-up"), ("pandas", "no line is proven")],
)
@pytest.mark.parametrize(("field", "total"), [("rss", "resident memory"), ("swap", "footprint")])
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_total_that_rises_while_a_model_is_built_may_be_start_up(
    trace, library, reason, field, total, is_kept
):
    # The line's one step is no trend, so only the total is a suspect.
    def sizes(number):
        return {1: 180 * MIB * (number >= 50 and (is_kept or number < 80)), 2: 50 * MIB}

    chunks = run_of(sizes, built_by(library))
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].system.rss = 300 * 1024
        setattr(chunk.ticks[0].system, field, (300 + 2 * number) * 1024)
    result = report(trace(chunks))
    assert result["verdict"] == "inconclusive"
    assert f"{total} rose" in result["summary"]
    assert reason in result["summary"]
    assert (f"Memory at train.py:{LEAK_LINE} rose by 180 MiB" in result["summary"]) == is_kept


@pytest.mark.parametrize("library", ["keras", "pandas"])
@pytest.mark.parametrize(("fields", "verdict"), [([], "growing"), (["heap_free"], "fragmented")])
def test_what_building_a_model_leaves_is_neither_unseen_nor_creep(trace, library, fields, verdict):
    chunks = run_of(lambda n: {1: 300 * MIB * (n == 50), 2: 2048 * MIB}, built_by(library))
    result = report(trace(with_more(chunks, "rss", *fields)))
    assert result["verdict"] == ("inconclusive" if library == "keras" else verdict)


def with_creep(chunks, kib_a_tick, counter=None):
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].system.rss += kib_a_tick * number
        if counter:
            chunk.ticks[0].counts.add(kind=counter, frame=1, change=1)
    return chunks


@pytest.mark.parametrize(
    ("counter", "words"),
    [
        ("LIVE_SESSIONS", "sessions are open"),
        ("LIVE_ITERATORS", "iterators are alive"),
        ("LATE_GRAPH_NODES", "nodes are added to a graph that has run"),
        ("FUNCTION_TRACES", "functions are traced"),
    ],
)
def test_a_small_rise_beside_a_rising_count_is_not_steady(trace, counter, words):
    result = report(trace(with_creep(steady(), 100, counter)))
    assert result["verdict"] == "inconclusive"
    assert f"Ever more {words}: 101 at train.py:{LEAK_LINE}." in result["summary"]


@pytest.mark.parametrize(("kib", "counter"), [(100, None), (100, "STEPS"), (0, "LATE_GRAPH_NODES")])
def test_a_small_rise_or_a_rising_count_alone_is_steady(trace, kib, counter):
    assert report(trace(with_creep(steady(), kib, counter)))["verdict"] == "steady"


def test_a_load_explains_the_last_step_of_a_total(trace):
    chunks = run_of(lambda n: {1: 200 * MIB * (n >= 60), 2: 20 * MIB * (n >= 3)})
    result = report(trace(chunks))
    assert result["verdict"] == "steady"
    assert [finding["verdict"] for finding in result["findings"]] == ["plateau"]


@pytest.mark.parametrize("counter", [None, "LATE_GRAPH_NODES"])
def test_an_owner_is_no_plateau_if_the_total_goes_on_at_its_pace(trace, counter):
    step = 300 if counter else 700  # In KiB.
    chunks = with_creep(run_of(lambda n: {1: 1024 * step * min(n, 85)}), 0, counter)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].system.rss = step * number
    result = report(trace(chunks))
    assert (result["verdict"], result["findings"]) == ("inconclusive", [])
