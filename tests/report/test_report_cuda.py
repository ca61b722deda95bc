"""What NVIDIA's libraries and JAX do on a real GPU, and the doubles do not."""

import pytest
from handwritten import LEAK_LINE, definitions, growing_lines, report, run_of, steady, text
from harness import MIB, growing

GIB = 1024 * MIB
CALLS = 100


def with_calls_into(library):
    """Sites from 3 on are at LEAK_LINE, each under another function of the library."""
    first = definitions()
    first.modules.add(id=1, path=f"/lib/{library}".encode())
    for call in range(CALLS + 1):
        first.sites.add(id=3 + call, python=1, modules=[1], addresses=[1 + call])
    return first


def ever_new_calls(number):
    return {3 + call: 2 * MIB for call in range(number + 1)}


@pytest.mark.parametrize("library", ["libcuda.so.580.178.04", "libcublasLt.so.13"])
def test_cuda_that_loads_one_thing_after_another_may_be_starting(trace, library):
    result = report(trace(run_of(ever_new_calls, with_calls_into(library))))
    assert result["verdict"] == "inconclusive" and "may be start-up" in result["summary"]


def test_other_libraries_get_no_such_doubt(trace):
    result = report(trace(run_of(ever_new_calls, with_calls_into("libparser.so"))))
    assert growing_lines(result) == [LEAK_LINE]


def test_a_leak_in_cuda_is_not_called_python_objects(trace):
    chunks = run_of(lambda number: {3: number * MIB}, with_calls_into("libnccl.so.2"))
    for chunk in chunks[1:-1]:
        chunk.ticks[0].levels.allocated_kib.append(1024)
    [finding] = growing(report(trace(chunks)))
    assert finding["title"].startswith("CUDA's own host memory")
    assert "reference" not in finding["advice"]


@pytest.mark.parametrize(
    ("library", "held", "verdict"),
    [
        ("xla_cuda_plugin.so", 60 * GIB, "inconclusive"),
        ("xla_cuda_plugin.so", 2 * GIB, "steady"),
        ("libtorch_cuda.so", 60 * GIB, "steady"),
    ],
)
def test_jaxs_pool_hides_what_is_in_it(trace, library, held, verdict):
    first = with_calls_into(library)
    first.memories.add(id=1, name=text(first, "cuda:0"), kind="DEVICE")
    chunks = steady(first)
    reading = dict(device_used=held, device_own=held, device_unrecorded=held)
    chunks[3].ticks[0].totals.add(memory=1, limit=80 * GIB, device_free=80 * GIB - held, **reading)
    result = report(trace(chunks))
    assert result["verdict"] == verdict
    assert ("XLA_PYTHON_CLIENT_ALLOCATOR" in result["summary"]) == (verdict != "steady")
