"""What the report says of a whole device, on the doubles of NVML and the driver."""

import shutil

import pytest
from doubles import SCRIPTS, facts_of
from harness import DOUBLES, MIB, ON_DOUBLES, PROGRAMS, growing, lines_marked, needs_doubles
from pytest import approx

pytestmark = needs_doubles

CONTEXT = 100 * MIB
WITH_CONTEXT = {**ON_DOUBLES, "CUDA_DOUBLE_CONTEXT_MIB": CONTEXT // MIB}
HOSTS_PIDS = {"NVML_DOUBLE_PID": 5_000_002}


def run(job, name, **env):
    return job.python("-S", SCRIPTS / "device_jobs.py", name, **{**WITH_CONTEXT, **env}).stdout


def device(report):
    [found] = [each["device"] for each in report["memories"] if each["memory"] == "cuda:0"]
    return found


@pytest.mark.parametrize("env", [{}, HOSTS_PIDS], ids=["plain", "in a container"])
def test_growth_past_the_hooks_is_seen(job, env):
    run(job, "leak_past_the_hooks", **env)
    [finding] = growing(job.report())
    assert (finding["memory"], finding["cause"]) == ("cuda:0", "unseen-device-memory")
    assert "--cupti" in finding["advice"]


def test_one_slow_reading_does_not_hide_growth(job):
    run(job, "leak_while_a_reading_stalls")
    assert [each["cause"] for each in growing(job.report())] == ["unseen-device-memory"]


def test_growth_that_cupti_sees_counts_once(job):
    run(job, "leak_past_the_hooks", TFMEMTRACE_CUPTI=1)
    [finding] = job.report()["findings"]
    assert finding["location"] and finding["bytes"] == approx(240 * MIB, rel=0.1)


def test_the_pages_that_a_leak_keeps_come_after_it_and_count_in_the_rate(job):
    run(job, "leak_small_blocks_into_pages")
    leak, pages = growing(job.report())
    assert leak["location"]["function"] == "leak_small_blocks_into_pages"
    assert pages["bytes_per_second"] == approx(4 * leak["bytes_per_second"], rel=0.25)
    assert "around the blocks" in pages["title"] and "--cupti" not in pages["advice"]


def test_a_small_leak_explains_no_more_than_its_pages(job):
    run(job, "leak_small_blocks_beside_hidden_ones")
    hidden, _ = growing(job.report())
    assert hidden["cause"] == "unseen-device-memory" and "--cupti" in hidden["advice"]


def test_a_devices_blocks_have_their_true_keeper(job):
    run(job, "keep_addresses")
    [finding] = growing(job.report())
    assert [each["path"] for each in finding["kept_by"]] == ["kept[…]"]
    assert finding["title"].startswith("device memory, kept")


def test_a_forked_worker_has_only_the_memories_that_it_used(job):
    run(job, "fork_workers")
    report = job.report()
    found = [(each["memory"], each["peak_bytes"] // MIB) for each in report["memories"]]
    assert len(job.trace_files()) == 3
    assert sorted(found) == [("cuda:0", 8), ("cuda:0", 100), ("pinned", 2)]


def test_a_helper_without_cuda_does_not_lack_cupti(job):
    run(job, "run_a_helper", TFMEMTRACE_CUPTI=1)
    assert len(job.trace_files()) == 2 and job.report()["warnings"] == []


@pytest.mark.parametrize("name", ["leak_beside_a_hidden_block", "leak_beside_another_process"])
def test_the_forecast_has_the_room_that_the_device_has(job, name):
    run(job, name)
    report = job.report()
    [finding] = growing(report)
    room = report["seconds_to_limit"] * finding["bytes_per_second"]
    assert room == approx((1024 - 700 - 120) * MIB - CONTEXT, abs=30 * MIB)


@pytest.mark.parametrize("name", ["another_process_grows", "free_to_the_drivers_pool"])
def test_what_is_not_the_jobs_growth(job, name):
    run(job, name)
    assert job.report()["verdict"] == "steady"


def test_growth_that_may_be_another_processs_is_not_proven(job):
    run(job, "another_process_grows", **HOSTS_PIDS)
    assert job.report()["verdict"] == "inconclusive"
    assert "by this or another process" in job.text()


def test_a_device_is_read_by_its_uuid(job):
    run(job, "one_block", CUDA_DOUBLE_DEVICES=3, CUDA_VISIBLE_DEVICES="2,0")
    used = CONTEXT + 100 * MIB
    expected = {"used_bytes": used, "process_bytes": used, "free_bytes": 2**30 - used}
    assert device(job.report()) == expected
    assert "cuda:0: at its fullest, 200 MiB of the device was taken" in job.text()


def test_nvml_is_not_loaded_until_there_is_a_context(job):
    maps = run(job, "no_context")
    assert "libcuda.so" in maps and "libnvidia-ml" not in maps


def test_without_nvml_the_report_says_what_it_lacks(job):
    folder = shutil.copytree(DOUBLES, job.folder / "doubles", symlinks=True)
    (folder / "libnvidia-ml.so.1").write_bytes(b"")
    run(job, "leak_in_sight", LD_LIBRARY_PATH=folder)
    report = job.report()
    assert len(growing(report)) == 1 and device(report) is None
    assert any("libnvidia-ml.so.1 cannot be loaded" in warning for warning in report["warnings"])


def test_the_readings_outlive_compaction(job):
    run(job, "many_sites", TFMEMTRACE_MAX_SIZE="128K", TFMEMTRACE_SAMPLE="128K")
    assert len(facts_of(job).sites) < 2500  # Of over 3,000, so it was compacted.
    assert "unseen-device-memory" in [each["cause"] for each in growing(job.report())]


def test_a_refusal_that_a_retry_mends_is_a_note(job):
    run(job, "retry")
    [note] = job.report()["out_of_memory"]
    assert (note["recoverable"], note["count"]) == (True, 20)
    assert "OUT OF MEMORY" not in job.text() and "by asking again" in job.text()


def test_a_refusal_that_a_retry_does_not_mend_is_an_error(job):
    run(job, "retry_until_it_fails")
    error, note = job.report()["out_of_memory"]
    assert [(each["recoverable"], each["count"]) for each in (error, note)] == [
        (False, 2),
        (True, 20),
    ]
    assert "keras" not in " ".join(error["advice"])


def test_a_pinned_block_hides_no_growth_of_the_host(job):
    run(job, "pin_beside_unseen_growth")
    report = job.report()
    [finding] = growing(report)
    assert (finding["memory"], finding["bytes"]) == ("host", approx(120 * MIB, rel=0.2))
    assert report["footprint"]["bytes"] == approx(320 * MIB, abs=20 * MIB)


@pytest.mark.parametrize(
    ("name", "memory"), [("leak_pinned", "pinned"), ("leak_pinned_past_the_hooks", "shared")]
)
def test_pinned_memory_counts_once(job, name, memory):
    run(job, name)
    report = job.report()
    [finding] = report["findings"]
    assert (finding["memory"], finding["bytes"]) == (memory, approx(120 * MIB, rel=0.1))
    assert finding["title"].startswith(f"{memory} memory")
    assert report["footprint"]["bytes"] == approx(120 * MIB, abs=20 * MIB)


def test_no_allocation_waits_for_the_writer(job):
    assert int(run(job, "large_blocks")) < 250  # Of 500. The watcher may hold the double's lock.


def test_leaks_through_the_typed_cudamalloc_have_their_own_lines(job):
    job.run(PROGRAMS / "typed_malloc", **ON_DOUBLES)
    lines = sorted(each["location"]["line"] for each in growing(job.report()))
    assert lines == lines_marked(SCRIPTS / "typed_malloc.cc")
