"""tfmemtrace.start(), in processes that were started without the preload."""

import os
import sys

import pytest
from facts import Facts
from harness import (
    COMMAND,
    ENV,
    FIXED_INTERVAL,
    MIB,
    PACKAGES,
    execute,
    growing,
    lines_marked,
)

# The package finds the library through the command.
PACKAGE = {"PYTHONPATH": PACKAGES, "PATH": f"{COMMAND.parent}{os.pathsep}{ENV['PATH']}"}


def run(job, source, python=sys.executable, **env):
    job.path = job.script(source)
    return job.run(python, job.path, **{"LD_PRELOAD": "", **PACKAGE, **FIXED_INTERVAL, **env})


def bytes_by_line(job):
    (trace,) = job.trace_files()
    facts = Facts(trace)
    sizes = {}
    for site, size in facts.live(facts.time_of("end")):
        line = facts.line_in(site.python, job.path.name)
        sizes[line] = sizes.get(line, 0) + size
    return sizes


BLOCKS = """
    import time, tfmemtrace
    earlier = bytearray(64 << 20)
    tfmemtrace.start()
    tfmemtrace.start()
    import mmap, zlib  # Libraries that load afterwards are redirected too.
    kept = [bytearray(1 << 20) for _ in range(16)]  # KEPT
    mapped = mmap.mmap(-1, 16 << 20, mmap.MAP_PRIVATE); mapped.write(earlier[: 16 << 20])  # KEPT
    small = [bytes(223) for _ in range(1 << 16)]  # KEPT
    for _ in range(100):
        zlib.compress(bytearray(1 << 20))  # FREED
    time.sleep(0.3)
    tfmemtrace.mark("end")
    time.sleep(0.3)
"""


# Debian's Python is not position-independent, and binds its calls lazily.
@pytest.mark.parametrize(
    "python, preload",
    [(sys.executable, ""), ("/usr/bin/python3", ""), (sys.executable, "libjemalloc.so.2")],
)
def test_blocks_count_from_the_start_on(job, python, preload):
    run(job, BLOCKS, python, LD_PRELOAD=preload)
    sizes = bytes_by_line(job)
    for line in lines_marked(job.path, "KEPT"):
        assert sizes[line] == pytest.approx(16 * MIB, rel=0.4)
    assert sizes.get(lines_marked(job.path, "FREED")[0], 0) < MIB
    assert sum(sizes.values()) < 64 * MIB


def test_it_is_harmless_under_the_preload(job):
    run(job, BLOCKS, LD_PRELOAD=job.library)
    assert sum(bytes_by_line(job).values()) > 96 * MIB
    assert "earlier memory" not in job.text()


def test_it_says_if_the_library_is_missing(job):
    done = execute(
        [sys.executable, "-c", "import tfmemtrace; tfmemtrace.start()"],
        status=1,
        **{**PACKAGE, "PATH": job.folder},
    )
    assert "RuntimeError: tfmemtrace cannot start: " in done.stderr
    assert "libtfmemtrace.so is missing" in done.stderr


BUFFER = """
    import collections, time, tfmemtrace
    buffer = collections.deque((bytearray(1 << 18) for _ in range(700)), maxlen={length})
    tfmemtrace.start()
    for _ in range(600):
        buffer.append(bytearray(1 << 18))  # LEAK
        time.sleep(0.008)
"""


def test_a_leak_is_named(job):
    run(job, BUFFER.format(length=None))
    (finding,) = growing(job.report())
    assert [finding["location"]["line"]] == lines_marked(job.path)


@pytest.mark.heavy
def test_an_enqueue_whose_kernel_is_older_is_in_the_trace(job):
    source = """
        import tensorflow as tf, tfmemtrace
        queue = tf.queue.FIFOQueue(2, [tf.float32])
        queue.enqueue(1.0)
        tfmemtrace.start()
        queue.enqueue(1.0)
    """
    run(job, source, TFMEMTRACE_SAMPLE="8M")
    (facts,) = map(Facts, job.trace_files())
    assert "QueueEnqueueV2" in {facts.texts[op.type] for op in facts.ops.values()}


def test_the_library_leaves_room_in_static_tls(job):
    """glibc has about 1,100 bytes for all the libraries that need theirs after start-up."""
    headers = execute(["readelf", "-lW", job.library]).stdout.splitlines()
    (size,) = (int(line.split()[5], 16) for line in headers if line.split()[:1] == ["TLS"])
    assert size <= 320
