"""Which part of a run is judged, and what counts as growth in it."""

import pytest
from handwritten import LEAK_LINE, growing_lines, report, run_of, steady
from harness import MIB

STOP = 50  # The tick at which the leaking loop ends, halfway through the trace.


def loop_then_nothing():
    chunks = run_of(lambda number: {1: min(number, STOP) * MIB})
    for chunk in chunks[STOP + 2 : -1]:
        chunk.ticks[0].allocated_kib = 0
    return chunks


def test_a_long_pause_at_the_end_is_a_plateau(trace):
    result = report(trace(loop_then_nothing()))
    assert [finding["verdict"] for finding in result["findings"]] == ["plateau"]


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
    chunks = steady()
    chunks[1].ticks[0].sample_interval = MIB
    chunks[-2].ticks[0].sample_interval = 16384
    # Nine samples of a MiB in six seconds.
    assert "5.2 GiB/h" in report(trace(chunks))["summary"]


@pytest.mark.parametrize(("freed", "lines"), [(MIB, []), (0, [LEAK_LINE])])
def test_bytes_that_replace_those_of_another_line_are_not_growth(trace, freed, lines):
    chunks = run_of(lambda number: {1: number * MIB, 2: 200 * MIB - number * freed})
    assert growing_lines(report(trace(chunks))) == lines
