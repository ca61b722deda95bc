"""What the hooks capture of graphs and sessions. These also pass on TensorFlow 1."""

import pytest
from pytest import approx
from traced import run


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return run(tmp_path_factory.mktemp("sessions"), "sessions.py")[0]


def test_capabilities(trace):
    for name in "ops launch threads stages stage_lines holders sessions graphs".split():
        assert f"tensorflow.{name}" in trace.notes("AVAILABLE")
    assert not trace.lost_capabilities()


def test_settings_that_the_script_made(trace):
    assert trace.notes("SETTING")["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


@pytest.mark.parametrize(
    "kind, mark, mib",
    [
        ("Shuffle", "first twin", 4),
        ("Shuffle", "second twin", 12),
        ("MemoryCacheImpl", "cache", 8),
        ("Prefetch", "prefetch", 8),
        ("Shuffle", "strings", 8),
        ("Shuffle", "one shot", 8),
    ],
)
def test_holder_and_its_line(trace, kind, mark, mib):
    assert trace.mib_kept(kind, mark) == approx(mib, abs=1.2)


@pytest.mark.parametrize("mark", ["run", "callable", "partial run"])
def test_launch(trace, mark):
    assert trace.mib(lambda site: trace.is_at(site.launch, mark)) == approx(8, abs=1.2)


def test_op(trace):
    assert trace.mib_by_op("run")["RandomUniform"] == approx(8, abs=0.5)


@pytest.mark.parametrize(
    "kind, mark, count",
    [
        ("LIVE_SESSIONS", "kept sessions", 3),
        ("LIVE_SESSIONS", "closed sessions", 0),
        ("LIVE_ITERATORS", "initializer", 5),
        ("LATE_GRAPH_NODES", "early node", 0),
        ("LATE_GRAPH_NODES", "late nodes", 5),
        ("LATE_GRAPH_NODES", "other graph", 0),
        ("LATE_GRAPH_NODES", "import", 2),
        ("LATE_GRAPH_NODES", "deleted graph", 0),
        ("STEPS", "steps", 7),
        ("STEPS", "callable", 1),
    ],
)
def test_counts(trace, kind, mark, count):
    assert trace.count(kind, mark) == count


def test_off_switch(tmp_path):
    trace = run(tmp_path, "sessions.py", TFMEMTRACE_TENSORFLOW=0)[0]
    assert trace.lost_capabilities() == ["tensorflow"]
    assert not (trace.ops or trace.stages or trace.counts("STEPS"))
    assert trace.mib(lambda site: site.launch) == 0
    assert trace.mib(lambda site: site.python) > 8
