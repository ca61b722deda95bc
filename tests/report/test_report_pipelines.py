"""The buffers of tf.data pipelines, in traces written by hand."""

import pytest
from handwritten import LEAK_LINE, TICKS, definitions, growing_lines, report, run_of, text
from harness import MIB, growing

STAGES = 20
EPOCH = TICKS // STAGES


def chain(kind, sizes, added_at):
    """Stage n feeds stage n - 1, and holds `sizes(tick, n)`. It first runs at `added_at(n)`."""
    first = definitions()
    stages = range(1, STAGES + 1)
    for n in stages:
        first.sites.add(id=10 + n, holder=n)
    chunks = run_of(lambda number: {10 + n: sizes(number, n) for n in stages}, first)
    for n in stages:
        chunks[1 + added_at(n)].stages.add(id=n, consumer=n - 1, kind=text(first, kind), built_at=1)
    return chunks


def test_buffers_that_each_empty_again_are_one_owner_if_there_are_ever_more(trace):
    def sizes(number, n):
        return 4 * MIB if number % EPOCH and n <= number // EPOCH + 1 else 0

    (finding,) = growing(report(trace(chain("Shuffle", sizes, lambda n: EPOCH * (n - 1)))))
    assert finding["cause"] == "pipeline-extended-in-loop"
    assert finding["location"]["line"] == LEAK_LINE
    assert finding["bytes"] == pytest.approx(STAGES * 4 * MIB, rel=0.06)
    assert finding["evidence"] == [
        "held by: … → Shuffle → [Shuffle]",
        f"stages: this line's Shuffle is in the pipeline {STAGES} times, and rising",
    ]


def test_stages_from_a_fixed_list_each_have_their_own_allowance_for_tuning(trace):
    chunks = chain("ParallelMapV2", lambda number, _: number * MIB // 80, lambda _: 0)
    assert growing_lines(report(trace(chunks))) == []


def test_a_buffer_that_fills_after_the_pipeline_was_extended_is_only_that(trace):
    chunks = chain("Shuffle", lambda number, n: number * MIB * (n == 1), lambda n: n - 1)
    assert [finding["cause"] for finding in growing(report(trace(chunks)))] == ["shuffle-buffer"]


def filling(kind, until, passes):
    """A buffer that fills until that tick, and whose input ends at each tick in `passes`."""
    first = definitions()
    first.stages.add(id=1, kind=text(first, kind), built_at=1)
    first.sites.add(id=3, holder=1)
    chunks = run_of(lambda number: {3: min(number, until) * MIB}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].levels.allocated_kib.append(1024 * (number <= until))
        if number in passes:
            chunk.ticks[0].counts.add(kind="STAGE_PASSES", frame=1, stage=1, change=1)
    return chunks


@pytest.mark.parametrize("kind", ["MemoryCache", "Shuffle"])
@pytest.mark.parametrize("passes", [[96], [96, 97, 98, 99], [60, 96, 97, 98]])
def test_a_buffer_that_has_all_of_its_input_is_not_growing(trace, kind, passes):
    result = report(trace(filling(kind, 96, passes)))
    assert (result["verdict"], growing(result)) == ("inconclusive", [])
    assert "now has all of its input" in result["summary"]


@pytest.mark.parametrize(
    ("passes", "cause"), [([], "cache-filling"), ([60], None), ([30, 60, 96], "datasets-kept")]
)
def test_a_cache_that_has_no_pass_or_fills_on_after_them_is_growing(trace, passes, cause):
    (finding,) = growing(report(trace(filling("MemoryCache", 96, passes))))
    assert finding["cause"] == cause


def test_a_last_iterator_that_is_read_to_its_end_does_not_clear_those_before(trace):
    chunks = filling("Shuffle", 96, [96])
    for chunk in chunks[1:97]:
        chunk.ticks[0].counts.add(kind="LIVE_ITERATORS", frame=1, change=1)
    assert [finding["cause"] for finding in growing(report(trace(chunks)))] == ["iterators-kept"]
