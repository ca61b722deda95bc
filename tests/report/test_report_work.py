"""Which part of a run is judged, and what counts as growth in it."""

from itertools import accumulate

import pytest
from handwritten import LEAK_LINE, growing_lines, report, run_of, steady
from harness import MIB, growing

STOP = 50  # The tick at which the leaking loop ends, halfway through the trace.


def loop_then_nothing():
    chunks = run_of(lambda number: {1: min(number, STOP) * MIB})
    for chunk in chunks[STOP + 2 : -1]:
        chunk.ticks[0].allocated_kib = 0
    return chunks


def test_an_idle_end_is_a_label_and_clears_nothing(trace):
    (finding,) = growing(report(trace(loop_then_nothing())))
    assert finding["bytes_per_second"] == pytest.approx(10 * MIB, rel=0.05)
    assert "stopped: at 0:05, when the job stopped working" in finding["evidence"]


@pytest.mark.parametrize(
    ("until", "kept", "steps", "verdict"),
    [
        (30, False, False, "inconclusive"),
        (30, True, False, "growing"),
        (30, False, True, "growing"),
        (70, False, False, "growing"),
    ],
    ids=["a load", "never freed", "freed after steps", "freed shortly before the end"],
)
def test_what_an_idle_job_has_long_freed_may_have_been_a_load(trace, until, kept, steps, verdict):
    chunks = run_of(lambda n: {1: 10 * MIB * min(n, until) * (kept or n <= until)})
    for number, chunk in enumerate(chunks[1:-1]):
        if number > until:
            chunk.ticks[0].allocated_kib = 0
        elif steps:
            chunk.ticks[0].counts.add(kind="STEPS", frame=1, change=1)
    result = report(trace(chunks))
    assert result["verdict"] == verdict
    assert ("freed long before the job ended" in result["summary"]) == (verdict != "growing")


def test_what_a_job_takes_in_its_idle_end_is_in_its_footprint(trace):
    chunks = run_of(lambda number: {1: 200 * MIB, 2: 40 * MIB * (number >= 70)})
    for chunk in chunks[STOP + 2 : -1]:
        chunk.ticks[0].allocated_kib = 0
    assert report(trace(chunks))["footprint"]["bytes"] == 240 * MIB


def test_a_job_that_works_on_without_growing_has_a_plateau(trace):
    result = report(trace(run_of(lambda number: {1: min(number, STOP) * MIB})))
    assert result["verdict"] == "steady"
    assert [finding["verdict"] for finding in result["findings"]] == ["plateau"]


@pytest.mark.parametrize(("until", "lines"), [(30, []), (100, [LEAK_LINE])])
def test_a_job_that_often_waits_is_judged_to_its_last_work(trace, until, lines):
    def works(number):
        return number % 10 < 4

    done = list(accumulate(map(works, range(101))))
    chunks = run_of(lambda number: {1: 3 * MIB * done[min(number, until)]})
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].allocated_kib = 4096 * works(number)
        chunk.ticks[0].levels.allocated_kib.append(3072 * (works(number) and number <= until))
    assert growing_lines(report(trace(chunks))) == lines


def test_a_scripts_last_lines_clear_nothing(trace):
    chunks = run_of(lambda number: {1: min(number, 87) * MIB})
    for chunk in chunks[2:89]:
        chunk.ticks[0].levels.allocated_kib.append(1024)
    (finding,) = growing(report(trace(chunks)))
    assert "when its line stopped running" in finding["evidence"][-1]


@pytest.mark.parametrize("falls", [lambda n: n * (n < 90), lambda n: min(n, 9 * (100 - n))])
def test_a_leak_is_found_although_the_script_frees_it_in_the_end(trace, falls):
    assert growing_lines(report(trace(run_of(lambda n: {1: falls(n) * MIB})))) == [LEAK_LINE]


@pytest.mark.parametrize("ending", ["Python shuts down", "an iterator closes"])
def test_a_slow_ending_does_not_hide_a_leak(trace, ending):
    chunks = loop_then_nothing()
    if ending == "Python shuts down":
        for chunk in chunks[STOP + 2 : -1]:
            chunk.ticks[0].system.python_finalizing = True
    else:
        chunks[STOP + 2].ticks[0].counts.add(kind="CLOSING_ITERATORS", change=1)
        chunks[-3].ticks[0].counts.add(kind="CLOSING_ITERATORS", change=-1)
    assert growing_lines(report(trace(chunks))) == [LEAK_LINE]


def test_the_slowest_visible_leak_follows_the_sampling_of_the_work(trace):
    def bound(interval):
        chunks = steady()
        chunks[1].ticks[0].sample_interval = interval
        chunks[-2].ticks[0].sample_interval = 16384
        return report(trace(chunks))["slowest_visible_bytes_per_second"]

    # Nine samples in the later half, five seconds, are the least that can be proven.
    assert 9 * MIB / 5 < bound(MIB) < 7 * 9 * MIB / 5
    assert bound(16384) < bound(MIB) / 4


@pytest.mark.parametrize(
    ("freed", "verdict"),
    [(0, "growing"), (MIB // 2, "growing"), (MIB, "inconclusive"), (2 * MIB, "growing")],
)
def test_a_falling_owner_does_not_hide_a_rising_one(trace, freed, verdict):
    result = report(trace(run_of(lambda number: {1: number * MIB, 2: 200 * MIB - number * freed})))
    assert result["verdict"] == verdict
    if verdict == "growing":
        assert growing_lines(result) == [LEAK_LINE]
        assert ("offset by: train.py:10" in str(result["findings"][0]["evidence"])) == bool(freed)
    else:
        assert "train.py:20 rose by" in result["summary"]
        assert "train.py:10 shrinks" in result["summary"]
