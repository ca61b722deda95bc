"""The sampler and its interval, the lock-free structures and the limit reader, each on its own."""

import math
import re
import signal
import statistics
from collections import defaultdict

import pytest
from harness import CHECKED_LIBRARY, LIBRARY, MIB, PROGRAMS, execute

KIB = 1024
GIB = 2**30


@pytest.mark.parametrize("case", ["ring", "rewind", "set", "slots", "emergency"])
def test_many_producers_under_thread_sanitizer(case):
    # ThreadSanitizer cannot start if addresses are very random, but a sandbox may forbid setarch.
    allowed = execute(["setarch", "-R", "true"], status=None).returncode == 0
    command = ["setarch", "-R"] * allowed + [PROGRAMS / "contend", case]
    assert execute(command, TSAN_OPTIONS="halt_on_error=1:atexit_sleep_ms=0").stderr == ""


@pytest.mark.parametrize("part", ["ring", "address_set", "ledger"])
def test_an_assertion_catches_misuse(part):
    done = execute([PROGRAMS / "break_invariant", part], status=-signal.SIGABRT)
    assert re.fullmatch(rf"tfmemtrace: assertion failed: .*/{part}\.\w+:\d+: .+\n", done.stderr)


def test_the_shipped_library_has_no_assertions():
    message = b"tfmemtrace: assertion failed"
    assert message in CHECKED_LIBRARY.read_bytes()
    assert message not in LIBRARY.read_bytes()


@pytest.mark.parametrize("intervals", [(64, 64), (16, 256), (256, 16)])
def test_estimates_are_unbiased_and_their_error_bars_hold(intervals):
    trials, sizes = 1000, [3000, 8192, 15000, 60000, 300000]
    output = execute([PROGRAMS / "draw_samples", trials, *(n * KIB for n in intervals), *sizes])
    draws = defaultdict(list)
    for line in output.stdout.splitlines():
        size, estimate, variance = map(int, line.split())
        draws[size].append((estimate - 1000 * size, variance * KIB**2))

    assert set(draws.pop(300000)) == {(0, 0)}  # At least the interval, so always recorded.
    for size in sizes[:-1]:
        errors, variances = zip(*draws[size], strict=True)
        stated = statistics.fmean(variances)
        assert abs(statistics.fmean(errors)) < 3.5 * math.sqrt(stated / trials)
        assert statistics.variance(errors) == pytest.approx(stated, rel=0.15)
        covered = sum(error**2 <= 4 * variance for error, variance in draws[size])
        assert covered / trials > 0.9  # Two standard errors.


def play(*stretches, swings=0, shows_in="all", as_phases=False):
    """The interval and the samples a second in each stretch of a job."""
    common = swings, shows_in, int(as_phases)
    stdin = "\n".join(" ".join(map(str, stretch + common)) for stretch in stretches)
    lines = execute([PROGRAMS / "adapt_interval"], stdin=stdin).stdout.splitlines()
    return [tuple(map(int, line.split())) for line in lines]


def test_samples_are_spent_while_the_job_grows():
    level, growing, level_again = play((20, 50, 0, 0), (20, 50, 1, 0), (20, 50, 0, 0))
    assert 35 <= level[1] <= 140 and 35 <= level_again[1] <= 140
    assert 400 <= growing[1] <= 1600


def test_a_busy_job_that_grows_keeps_a_useful_interval():
    assert play((20, 1000, 1, 0))[0][0] == 512 * KIB


def test_a_slow_leak_gets_samples_for_as_long_as_it_goes_on():
    leaking, stopped = play((600, 1000, 0.02, 0), (600, 1000, 0, 0))
    assert (leaking[0], stopped[0]) == (512 * KIB, 2 * MIB)


def test_a_working_sets_swings_are_no_growth_and_hide_none():
    _, level, leaking = play((900, 50, 0, 0), (600, 50, 0, 0), (600, 50, 0.2, 0), swings=50)
    assert level[1] <= 200 and leaking[1] >= 400


@pytest.mark.parametrize("swings", [2, 10, 50])
def test_swings_that_are_read_seldom_are_no_growth_and_hide_none(swings):
    level = (600, 50, 0, 0)
    _, before, leaking = play(level, level, (600, 50, 0.2, 0), swings=swings, shows_in="heap")
    assert before[1] <= 120 and leaking[1] >= 400


def test_a_late_phase_that_leaks_gets_samples_within_seconds():
    job = (600, 1000, 0, 0), (8, 1000, 4, 0)
    level, leaking = play(*job, swings=10, shows_in="heap", as_phases=True)
    assert (level[0], leaking[0]) == (2 * MIB, 512 * KIB)


