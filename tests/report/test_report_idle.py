"""Time that is no work: a notebook that waits for its user, and imports that are slow."""

import pytest
from facts import Chunk
from handwritten import LEVEL_LINE, definitions, growing_lines, leaky, report, text, tick
from harness import MIB, growing

LAUNCHER = "/env/site-packages/ipykernel_launcher.py"
KERNEL, FIRST, SECOND = 10, 11, 12  # Sites, and the lines that they are on.
IMPORT, SCRIPT, NATIVE = 20, 2, 21


class Recording:
    """A trace with five ticks a second, whose sites say what they allocate."""

    def __init__(self, first):
        self.chunks, self.live, self.now = [first], {}, 0

    def work(self, seconds, site=None, keeps=0, churns=0, every=2):
        for _ in range(round(10 * seconds / every)):
            self.now += every
            if site:
                self.live[site] = self.live.get(site, 0) + keeps
            chunk = tick(self.now, self.live, allocated_kib=(keeps + churns) // 1024)
            made = [(keeps + churns) // 1024 * (each == site) for each in sorted(self.live)]
            chunk.ticks[0].levels.allocated_kib.extend(made)
            self.chunks.append(chunk)
        return self

    def wait(self, seconds):
        return self.work(seconds, every=2 if seconds < 100 else 20)

    def exit(self):
        return [*self.chunks, Chunk(end={})]


def kernel(with_op=(FIRST, SECOND)):
    first = definitions()
    first.ops.add(id=1, name=text(first, "fill"), type=text(first, "Fill"))
    files = {KERNEL: LAUNCHER, FIRST: "/tmp/ipykernel_7/1.py", SECOND: "/tmp/ipykernel_7/2.py"}
    for site, file in files.items():
        caller = KERNEL * (site != KERNEL)
        first.frames.add(id=site, caller=caller, line=site, file=text(first, file))
        first.sites.add(id=site, python=site, op=int(site in with_op))
    return Recording(first).work(1, KERNEL, churns=4096)


@pytest.mark.parametrize("before", [0, 7200])
@pytest.mark.parametrize("after", [0, 25, 7200])
def test_a_cells_leak_is_found_however_long_the_kernel_idles(trace, before, after):
    run = kernel().work(1, FIRST, churns=MIB).wait(before).work(8, SECOND, keeps=MIB)
    result = report(trace(run.wait(after).work(0.2, KERNEL, churns=65536).wait(after).exit()))
    assert growing_lines(result) == [SECOND]
    assert growing(result)[0]["bytes_per_second"] == pytest.approx(5 * MIB, rel=0.1)


def test_a_leaking_cell_that_is_run_twice_is_found(trace):
    run = kernel().work(8, FIRST, keeps=MIB).wait(600).work(8, FIRST, keeps=MIB).wait(600)
    (finding,) = growing(report(trace(run.exit())))
    assert finding["bytes_per_second"] == pytest.approx(5 * MIB, rel=0.1)


@pytest.mark.parametrize("period", [3, 30])
def test_a_loop_that_sleeps_keeps_its_true_rate(trace, period):
    run = kernel()
    for _ in range(30):
        run.work(0.2, FIRST, keeps=3 * MIB).wait(period - 0.2)
    (finding,) = growing(report(trace(run.wait(600).exit())))
    assert finding["bytes_per_second"] == pytest.approx(3 * MIB / period, rel=0.15)


@pytest.mark.parametrize("worked", [0, 1, 20])
def test_a_cell_that_loads_once_is_no_leak(trace, worked):
    run = kernel().work(worked, FIRST, churns=MIB).wait(60).work(0.4, SECOND, keeps=200 * MIB)
    assert growing_lines(report(trace(run.wait(600).exit()))) == []


def test_a_cell_that_reads_files_without_tensorflow_is_no_leak(trace):
    run = kernel([FIRST]).work(1, FIRST, churns=MIB).work(8, SECOND, keeps=4 * MIB).wait(600)
    assert [finding["verdict"] for finding in report(trace(run.exit()))["findings"]] == ["plateau"]


def test_python_objects_that_a_training_cell_keeps_are_a_leak(trace):
    run = kernel([FIRST])
    for _ in range(20):
        run.work(0.2, FIRST, churns=MIB).work(0.2, SECOND, keeps=4 * MIB)
    assert growing_lines(report(trace(run.wait(600).exit()))) == [SECOND]


def test_data_that_later_cells_work_on_is_no_leak(trace):
    run = kernel().work(5, FIRST, keeps=4 * MIB).wait(600).work(5, SECOND, churns=MIB).wait(600)
    assert [finding["verdict"] for finding in report(trace(run.exit()))["findings"]] == ["plateau"]


def test_a_kernel_that_leaks_outside_its_cells_is_not_idle(trace):
    run = kernel().work(2, FIRST, churns=MIB).work(60, KERNEL, keeps=MIB)
    assert report(trace(run.exit()))["verdict"] == "growing"


def slow_import(sample):
    """It stands still from 2 to 10 s, and keeps nothing more from 12 to 18 s."""
    first = definitions()
    importlib = text(first, "<frozen importlib._bootstrap>")
    first.frames.add(id=IMPORT, caller=3, file=importlib, function=text(first, "_find_and_load"))
    first.sites.add(id=IMPORT, python=IMPORT)
    first.sites.add(id=NATIVE)
    first.ticks.add(sample_interval=sample)
    run = Recording(first).work(2, IMPORT, keeps=8 * MIB).wait(8).work(2, IMPORT, keeps=8 * MIB)
    run.work(0.2, NATIVE, keeps=sample).wait(0.8)
    for _ in range(5):
        run.work(0.8, churns=64 * sample).work(0.2, IMPORT, churns=sample)
    return run


@pytest.mark.parametrize("sample", [MIB // 16, 2 * MIB])
@pytest.mark.parametrize(
    ("until", "verdict"),
    [(8, "inconclusive"), (17, "inconclusive"), (18.4, "inconclusive"), (25, "steady")],
)
def test_a_slow_import_is_not_work(trace, sample, until, verdict):
    path = trace(slow_import(sample).work(10, SCRIPT, churns=4 * MIB).exit())
    assert report(path, "--to", until)["verdict"] == verdict


def test_blocks_that_no_site_shows_are_work(trace):
    assert report(trace(slow_import(MIB).work(5, churns=20 * MIB).chunks))["verdict"] == "steady"
    run = kernel().work(5, FIRST, keeps=4 * MIB).wait(600).work(5, churns=20 * MIB).wait(600)
    assert [finding["verdict"] for finding in report(trace(run.exit()))["findings"]] == ["plateau"]


def test_a_job_that_allocates_nothing_is_steady_once_it_has_exited(trace):
    run = slow_import(MIB).wait(10)
    assert report(trace(run.chunks))["verdict"] == "inconclusive"
    assert report(trace(run.exit()))["verdict"] == "steady"


@pytest.mark.parametrize(
    ("capacity", "leaks", "causes"), [(400, 0, []), (800, 0, ["pages-touched"]), (400, 10, [None])]
)
def test_an_array_that_is_full_has_not_merely_paused(trace, capacity, leaks, causes):
    """400 MiB are written in two seconds, beside any leak of that line, and then the job waits."""
    first = definitions()
    first.sites.add(id=NATIVE, python=SCRIPT, modules=[0], addresses=[1])
    run = Recording(first).wait(0.2).work(0.2, SCRIPT, keeps=capacity * MIB)
    run.work(2, NATIVE, keeps=leaks * MIB).wait(8)
    for number, chunk in enumerate(run.chunks[2:]):
        written = min(40 * number, 400)
        chunk.ticks[0].untouched.add(site=SCRIPT, kib=(capacity - written) * 1024)
        chunk.ticks[0].system.rss -= (capacity - written) * 1024
        chunk.ticks[0].cpu_time = 5 * written
    findings = growing(report(trace(run.exit())))
    assert [each["cause"] for each in findings] == causes
    if leaks:
        assert findings[0]["bytes"] == pytest.approx(10 * leaks * MIB, rel=0.15)


def test_an_array_that_is_copied_into_ever_larger_ones_is_not_full(trace):
    run = Recording(definitions()).wait(0.2)
    for step in range(20):
        run.work(0.2, SCRIPT, keeps=20 * MIB, churns=20 * step * MIB)
    run.chunks[-1].ticks[0].untouched.add(site=SCRIPT, kib=300 * 1024)
    run.wait(0.2).chunks[-1].ticks[0].untouched.add(site=SCRIPT, kib=0)
    assert len(growing(report(trace(run.wait(20).exit())))) == 1


def test_a_leak_is_not_called_an_array_because_its_line_freed_untouched_ones(trace):
    first = definitions()
    first.sites.add(id=NATIVE, python=SCRIPT, modules=[0], addresses=[1])
    run = Recording(first).work(0.2, SCRIPT, keeps=900 * MIB).work(4, NATIVE, keeps=4 * MIB)
    run.chunks[1].ticks[0].untouched.add(site=SCRIPT, kib=900 * 1024)
    run.work(0.2, SCRIPT, keeps=-800 * MIB, churns=800 * MIB)
    run.chunks[-1].ticks[0].untouched.add(site=SCRIPT, kib=100 * 1024)
    (finding,) = growing(report(trace(run.work(4, NATIVE, keeps=4 * MIB).exit())))
    assert finding["cause"] is None


def test_a_busy_start_does_not_hide_the_line_that_opens_sessions(trace):
    first = definitions()
    file = text(first, "/env/site-packages/tensorflow/python/client/session.py")
    first.frames.add(id=4, caller=1, line=1, file=file)
    first.sites[0].python = 4
    chunks = leaky(first)
    chunks[2].ticks[0].allocated_kib = 4096 * 1024  # Beside it, all the rest looks idle.
    for chunk in chunks[1:-1]:
        chunk.ticks[0].counts.add(kind="LIVE_SESSIONS", frame=2, change=1)
    assert growing_lines(report(trace(chunks))) == [LEVEL_LINE]


@pytest.mark.parametrize(("seconds", "causes"), [(1, ["last-allocation"]), (8, [])])
def test_a_line_that_never_touches_its_blocks_has_no_surge_at_a_kill(trace, seconds, causes):
    run = Recording(definitions()).work(9 - seconds, SCRIPT, churns=MIB)
    start = len(run.chunks)
    run.work(seconds, SCRIPT, keeps=60 * MIB, churns=MIB)
    for number, chunk in enumerate(run.chunks[start:], 1):
        chunk.ticks[0].untouched.add(site=SCRIPT, kib=60 * number * 1024)
        chunk.ticks[0].system.rss -= 60 * number * 1024
    assert [each["cause"] for each in growing(report(trace(run.chunks)))] == causes
