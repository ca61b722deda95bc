"""What the hooks capture of tf.data."""

import pytest
from pytest import approx
from traced import run


@pytest.fixture(scope="module", params=[0, 1], ids=["malloc", "oneDNN"])
def trace(request, tmp_path_factory):
    return run(tmp_path_factory.mktemp("data"), "data.py", TF_ENABLE_ONEDNN_OPTS=request.param)[0]


def test_capabilities(trace):
    available = trace.notes("AVAILABLE")
    assert available["tensorflow"].startswith("2.")
    for name in "ops launch threads stages stage_lines holders graphs functions".split():
        assert f"tensorflow.{name}" in available
    assert not trace.lost_capabilities()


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
        ("Shuffle", "sparse", 8),
        ("Shuffle", "shuffled batches", 8),
        ("Prefetch", "prefetched batches", 8),
        ("Shuffle", "dictionaries", 8),
        ("GroupByWindow", "groups", 8),
        ("MemoryCacheImpl", "tuned cache", 8),
        ("MemoryCacheImpl", "records", 8),
        ("Shuffle", "in a function", 8),
        ("MemoryCacheImpl", "looped in a function", 8),
        ("MemoryCacheImpl", "reduced", 8),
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


@pytest.mark.parametrize(
    "kind, mark, holder",
    [("Batch", "batch", "shuffled batches"), ("PaddedBatch", "padded batch", "prefetched batches")],
)
def test_a_batch_is_made_by_its_stage(trace, kind, mark, holder):
    def is_batch(site):
        return trace.is_stage(site.maker, kind, mark) and trace.is_stage(site.holder, "", holder)

    assert trace.mib(is_batch) == approx(8, abs=1)


def test_blocks_in_a_pool_have_holders(trace):
    pooled = trace.mib(lambda s: s.memory and trace.is_stage(s.holder, "", "prefetched batches"))
    has_pool = trace.notes("SETTING")["TF_ENABLE_ONEDNN_OPTS"] == "1"
    assert pooled == approx(8 if has_pool else 0, abs=1)


@pytest.mark.parametrize("mark", ["numpy", "py_function", "generator"])
def test_what_a_python_callback_keeps(trace, mark):
    def is_kept(site):
        return trace.is_at(site.python, "callback") and trace.is_stage(site.maker, "", mark)

    assert trace.mib(is_kept) == approx(8, abs=0.5)


@pytest.mark.parametrize("mark", ["loop", "taken by a function"])
def test_elements_that_the_user_keeps(trace, mark):
    assert trace.mib(lambda s: not s.holder and trace.is_at(s.receiver, mark)) == approx(8, abs=1)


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
        ("tuned interleave", "ParallelInterleaveV4"),
        ("tuned map", "ParallelMapV2"),
        ("tuned batch", "ParallelBatch"),
        ("tuned prefetch", "Prefetch"),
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


@pytest.mark.parametrize(
    "kind, mark, count",
    [
        ("STEPS", "fit", 8),
        ("LIVE_ITERATORS", "kept iterators", 4),
        ("LIVE_ITERATORS", "dropped iterators", 0),
        ("LIVE_ITERATORS", "numpy iterator", 1),
    ],
)
def test_counts(trace, kind, mark, count):
    assert trace.count(kind, mark) == count


def test_passes(trace):
    assert trace.passes("MemoryCacheImpl", "cache") == 3
    assert trace.passes("MemoryCacheImpl", "endless cache") == 0
