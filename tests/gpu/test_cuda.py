"""The CUDA hooks and the CUPTI library, on the doubles of the driver, the runtime and CUPTI."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest
from doubles import SCRIPTS, facts_of, failures, live_by_label, totals
from harness import DOUBLES, LIBRARY, ON_DOUBLES, PROGRAMS, execute, needs_doubles, tfmemtrace

pytestmark = needs_doubles

SIZE = 64 * 1024
PAGE = 2**21
ROUTES = {"hooks": ("hooks", 0), "cupti": ("hidden", 1), "both": ("hooks", 1)}
REAL_CUPTI = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_cupti/lib"


def make_calls(job, route, *scenarios, **env):
    binding, cupti = ROUTES[route]
    env = {**ON_DOUBLES, "TFMEMTRACE_CUPTI": cupti, "CUDA_DOUBLE_DEVICES": 2, **env}
    return job.python(SCRIPTS / "cuda_calls.py", binding, *scenarios, **env)


@pytest.mark.parametrize("route", ROUTES)
def test_each_form_counts_once_and_is_not_sampled(job, route):
    names = make_calls(job, route, "forms", TFMEMTRACE_SAMPLE="16M").stdout.split()
    facts = facts_of(job)
    expected = {("pinned" if "Host" in name else "cuda:0", name): SIZE for name in names}
    assert len(expected) >= 19
    assert live_by_label(facts) == expected
    on_device = SIZE * sum(memory == "cuda:0" for memory, _ in expected)
    device = totals(facts, "cuda:0")
    assert (device.in_use, device.peak_in_use, device.limit) == (on_device, on_device + SIZE, 2**30)
    assert "cuda" in facts.notes("AVAILABLE")


@pytest.mark.parametrize("route", ROUTES)
def test_pinned_memory_is_not_heap_too(job, route):
    make_calls(job, route, "forms", TFMEMTRACE_SAMPLE="16K")
    facts = facts_of(job)
    heap = [(facts.stack(site.python), size) for site, size in facts.live() if not site.memory]
    assert heap
    assert sum(size for stack, size in heap if stack and "Host" in stack[0].file) < SIZE


@pytest.mark.parametrize("route", ROUTES)
def test_virtual_memory_lives_while_it_has_a_handle_or_a_mapping(job, route):
    make_calls(job, route, "virtual")
    assert live_by_label(facts_of(job)) == {
        ("cuda:1", "held by its handle"): PAGE,
        ("cuda:0", "held by its mapping"): PAGE,
        ("cuda:0", "retained"): PAGE,
        ("pinned", "on the host"): PAGE,
    }


@pytest.mark.parametrize("route", ROUTES)
def test_an_async_block_is_where_its_pool_or_stream_is_and_a_node_is_no_block(job, route):
    make_calls(job, route, "streams")
    assert live_by_label(facts_of(job)) == {
        ("cuda:1", "its stream's"): SIZE,
        ("cuda:1", "default pool"): SIZE,
        ("cuda:1", "own pool"): SIZE,
        ("pinned", "host pool"): SIZE,
        ("cuda:0", "current pool"): SIZE,
        ("cuda:1", "after the capture"): SIZE,
    }


def test_the_report_says_that_cupti_stopped(job):
    make_calls(job, "cupti", "forms", "fatal")
    assert "CUPTI stopped after a fatal error" in job.text()


@pytest.mark.parametrize("route", ROUTES)
def test_a_context_takes_its_blocks_with_it(job, route):
    make_calls(job, route, "teardown")
    assert live_by_label(facts_of(job)) == {
        ("cuda:0", "outlives its context"): SIZE,
        ("cuda:1", "has another user"): SIZE,
    }


@pytest.mark.parametrize("route", ROUTES)
def test_calls_that_fail(job, route):
    make_calls(job, route, "mistakes")
    facts = facts_of(job)
    assert live_by_label(facts) == {("pinned", "wrongly freed"): SIZE}
    [failure] = failures(facts)
    assert (failure.requested, failure.device_free, failure.device_total) == (2**31, 2**30, 2**30)
    assert facts.stack(facts.sites[failure.site].python)[0].file == "too large"


def test_the_double_sends_every_callback_that_is_handled(job):
    scenarios = ["forms", "virtual", "streams", "teardown", "fatal"]
    done = make_calls(job, "cupti", *scenarios, CUPTI_DOUBLE_AUDIT=1)
    assert re.search(r"cupti double: [1-9]\d* enabled, 0 never sent", done.stderr)
    assert "TensorFlow's profiler and Nsight cannot" in done.stderr
    assert "cupti" in facts_of(job).notes("AVAILABLE")


def test_cupti_is_off_by_default(job):
    job.python(
        SCRIPTS / "cuda_calls.py", "hidden", "forms", TFMEMTRACE_SAMPLE="exact", **ON_DOUBLES
    )
    # The hook on mmap sees what the driver pins.
    assert {memory for memory, _ in live_by_label(facts_of(job))} == {"shared"}


def test_a_probe_finds_no_device_until_cuda_is_loaded(job):
    script = job.script("""
        import ctypes
        block = ctypes.c_void_p()
        for _ in range(2):
            print(ctypes.CDLL(None).cudaMalloc(ctypes.byref(block), ctypes.c_size_t(512)))
            ctypes.CDLL("libcudart.so.12", ctypes.RTLD_LOCAL)
    """)
    assert job.python(script, **ON_DOUBLES).stdout.split() == ["100", "0"]


@pytest.mark.parametrize("first_scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_each_library_reaches_its_own_runtime(job, first_scope):
    script = job.script(f"""
        import ctypes
        old = ctypes.CDLL("{PROGRAMS}/libplugin_11.so", ctypes.{first_scope})
        new = ctypes.CDLL("{PROGRAMS}/libplugin_12.so", ctypes.RTLD_LOCAL)
        print(old.WhichRuntime(), new.WhichRuntime(), old.WhichRuntime())
    """)
    assert job.python(script).stdout.split() == ["11", "12", "11"]


def why_no_cupti(job, source, **env):
    env = {**ON_DOUBLES, "TFMEMTRACE_CUPTI": 1, "TFMEMTRACE_SAMPLE": "exact", **env}
    done = job.python(job.script(source), **env)
    return facts_of(job).notes("UNAVAILABLE")["cupti"], done


def test_a_job_without_cuda_gets_neither_cuda_nor_cupti(job):
    why, done = why_no_cupti(job, "print(open('/proc/self/maps').read())")
    assert "did not initialise CUDA" in why
    assert "libtfmemtrace_cupti.so" in done.stdout
    assert not re.search("libcuda|libcupti|libnvidia", done.stdout)


def test_another_subscriber_is_named_and_left_alone(job):
    why, done = why_no_cupti(
        job,
        """
        import ctypes
        callback = ctypes.CFUNCTYPE(None)(lambda: None)
        cupti = ctypes.CDLL("libcupti.so.12")
        assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None) == 0
        assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
        """,
    )
    assert "one subscriber slot" in why and why in done.stderr


def test_another_injected_tool_is_left_alone(job):
    source = "import os; print(os.environ['CUDA_INJECTION64_PATH'])"
    why, done = why_no_cupti(job, source, CUDA_INJECTION64_PATH="/opt/nsight/libtool.so")
    assert "Nsight" in why and done.stdout == "/opt/nsight/libtool.so\n"


def test_a_missing_cupti_library_is_explained(job):
    alone = shutil.copy(LIBRARY, job.folder)
    assert "is not beside" in why_no_cupti(job, "pass", LD_PRELOAD=alone)[0]


def test_the_real_cupti_without_a_driver_leaves_the_job_alone(job):
    """The script stands in for cuInit. Where there is a driver, CUPTI starts instead."""
    script = job.script(f"""
        import ctypes, os
        ctypes.CDLL("{REAL_CUPTI}/libcupti.so.12")
        print(ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection())
    """)
    assert job.python(script, TFMEMTRACE_CUPTI=1, TFMEMTRACE_SAMPLE="exact").stdout == "1\n"
    facts = facts_of(job)
    if "cupti" not in facts.notes("AVAILABLE"):
        assert f"{REAL_CUPTI}/libcupti.so.12 answered CUPTI_" in facts.notes("UNAVAILABLE")["cupti"]


def test_pips_cupti_is_found_beside_the_jobs_packages(job):
    packages = job.folder / "site-packages"
    (packages / "nvidia/cu13/lib").mkdir(parents=True)
    shutil.copy(DOUBLES / "libcupti.so.12", packages / "nvidia/cu13/lib/libcupti.so.13")
    driver = shutil.copy(DOUBLES / "libcuda.so.1", packages)
    script = job.script(f"""
        import ctypes
        ctypes.CDLL("{driver}").cuInit(0)
        print(open("/proc/self/maps").read())
    """)
    done = job.python(script, TFMEMTRACE_CUPTI=1, TFMEMTRACE_SAMPLE="exact")
    assert f"{packages}/nvidia/cu13/lib/libcupti.so.13" in done.stdout
    assert "cupti" in facts_of(job).notes("AVAILABLE")


def test_pips_cupti_is_found_on_the_path_by_a_program_without_python(job):
    folder = job.folder / "venv/lib/python3.12/site-packages/nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (job.folder / "venv/bin").mkdir()
    shutil.copy(DOUBLES / "libcupti.so.12", folder / "libcupti.so.13")
    only_driver = Path(shutil.copy(DOUBLES / "libcuda.so.1", job.folder)).parent
    settings = {"LD_LIBRARY_PATH": only_driver, "PATH": f".::{job.folder}/venv/bin"}
    job.run(PROGRAMS / "cuda_leak", TFMEMTRACE_CUPTI=1, **settings)
    assert totals(facts_of(job), "cuda:0").in_use == 100 * PAGE


def test_no_stack_shows_our_own_callback(job):
    job.run(PROGRAMS / "cuda_leak", TFMEMTRACE_CUPTI=1, **ON_DOUBLES)
    text = tfmemtrace("report", "--stacks", job.traces).stdout
    assert "cuda_leak.cu" in text
    assert "tfmemtrace::" not in text and "subscriber.cc" not in text


def test_the_cupti_library_needs_only_glibc():
    command = ["readelf", "-d", LIBRARY.with_name("libtfmemtrace_cupti.so")]
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", execute(command).stdout)
    assert needed and set(needed) <= {"libc", "libdl", "libpthread", "libm", "ld"}
