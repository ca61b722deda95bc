"""The untouched bytes of each site follow its blocks and mappings, whatever becomes of those."""

import pytest
from facts import Facts
from harness import CHECKED_LIBRARY, MIB, PYTHON, Job


def untouched_at_end(job):
    """The facts of the largest trace, and each site that then has untouched bytes, with those."""
    facts = Facts(max(job.trace_files(), key=lambda path: path.stat().st_size))
    last = {row.site: row.kib for tick in facts.ticks() for row in tick.untouched}
    return facts, [(facts.sites[site], 1024 * kib) for site, kib in last.items() if kib]


@pytest.mark.parametrize("seed", range(3))
def test_mappings_that_are_cut_up_covered_and_moved(tmp_path, seed):
    job = Job(tmp_path, CHECKED_LIBRARY)
    script = job.script("""
        import ctypes, mmap, os, random, sys, time
        from ctypes import c_int, c_size_t, c_void_p
        libc, rng = ctypes.CDLL(None), random.Random(sys.argv[1])
        libc.mmap.restype = c_void_p
        libc.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_size_t]
        libc.mremap.argtypes = [c_void_p, c_size_t, c_size_t, c_int, c_void_p]
        libc.munmap.argtypes = [c_void_p, c_size_t]
        libc.prctl(41, 1, 0, 0, 0)  # PR_SET_THP_DISABLE
        PRIVATE, FIXED, MIB = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, 0x10, 2**20
        # The upper half of a free stretch would be the first that the kernel gives to others.
        base = libc.mmap(None, 4096 * MIB, 0, PRIVATE, -1, 0)
        libc.munmap(base, 4096 * MIB)
        libc.mmap(base, 128 * MIB, 3, PRIVATE | FIXED, -1, 0)
        states = ["untouched"] * 128
        for _ in range(150):
            at, count = rng.randrange(120), rng.randrange(1, 8)
            state = rng.choice(["untouched", "touched", "gone", "moved"])
            if state == "gone":
                libc.munmap(base + at * MIB, count * MIB)
            elif state != "moved":
                flags = PRIVATE | FIXED | mmap.MAP_POPULATE * (state == "touched")
                libc.mmap(base + at * MIB, count * MIB, 3, flags, -1, 0)
            elif states[at] != "gone":
                libc.mremap(base + at * MIB, MIB, MIB, 3, base + (at + count) * MIB)
                states[at + count], states[at] = states[at], "gone"
            if state != "moved":
                states[at : at + count] = [state] * count
            time.sleep(0.005)
        time.sleep(0.5)
        print(states.count("untouched"))
    """)
    expected = int(job.python(script, str(seed)).stdout) * MIB
    facts, sites = untouched_at_end(job)
    own = sum(size for site, size in sites if facts.line_in(site.python, script))
    assert own == pytest.approx(expected, abs=MIB / 4)


@pytest.mark.heavy
def test_a_tensor_that_leaves_a_pipeline_takes_its_untouched_bytes_along(job):
    script = job.script("""
        import os, time
        import tensorflow as tf
        def blank(index):
            block = tf.raw_ops.Empty(shape=[2**26 + tf.cast(index, tf.int32)], dtype=tf.uint8)
            with tf.control_dependencies([block]):
                return block, tf.numpy_function(lambda: time.sleep(0.5) or True, [], tf.bool)
        rows = iter(tf.data.Dataset.range(3).map(blank))
        kept = [next(rows) for _ in range(3)]
        time.sleep(0.5)
        os.kill(os.getpid(), 9)
    """)
    job.run(PYTHON, script, status=-9, TF_ENABLE_ONEDNN_OPTS="0")
    facts, sites = untouched_at_end(job)
    tensors = [(site, size) for site, size in sites if site.maker]
    assert {facts.line_in(site.receiver, script) for site, _ in tensors} == {9}
    assert sum(size for _, size in tensors) == pytest.approx(3 * 64 * MIB, rel=0.1)
