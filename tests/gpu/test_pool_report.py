"""What the report says of pools, devices and failed allocations."""

import shutil

import pytest
from harness import LIBRARY, MIB, ON_DOUBLES, growing, lines_marked, needs_doubles
from pool_runs import line
from pytest import approx


def place(entry):
    return entry["memory"], (entry["location"] or {}).get("line")


def memory(report, name):
    [found] = [each for each in report["memories"] if each["memory"] == name]
    return found


def failure_at(report, mark):
    [found] = [each for each in report["out_of_memory"] if place(each)[1] == line(mark)]
    return found


def advice(failure):
    return " ".join(failure["advice"])


def test_a_leak_that_fills_the_cpu_pool(pool_run):
    """It is growth in spite of the ten idle seconds before the failure, and is the pool's alone."""
    run = pool_run("cpu_leak_until_full")
    report = run.report()
    assert [place(each) for each in growing(report)] == [("mklcpu", line("LEAK"))]
    [failure] = report["out_of_memory"]
    assert (failure["diagnosis"], failure["leak"]) == ("exhausted", True)
    assert failure["limit_bytes"] == 128 * MIB and not failure["recoverable"]
    holder = failure["holders"][0]
    assert place(holder) == ("mklcpu", line("LEAK")) and holder["growing"]
    assert holder["bytes"] == approx(failure["in_use_bytes"], rel=0.12)
    assert failure["advice"][0].startswith("Stop the growth")
    assert "OUT OF MEMORY mklcpu could not allocate" in run.text()
    assert f"had piled up at pool_jobs.py:{line('LEAK')}." in run.text()
    assert "limit of mklcpu leaves no more room" in run.text()


@needs_doubles
def test_a_tensor_leak_on_the_gpu(pool_run):
    run = pool_run("gpu_leak")
    report = run.report()
    [finding] = growing(report)
    assert place(finding) == ("GPU_0_bfc", line("LEAK"))
    assert finding["bytes"] == approx(100 * MIB, rel=0.05)
    pool = memory(report, "GPU_0_bfc")
    last = pool["timeline"][-1]
    assert {"current": last["in_use_bytes"], "peak": pool["peak_bytes"]} == run.printed
    assert pool["timeline"][0]["in_use_bytes"] < last["in_use_bytes"] / 2
    assert not [warning for warning in report["warnings"] if "CUPTI" in warning]


@needs_doubles
def test_a_pool_with_no_limit_has_the_devices_room(pool_run):
    report = pool_run("gpu_async_leak").report()
    [finding] = growing(report)
    assert place(finding) == ("gpu_async_0", line("LEAK"))
    room = report["seconds_to_limit"] * finding["bytes_per_second"]
    assert room == approx((1024 - 800 - 100) * MIB, abs=20 * MIB)


@needs_doubles
def test_a_pool_that_reserves_far_more_than_it_uses(pool_run):
    run = pool_run("gpu_leak")
    pool = memory(run.report(), "GPU_0_bfc")
    assert pool["utilisation"] == approx(run.printed["peak"] / pool["reserved_bytes"])
    assert "nvidia-smi" in pool["note"] and "set_memory_growth" in pool["note"]
    assert pool["note"] in run.text()
    assert memory(pool_run("three_failures").report(), "GPU_1_bfc")["note"] is None


@needs_doubles
def test_the_index_of_a_large_pool_is_accounted_for(pool_run):
    report = pool_run("gpu_large").report()
    pool, footprint = memory(report, "GPU_0_bfc"), report["footprint"]
    assert footprint["kept_by_pools"] == approx(pool["reserved_bytes"] / 32, rel=0.1)
    assert footprint["other"] < footprint["kept_by_pools"] / 2
    assert "Its index takes 3" in pool["note"]
    assert "unseen-memory" not in [each["cause"] for each in report["findings"]]


@needs_doubles
def test_a_cuda_call_that_the_pool_left_no_room_for(pool_run):
    failure = failure_at(pool_run("gpu_leak").report(), "CUDA")
    assert (failure["memory"], failure["diagnosis"]) == ("cuda:0", "device-full")
    assert failure["device"]["unseen_bytes"] == 0
    assert failure["leak"] is False  # The pool would have been as large without its leak.
    assert "set_memory_growth" in advice(failure) and "nvidia-smi" not in advice(failure)


