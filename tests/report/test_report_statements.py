"""What a command says must hold for the input that it was given."""

import json
import sys

import pytest
from handwritten import definitions, leaky, report, run_of, text, write
from harness import MIB, growing, refusal, tfmemtrace, words

HOLDS_MEMORY = [sys.executable, "-S", "-c", "kept = bytes(300 << 20)"]


def prose(*arguments, **options):
    return words(tfmemtrace(*arguments, **options).stdout)


def two_leaks_in_a_pool(**totals):
    first = definitions()
    first.memories.add(id=1, name=text(first, "pool"), kind="HOST_POOL")
    first.ops.add(id=1, name=text(first, "fill"), type=text(first, "Fill"))
    for site in first.sites:
        site.memory = site.op = 1
    chunks = run_of(lambda number: {1: 2 * number * MIB, 2: number * MIB}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        used = 3 * number * MIB
        chunk.ticks[0].totals.add(memory=1, in_use=used, peak_in_use=used, **totals)
    return chunks


def test_advice_is_not_left_to_a_finding_that_is_suppressed(trace):
    path = trace(two_leaks_in_a_pool())
    both = prose("check", path, status=1)
    assert both.count("Keep only what you need") == 1 and "as for 1" in both
    one = prose("check", path, "--suppress", "train.py:20", status=1)
    assert "Keep only what you need" in one and "as for" not in one


@pytest.mark.parametrize(
    ("reserved", "said"), [(400 * MIB, "75% of 400 MiB reserved"), (0, "50% of 600 MiB allowed")]
)
def test_a_limit_is_not_called_a_reservation(trace, reserved, said):
    assert said in prose("report", trace(two_leaks_in_a_pool(reserved=reserved, limit=600 * MIB)))


def test_a_set_up_on_the_line_of_a_leak_is_not_part_of_its_size(trace):
    first = definitions()
    first.sites.add(id=3, python=1, thread_origin=3)
    chunks = run_of(lambda number: {1: number * MIB, 3: 300 * MIB}, first)
    (finding,) = growing(report(trace(chunks)))
    assert finding["bytes"] == 100 * MIB


def test_lines_that_stand_still_are_not_part_of_a_spread_leak(trace):
    first = definitions()
    for site in range(4, 8):
        first.frames.add(id=site, line=30 + site, file=first.frames[0].file)
        first.sites.add(id=site, python=site)
    chunks = run_of(lambda n: dict.fromkeys(range(4, 8), n * 10_000) | {2: 50 * MIB}, first)
    (finding,) = growing(report(trace(chunks)))
    assert finding["bytes"] == 4 * 100 * 10_000


def test_the_line_of_a_spread_leak_is_not_also_said_to_be_no_leak(trace):
    first, others = definitions(), range(4, 24)
    for site in others:
        first.frames.add(id=site, line=30 + site, file=first.frames[0].file)
        first.sites.add(id=site, python=site)

    def sizes(number):
        return {1: min(number, 80) * MIB} | dict.fromkeys(others, max(0, number - 80) * MIB // 20)

    assert [each["verdict"] for each in report(trace(run_of(sizes, first)))["findings"]] == [
        "growing"
    ]


def test_a_log_whose_frees_all_match_is_not_said_to_lack_some():
    line = '__LOG_MEMORY__ MemoryLogRaw{} {{ num_bytes: 64 {} allocator_name: "cpu" }}\n'
    calls = [("Allocation", "allocation_id: 1"), ("Allocation", "")]
    calls.append(("Deallocation", "allocation_id: 1"))
    said = prose("explain", "-", stdin="".join(line.format(*call) for call in calls))
    assert '"in use" omits 1 tensor.' in said and "cannot match" not in said


def test_a_time_of_very_many_parts_is_refused(trace):
    done = tfmemtrace("report", trace(leaky()), "--from", ":" * 120_000, status=None)
    assert "is not a time" in refusal(done)


@pytest.mark.parametrize("size", ["4096bytes", "4 KiB", " 4  k "])
def test_a_sample_size_that_run_accepts_reaches_the_job(job, size):
    shows = ["printenv", "TFMEMTRACE_SAMPLE"]
    done = tfmemtrace("run", "--dir", job.traces, "--sample", size, "--", *shows)
    assert done.stdout == "4096\n" and "ignoring" not in done.stderr


def test_run_says_why_there_is_no_trace(job):
    folder = job.script("") / "traces"
    said = tfmemtrace("run", "--dir", folder, "--", *HOLDS_MEMORY).stderr
    assert f"no trace was written: cannot write in {folder}" in said
    said = tfmemtrace("run", "--dir", job.traces / "new", "--", "true").stderr
    assert "no trace was written: the command never held much memory" in said


def test_under_slurm_run_does_not_report_another_job_in_its_folder(job):
    write(job.traces / "other.7.tfmt", leaky(definitions(run="other", start=2**33)))
    options = ["--dir", job.traces, "--format", "json"]
    done = tfmemtrace("run", *options, "--", *HOLDS_MEMORY, SLURM_JOB_ID=42)
    assert json.loads(done.stdout)["run"] != "other"


def test_a_range_after_the_end_says_where_the_trace_ends(trace):
    assert "the trace ends at 0:10" in prose("report", trace(leaky()), "--from", "5min")


def test_only_user_code_that_matches_nothing_gets_a_warning(trace):
    said = prose("report", trace(leaky()), "--user-code", "job/", "--user-code", "nomatch/")
    assert said.count("matches no") == 1 and "'nomatch/' matches no" in said


def test_plateaus_beyond_top_are_counted(trace):
    path = trace(run_of(lambda _: {1: 40 * MIB, 2: 50 * MIB}))
    assert "1 smaller: --top 0" in prose("report", path, "--top", 1)
    assert "smaller" not in prose("report", path, "--top", 2)


@pytest.mark.parametrize(("start", "edited"), [(1000, True), (2**33, False)])
@pytest.mark.parametrize("kind", ["text", "html"])
def test_a_file_that_was_edited_is_said_to_be(job, trace, kind, start, edited):
    path = trace(leaky(definitions(file=str(job.script("leak()\n" * 30)), start=start)))
    said = prose("report", path, "--format", kind)
    assert ("has changed since the run" in said, "leak()" in said) == (edited, not edited)


def test_sizes_that_are_compared_look_different(trace):
    said = prose("check", trace(leaky()), "--max-peak", 150 * MIB - 4096, status=1)
    assert "reached 153600 KiB, over the budget of 153596 KiB" in said


@pytest.mark.parametrize("sources", [("TensorSlice", "TFRecord"), ("TFRecord", "TensorSlice")])
def test_a_file_reader_is_drawn_once_and_always_alike(trace, sources):
    first = definitions()
    first.stages.add(id=1, kind=text(first, "Shuffle"), built_at=1)
    first.stages.add(id=2, kind=text(first, "FlatMap"), built_at=2, consumer=1)
    for stage, kind in enumerate(sources, 3):
        first.stages.add(id=stage, kind=text(first, kind), built_at=2, consumer=2)
    first.sites[0].holder = 1
    path = trace(leaky(first))
    assert "TFRecord → FlatMap → [Shuffle]" in prose("report", path)
    page = prose("report", path, "--format", "html")
    assert page.count('"name":"FlatMap"') == 1 and "TensorSlice" not in page
