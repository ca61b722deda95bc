"""What the hooks capture of eager code, tf.function, Keras and tf.data."""

import pytest
from pytest import approx
from traced import Traced


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return Traced(tmp_path_factory.mktemp("eager"), "eager.py")


def test_capabilities(trace):
    available = trace.notes("AVAILABLE")
    assert available["tensorflow"].startswith("2.")
    for name in "ops launch threads stages stage_lines holders graphs functions".split():
        assert f"tensorflow.{name}" in available
    assert not [name for name in trace.notes("UNAVAILABLE") if name.startswith("tensorflow")]


@pytest.mark.parametrize(
    "kind, mark, mib",
    [
        ("Shuffle", "shuffle", 8),
        ("Prefetch", "prefetch", 8),
        ("Shuffle", "first twin", 4),
        ("Shuffle", "second twin", 12),
        ("ShuffleAndRepeat", "fused shuffle", 8),
        ("ParallelMap", "parallel map", 8),
        ("Shuffle", "inner shuffle", 8),
        ("ParallelInterleave", "interleave", 9),
        ("MemoryCacheImpl", "cache", 8),
        ("MemoryCacheImpl", "cache before shuffle", 8),
        ("MemoryCacheImpl", "endless cache", 9),
        ("MemoryCacheImpl", "keras cache", 8),
        ("Shuffle", "strings", 8),
        ("Shuffle", "ragged", 8),
        ("Shuffle", "generated", 8),
        ("Shuffle", "in a function", 8),
    ],
)
def test_holder_and_its_line(trace, kind, mark, mib):
    assert trace.mib_kept(kind, mark) == approx(mib, abs=1.2)


def test_cache_of_scalars_has_their_small_blocks(trace):
    # Each of the 50,000 costs a vector, a Tensor and a buffer: 80 bytes or more.
    assert trace.mib_kept("MemoryCacheImpl", "scalars") > 2
    assert trace.mib_kept("Range", "scalars") < 0.5


def test_maker_and_op_of_held_blocks(trace):
    def is_filled_by_the_map(site):
        return (
            trace.is_stage(site.holder, "Shuffle", "shuffle")
            and trace.is_stage(site.maker, "ParallelMap", "source")
            and site.op
            and trace.texts[trace.ops[site.op].type] == "Fill"
        )

    assert trace.mib(is_filled_by_the_map) == approx(8, abs=0.2)


def test_elements_that_the_user_keeps(trace):
    assert trace.mib(lambda s: not s.holder and trace.is_at(s.receiver, "loop")) == approx(8, abs=1)


@pytest.mark.parametrize("mark", ["table", "constant"])
def test_a_datasets_own_tensor_stays_with_its_line(trace, mark):
    def is_untouched(site):
        return trace.is_at(site.python or site.launch, mark) and not site.receiver

    assert trace.mib(is_untouched) == approx(8, abs=0.5)


@pytest.mark.parametrize(
    "mark, kind",
    [
        ("range", "Range"),
        ("first map", "ParallelMapV2"),
        ("filter", "Filter"),
        ("fused map", "MapAndBatch"),
        ("other range", "Range"),
        ("zip", "Zip"),
        ("slices", "TensorSlice"),
    ],
)
def test_lines_survive_rewrites(trace, mark, kind):
    assert trace.kinds_built_at(mark) == {kind}


def test_no_line_rather_than_a_wrong_one(trace):
    assert not trace.kinds_built_at("dropped map")
    assert trace.kinds_built_at("shuffle") == {"Shuffle"}  # Not the prefetch that was inserted.


def test_iterators_over_one_pipeline_share_stages(trace):
    stages = [stage for stage in trace.stages if trace.is_stage(stage, "Range", "numbers")]
    assert len(stages) == 1


@pytest.mark.parametrize("mark, op", [("function", "Cumsum"), ("async", "Tile")])
def test_launch_and_op(trace, mark, op):
    assert trace.mib_by_op(mark)[op] == approx(8, abs=0.5)


def test_xla_launch(trace):
    assert sum(trace.mib_by_op("xla").values()) >= 8


@pytest.mark.parametrize(
    "kind, mark, count",
    [
        ("FUNCTION_TRACES", "retraced", 5),
        ("FUNCTION_TRACES", "steps", 0),
        ("STEPS", "steps", 7),
        ("STEPS", "fit", 8),
        ("LIVE_ITERATORS", "kept iterators", 4),
        ("LIVE_ITERATORS", "dropped iterators", 0),
    ],
)
def test_counts(trace, kind, mark, count):
    assert trace.count(kind, mark) == count


def test_passes(trace):
    assert trace.passes("MemoryCacheImpl", "cache") == 3
    assert trace.passes("MemoryCacheImpl", "endless cache") == 0
