"""The hooks' tables have a fixed size. They must recover from a flood, and keep what is in use."""

import pytest
from pytest import approx
from traced import run

pytestmark = pytest.mark.stress


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return run(tmp_path_factory.mktemp("churn"), "churn.py")[0]


@pytest.mark.parametrize("mark", ["before", "after", "graph after"])
def test_pipelines_have_their_lines(trace, mark):
    assert trace.mib_kept("Shuffle", mark) == approx(8, abs=0.3)


def test_iterators_are_counted(trace):
    assert trace.count("LIVE_ITERATORS", "iterators") == 17


def test_new_iterators_make_no_new_stages(trace):
    assert len(trace.stages) < 100


def test_memory_of_the_profiler_levels_off(trace):
    def kib_after(lap):
        ticks = trace.ticks(trace.time_of(f"lap {lap}"))
        return max(tick.system.profiler for tick in ticks)

    assert 0 < kib_after(2) < kib_after(0) * 1.25