@needs_doubles
def test_a_fragmented_cpu_pool(pool_run):
    failure = failure_at(pool_run("three_failures").report(), "NO GAP")
    assert (failure["diagnosis"], failure["leak"], failure["op"]) == ("fragmented", False, "Fill")
    assert failure["largest_free_bytes"] < failure["requested_bytes"] == 8 * MIB
    assert place(failure["holders"][0]) == ("mklcpu", line("PIECES"))
    assert failure["holders"][0]["bytes"] == approx(30 * MIB, rel=0.02)


@needs_doubles
def test_a_working_set_that_is_too_large(pool_run):
    failure = failure_at(pool_run("three_failures").report(), "TOO MUCH")
    assert (failure["diagnosis"], failure["leak"]) == ("exhausted", False)
    assert place(failure["holders"][0]) == ("GPU_1_bfc", line("WEIGHTS"))
    assert all(word in advice(failure) for word in ["batch", "mixed precision", "memory_limit"])


@needs_doubles
def test_a_device_that_is_full_of_what_was_not_seen(pool_run):
    run = pool_run("three_failures")
    failure = failure_at(run.report(), "TAKEN")
    assert failure["diagnosis"] == "device-full"
    assert (failure["device"]["name"], failure["device"]["unseen_bytes"]) == ("cuda:1", 950 * MIB)
    assert "nvidia-smi" in advice(failure) and "TFMEMTRACE_CUPTI=1" in advice(failure)
    assert "+ not seen 950 MiB + free" in run.text()


@needs_doubles
def test_a_device_that_the_jobs_own_cuda_calls_have_filled(pool_run):
    failure = failure_at(pool_run("gpu_async").report(), "CROWDED OUT")
    assert failure["diagnosis"] == "device-full"
    assert place(failure["holders"][0]) == ("cuda:0", line("CUDA"))
    assert "nvidia-smi" not in advice(failure)


@needs_doubles
def test_repeats_are_folded(pool_run):
    failure = failure_at(pool_run("gpu_async").report(), "HUGE")
    assert (failure["diagnosis"], failure["count"]) == ("request-too-large", 3)


@needs_doubles
def test_scratch_space_that_is_refused_is_no_error(pool_run):
    run = pool_run("gpu_async")
    *errors, scratch = run.report()["out_of_memory"]
    assert [each["recoverable"] for each in errors] == [False, False]
    assert (scratch["recoverable"], scratch["count"]) == (True, 50)
    assert run.text().count("OUT OF MEMORY") == 2
    assert "Not errors bfc_cpu_allocator_for_gpu refused 50 requests" in run.text()


FILL_THE_DEVICE = """
    import ctypes, time
    def malloc(library, mib):
        return library.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(mib << 20))
    assert malloc(ctypes.CDLL("libcudart.so.12"), 900) == 0
    while not ctypes.CDLL("libnvidia-ml.so.1").NvmlDoubleReadings():
        time.sleep(0.01)
    assert malloc(ctypes.CDLL(None), 200) != 0
"""


@needs_doubles
@pytest.mark.parametrize("cupti", ["off", "on", "missing"])
def test_cupti_is_suggested_only_where_it_would_help(job, cupti):
    library = shutil.copy(LIBRARY, job.folder) if cupti == "missing" else LIBRARY
    settings = {"TFMEMTRACE_CUPTI": int(cupti != "off"), "LD_PRELOAD": library}
    job.python("-S", job.script(FILL_THE_DEVICE), **ON_DOUBLES, **settings)
    report = job.report()
    [failure] = report["out_of_memory"]
    assert failure["device"]["unseen_bytes"] == (0 if cupti == "on" else 900 * MIB)
    assert failure["leak"] is None  # The run is too short to tell.
    assert ("TFMEMTRACE_CUPTI" in advice(failure)) == (cupti == "off")
    assert any("CUPTI" in warning for warning in report["warnings"]) == (cupti == "missing")


@needs_doubles
def test_a_leak_is_to_blame_though_the_job_goes_on_with_a_full_device(job):
    script = job.script("""
        import ctypes, time
        ctypes.CDLL("libcudart.so.12")
        malloc, block = ctypes.CDLL(None).cudaMalloc, ctypes.c_void_p()
        while malloc(ctypes.byref(block), ctypes.c_size_t(16 << 20)) == 0:  # LEAK
            time.sleep(0.03)
        time.sleep(1.5)
    """)
    job.python(script, **ON_DOUBLES)
    report = job.report()
    [failure] = report["out_of_memory"]
    assert place(failure["holders"][0]) == ("cuda:0", *lines_marked(script))
    assert (failure["diagnosis"], failure["leak"]) == ("exhausted", True)
    assert memory(report, "cuda:0")["utilisation"] == 1