@pytest.mark.parametrize("shows_in", ["heap", "old"])
def test_a_leak_that_does_not_raise_rss_gets_samples(shows_in):
    level, leaking = play((20, 1000, 0, 0), (21, 1000, 1, 0), shows_in=shows_in)
    assert (level[0], leaking[0]) == (2 * MIB, 512 * KIB)


def test_a_warm_up_is_soon_left_alone_and_a_rise_that_has_paused_is_not():
    start, warm_up, level = (2, 500, 50, 1), (0.2, 1000, 50, 0), (1, 1000, 0, 0)
    *_, after_first, _, after_second = play(start, warm_up, level, (0.6, 1000, 50, 0), level)
    assert (after_first[0], after_second[0]) == (2 * MIB, 512 * KIB)


def test_an_import_is_sampled_coarsely_even_in_a_lull():
    lull, burst, work = play((2, 1, 1, 1), (2, 500, 50, 1), (1, 5, 1, 0))
    assert lull[0] == burst[0] == 2 * MIB
    assert work[0] <= 64 * KIB


def read_limit(root, files):
    files = {"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\n", **files}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return tuple(map(int, execute([PROGRAMS / "print_limit", root]).stdout.split()))


RAM = (16 * GIB, 4 * GIB, False)
V2_MOUNT = "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V2 = {
    "proc/self/cgroup": "0::/job/step",
    "proc/self/mountinfo": f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{V2_MOUNT}",
    "cg/job/memory.max": 2 * GIB,
    "cg/job/memory.current": 900 * MIB,
    "cg/job/memory.stat": f"shmem 5\ninactive_file {200 * MIB}\nactive_file {100 * MIB}",
    "cg/job/step/memory.max": "max",
    "cg/job/step/memory.current": 50 * MIB,
}
# A container on a host with both versions. Its own group is the root of the mount.
V1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/",
    "proc/self/mountinfo": f"{V2_MOUNT}\n"
    "31 23 0:27 /other /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 23 0:28 /docker/abc /memory rw - cgroup cgroup rw,memory",
    "memory/memory.limit_in_bytes": 3 * GIB,
    "memory/memory.usage_in_bytes": 700 * MIB,
    "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {200 * MIB}",
}
SWAP = {"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\nSwapFree: 8388608 kB"}
LIMITS = {
    "no cgroup": ({}, RAM),
    "v2, set by an ancestor": (V2, (2 * GIB, 600 * MIB, True)),
    "v2, own is tighter": (V2 | {"cg/job/step/memory.max": GIB}, (GIB, 50 * MIB, True)),
    "v2, none": (V2 | {"cg/job/memory.max": "max"}, RAM),
    "v2, above RAM": (V2 | {"cg/job/memory.max": 64 * GIB}, RAM),
    "v2, namespace": (
        V2 | {"proc/self/cgroup": "0::/", "cg/memory.max": GIB, "cg/memory.current": MIB},
        (GIB, MIB, True),
    ),
    "v2, least room": (
        V2 | {"cg/job/step/memory.max": GIB, "cg/job/memory.current": 2200 * MIB},
        (2 * GIB, 1900 * MIB, True),
    ),
    "v2, RAM has less room": (
        V2 | {"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 1048576 kB"},
        (16 * GIB, 15 * GIB, False),
    ),
    "v2, throttled": (
        V2 | {"cg/job/memory.max": "max", "cg/job/memory.high": GIB},
        (GIB, 600 * MIB, True),
    ),
    "v2, slab": (
        V2 | {"cg/job/memory.stat": f"slab_reclaimable {500 * MIB}"},
        (2 * GIB, 400 * MIB, True),
    ),
    "v2, swap": (
        V2 | SWAP | {"cg/job/memory.swap.max": GIB, "cg/job/memory.swap.current": 100 * MIB},
        (3 * GIB, 700 * MIB, True),
    ),
    "v2, swap that the machine lacks": (
        V2 | {"cg/job/memory.swap.max": GIB},
        (2 * GIB, 600 * MIB, True),
    ),
    "v1, swap": (
        V1 | SWAP | {"memory/memory.memsw.limit_in_bytes": 4 * GIB},
        (4 * GIB, 500 * MIB, True),
    ),
    "v1, hidden parent": (
        V1
        | {
            "memory/memory.limit_in_bytes": 9223372036854771712,
            "memory/memory.stat": f"hierarchical_memory_limit {GIB}",
        },
        (GIB, 700 * MIB, True),
    ),
    "v1": (V1, (3 * GIB, 500 * MIB, True)),
    "v1, none": (V1 | {"memory/memory.limit_in_bytes": 9223372036854771712}, RAM),
    "garbage": ({"proc/self/cgroup": "::\n:\nx", "proc/self/mountinfo": "- - -"}, RAM),
}


@pytest.mark.parametrize("case", LIMITS)
def test_memory_limit(tmp_path, case):
    files, expected = LIMITS[case]
    assert read_limit(tmp_path, files) == expected
