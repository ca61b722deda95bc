"""What the hooks capture of eager ops and functions, and that they leave the job alone."""

import pytest
from harness import MIB
from pytest import approx
from traced import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("eager")


@pytest.fixture(scope="module")
def traces(folder):
    return run(folder, "eager.py")


@pytest.fixture
def trace(traces):
    return traces[0]


@pytest.mark.parametrize("mark, op", [("function", "Cumsum"), ("async", "Tile")])
def test_launch_and_op(trace, mark, op):
    assert trace.mib_by_op(mark)[op] == approx(8, abs=0.5)


def test_xla_launch(trace):
    assert sum(trace.mib_by_op("xla").values()) >= 8


@pytest.mark.parametrize("mark, mib", [("first thread", 2), ("second thread", 1)])
def test_one_function_launched_from_two_threads(trace, mark, mib):
    launched = [(site, size) for site, size in trace.live_sites if trace.is_at(site.launch, mark)]
    sizes = {site.id: size for site, size in launched if site.op and size >= MIB}
    blocks = sum(count for site, count in trace.live(field="blocks") if site.id in sizes)
    assert blocks == 4
    # A pool does not split a chunk that is less than twice the request.
    assert 4 * mib <= sum(sizes.values()) / MIB < 8 * mib


def test_a_new_threads_memory_has_the_line_that_started_it(trace):
    """Python maps a thread's stack of frames before the thread has any."""
    if trace.notes("AVAILABLE")["python.stacks"].startswith(("3.7", "3.8", "3.9", "3.10")):
        pytest.skip("frames are on the heap before Python 3.11")
    started = trace.mib(lambda site: trace.is_at(site.thread_origin, "idle threads"))
    assert started > 3  # Of 6.25 MiB, so over five standard errors.


@pytest.mark.parametrize(
    "kind, mark, count",
    [
        ("FUNCTION_TRACES", "retraced", 5),
        ("FUNCTION_TRACES", "steps", 0),
        ("STEPS", "steps", 7),
        ("STEPS", "distributed steps", 3),
    ],
)
def test_counts(trace, kind, mark, count):
    assert trace.count(kind, mark) == count


def test_a_failed_op_leaves_no_context_behind(trace):
    site = next(site for site, _ in trace.live_sites if trace.is_at(site.python, "after an error"))
    assert not (site.launch or site.op or site.maker)


def test_beside_tensorflows_profiler(trace, folder):
    assert trace.mib_kept("Shuffle", "profiled") == approx(8, abs=0.5)
    (profile,) = folder.glob("profile/**/*.xplane.pb")
    assert b"::Shuffle" in profile.read_bytes()


def test_distributed_dataset(trace):
    assert trace.mib_kept("Shuffle", "distributed") == approx(8, abs=0.5)


def test_a_forked_child_has_its_own_facts(traces):
    (child,) = [trace for trace in traces if trace.chunk.process.forked]
    assert "tensorflow.ops" in child.notes("AVAILABLE")
    assert child.mib_by_op("child")["AddV2"] == approx(32, rel=0.3)  # Sampled: ±1.5 MiB.
    assert not child.counts("LIVE_ITERATORS")
