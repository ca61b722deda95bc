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
        import ctypes, mmap, random, sys, time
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


def test_a_mapping_that_has_long_been_still_is_seen_to_fill_as_soon_as_rss_rises(job):
    script = job.script("""
        import ctypes, mmap, os, time
        reserved = [mmap.mmap(-1, 48 * 2**20, mmap.MAP_PRIVATE) for _ in range(4)]
        time.sleep(4)
        for each in reserved:
            ctypes.memset(ctypes.addressof(ctypes.c_char.from_buffer(each)), 1, len(each))
            time.sleep(0.5)
        os._exit(0)  # Before anything is unmapped.
    """)
    job.python(script, TFMEMTRACE_KEEPERS="0")  # RSS is not heeded during a walk.
    untouched, totals = {}, []
    for tick in Facts(job.trace_files()[0]).ticks():
        untouched |= {row.site: row.kib for row in tick.untouched}
        if tick.system.rss and sum(untouched.values()) > 40 * 1024:
            totals.append(tick.system.rss - tick.system.rss_files + sum(untouched.values()))
    # Pages only go from one term to the other.
    assert len(totals) > 10 and max(totals) - totals[len(totals) // 2] < 20 * 1024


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
        os._exit(0)
    """)
    job.run(PYTHON, script, TF_ENABLE_ONEDNN_OPTS="0")
    facts, sites = untouched_at_end(job)
    blanks = {op.id for op in facts.ops.values() if facts.texts[op.type] == "Empty"}
    tensors = [(site, size) for site, size in sites if site.op in blanks]
    assert {facts.line_in(site.receiver, script) for site, _ in tensors} == {9}
    assert sum(size for _, size in tensors) == pytest.approx(3 * 64 * MIB, rel=0.1)
