"""At the size cap, old history gets coarser, and the whole run is still there."""

import copy
import itertools
import random
import signal
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
from facts import Chunk, Facts
from google.protobuf.internal.encoder import _VarintBytes
from harness import COMMAND, ENV, MIB, PROGRAMS, growing, lines_marked, wait_until
from numbered import total

KIB = 1024
LASTING, TICKS = 6, 1500
# Fields 1000 and 1001, which no release knows: a number, and a message.
UNKNOWN = b"\xc0\x3e\x07", b"\xca\x3e\x02\x08\x01"


def levels(by_site, **columns):
    sites = sorted(by_site)
    steps = [site - before for before, site in zip([0, *sites], sites, strict=False)]
    columns = {name: [pick(site) for site in sites] for name, pick in columns.items()}
    return dict(site_steps=steps, bytes=[by_site[site] for site in sites], **columns)


def define(chunk, site):
    chunk.texts.add(id=10**6 + site, value=b"file %d" % site)
    chunk.frames.add(id=2 * 10**6 + site, file=10**6 + site, line=1)
    chunk.frames.add(id=3 * 10**6 + site, caller=2 * 10**6 + site, line=2)
    chunk.sites.add(id=site, python=3 * 10**6 + site, memory=site % 2)


def random_run(seed):
    """Sites up to LASTING wander. Each tick has eight more, of a byte, for that tick only."""
    rng = random.Random(seed)
    first = Chunk(process=dict(run=b"run"))
    for site in range(1, LASTING + 1):
        define(first, site)
    yield first
    ids = itertools.count(LASTING + 1)
    brief = []
    for number in range(1, TICKS + 1):
        chunk = Chunk()
        time = 200 * number - rng.randrange(100)
        moved = rng.sample(range(1, LASTING + 1), 3)
        changes = {site: KIB * rng.randrange(100, 200 + number) for site in moved}
        gone, brief = brief, list(itertools.islice(ids, 8))
        for site in brief:
            define(chunk, site)
        changes |= dict.fromkeys(gone, 0) | dict.fromkeys(brief, 1)

        def some(site):
            return rng.randrange(100) * (site <= LASTING)

        columns = dict(blocks=changes.get, allocated_kib=some, below_kib=some, above_kib=some)
        tick = chunk.ticks.add(time=time, levels=levels(changes, **columns), cpu_time=number)
        tick.allocated_kib, tick.lost_bytes, tick.system.rss = rng.sample(range(1, 10**6), 3)
        tick.totals.add(memory=rng.randrange(2), in_use=number)
        tick.counts.add(kind=5, frame=2 * 10**6 + 1 + number % 2, change=rng.randrange(-3, 5))
        tick.system.oom_kills = number // 600
        if number % 7 == 0:
            tick.untouched.add(site=moved[0], kib=number % 3)
        if number % 37 == 0:
            high = {moved[0]: KIB * 5 * number, min(gone): 0}
            high = {site: size for site, size in high.items() if site % 2 == moved[0] % 2}
            tick.peaks.add(memory=moved[0] % 2, time=time - 1, levels=levels(high))
        if number % 11 == 0:
            tick.ages.youngest_class = 6 + number // 700
            row = dict(live_kib=[0] * 3 + [number], freed_kib=[0] * 3 + [5])
            tick.ages.rows.add(site=moved[0], **row)
        if number % 50 == 0:
            name = chunk.texts.add(id=4 * 10**6 + number, value=b"name %d" % time).id
            chunk.walks.add(time=time, sites=brief[1:2], references=[dict(name=name)])
        if number % 400 == 0:
            tick.failure.site, tick.failure.requested = brief[0], number
            chunk.notes.add(kind=1, time=time, name=b"mark")
            tick.MergeFromString(b"".join(UNKNOWN))
            chunk.MergeFromString(UNKNOWN[1])
        yield chunk


def rows(message):
    for index, site in enumerate(itertools.accumulate(message.site_steps)):
        names = ("bytes", "allocated_kib", "below_kib", "above_kib")
        yield site, *((getattr(message, name)[index:] or [0])[0] for name in names)


def replay(ticks, times):
    """What a reader knows at each of those times, and of the span since the one before."""
    live, sums, latest, peaks, envelopes = {}, Counter(), {}, defaultdict(tuple), {}

    def note_peak(memory, state, time):
        held = {site: size for site, size in state.items() if site % 2 == memory and size}
        peaks[memory] = max(peaks[memory], (sum(held.values()), -time, held), key=lambda p: p[:2])

    for tick in ticks:
        for peak in tick.peaks:
            at_peak = {site: size for site, size, *_ in rows(peak.levels)}
            note_peak(peak.memory, live | at_peak, peak.time)
        for site, size, allocated, below, above in rows(tick.levels):
            lower, higher = sorted([live.pop(site, 0), size])
            live |= {site: size} if size else {}
            sums[site] += allocated
            low, high = envelopes.get(site, (lower, higher))
            if site <= LASTING:
                low = min(low, max(0, lower - below * KIB))
                envelopes[site] = low, max(high, higher + above * KIB)
        for memory in range(2):
            note_peak(memory, live, tick.time)
        sums.update(allocated=tick.allocated_kib, lost=tick.lost_bytes)
        sums.update({("count", count.frame): count.change for count in tick.counts})
        latest |= {("totals", totals.memory): totals.in_use for totals in tick.totals}
        latest |= dict(rss=tick.system.rss, cpu=tick.cpu_time)
        latest |= {("untouched", row.site): row.kib for row in tick.untouched}
        for row in tick.ages.rows:
            classes = enumerate(row.live_kib, tick.ages.youngest_class)
            latest["ages", row.site] = {age: kib for age, kib in classes if kib}
            sums["freed", row.site] += sum(row.freed_kib)
        if tick.time in times:
            changed = {key: value for key, value in sums.items() if value}
            # A peak that a merged tick ends on has that tick's time.
            highs = {memory: (size, held) for memory, (size, _, held) in peaks.items()}
            yield copy.deepcopy((tick.time, live, changed, latest, highs, envelopes))
            envelopes.clear()


def compact(folder, chunks, rounds, late=0):
    """Compacts once for each number of ticks in `rounds`. The last `late` chunks come meanwhile."""
    fields = [b"\x0a"] * (len(chunks) - late) + [b"\x12"] * late
    stdin = b"".join(
        field + _VarintBytes(chunk.ByteSize()) + chunk.SerializeToString()
        for field, chunk in zip(fields, chunks, strict=True)
    )
    subprocess.run([PROGRAMS / "compact", folder, *map(str, rounds)], input=stdin, check=True)
    (trace,) = folder.iterdir()
    return Facts(trace)


def assert_sites_are_whole(facts):
    for site in facts.sites.values():
        assert [frame.file for frame in facts.stack(site.python)] == ["", f"file {site.id}"]
    assert all(frame.file in facts.texts for frame in facts.frames.values())


def test_a_definition_that_is_kept_by_mistake_is_whole(tmp_path):
    """So many sites are used that the Bloom filter takes some of the others for used too."""
    chunk = Chunk(process=dict(run=b"run"))
    for site in range(1, 20_000):
        define(chunk, site)
    used = dict.fromkeys(range(1, 20_000, 2), 1)
    chunk.ticks.add(time=1, levels=levels(used))
    facts = compact(tmp_path, [chunk], [20])
    assert set(used) < set(facts.sites)
    assert_sites_are_whole(facts)


def test_the_coarsest_ticks_keep_only_the_highest_of_the_brief_sites(tmp_path):
    chunk = Chunk(process=dict(run=b"run"))
    for site in range(1, 4001):
        define(chunk, site)
        changes = {site: KIB * (1000 if site % 500 == 250 else 1), site - 1: 0}
        changes.pop(0, None)
        chunk.ticks.add(time=site, levels=levels(changes))
    kept = set(compact(tmp_path, [chunk], [32]).sites)
    assert set(range(250, 4000, 500)) <= kept and len(kept) < 500


def test_pulses_are_dropped(tmp_path):
    chunks = [Chunk(ticks=[dict(time=2 * n)], pulse=dict(time=2 * n + 1)) for n in range(100)]
    facts = compact(tmp_path, [Chunk(process=dict(run=b"run")), *chunks], [20])
    assert facts.ticks()[-1].time == 198 and not facts.chunk.HasField("pulse")


@pytest.mark.parametrize("seed, rounds", [(1, [20]), (2, [200, 50, 10])])
def test_merged_ticks_say_what_the_old_ones_did(tmp_path, seed, rounds):
    chunks = list(random_run(seed))
    facts = compact(tmp_path, chunks, rounds, late=20)
    old, new = [tick for chunk in chunks for tick in chunk.ticks], facts.ticks()
    assert rounds[-1] / 2 < len(new) - 20 < 3 * rounds[-1] + 10
    assert new[0].time == old[0].time and new[-20:] == old[-20:]
    times = {tick.time for tick in new}
    assert list(replay(new, times)) == list(replay(old, times))

    def failures(ticks):
        return [(tick.time, tick.failure) for tick in ticks if tick.HasField("failure")]

    assert failures(new) == failures(old) != []
    assert {old[599].time, old[1199].time} <= times  # The kills.
    assert max(len(tick.untouched) for tick in new) <= LASTING
    assert max(tick.system.rss for tick in new) == max(tick.system.rss for tick in old)
    assert [note.time for note in facts.chunk.notes] == [time for time, _ in failures(old)]
    assert [facts.chunk.SerializeToString().count(field) for field in UNKNOWN] == [3, 6]

    used = {site for tick in new for part in [tick, *tick.peaks] for site, *_ in rows(part.levels)}
    walks = [walk for walk in facts.chunk.walks if walk.time <= old[-21].time]
    assert 3 <= len(walks) <= 9 and walks[-1] == chunks[1450].walks[0]
    for walk in walks:
        assert facts.texts[walk.references[0].name] == f"name {walk.time}"
        used |= set(walk.sites)
    assert used | {failure.site for _, failure in failures(new)} <= set(facts.sites)
    assert_sites_are_whole(facts)
    assert len(facts.sites) < 1.1 * len(used) + 20 < 8 * TICKS / 4
    assert len(facts.frames) < 2.2 * len(facts.sites) and len(facts.texts) < 1.2 * len(facts.sites)


CAP = 96 * KIB
# Fills its trace with new code that holds a block briefly, until a file called "stop" appears.
LEAKS = """
    import itertools, os, time
    kept = []
    def leak():
        kept.append(bytearray(70_000))  # LEAK
    def late():
        return bytearray(3_000_000)  # LATE
    late()
    for step in itertools.count():
        leak()
        held = [eval(compile("bytes(70_000)", os.urandom(20).hex(), "eval")) for _ in range(8)]
        time.sleep(0.02)
        if os.path.exists("stop"):
            break
    last = late()
    os._exit(0)
"""


def start_leaking(job):
    script = job.script(LEAKS)
    env = ENV | dict(LD_PRELOAD=str(job.library), TFMEMTRACE_DIR=str(job.traces))
    env |= dict(TFMEMTRACE_MAX_SIZE=str(CAP), TFMEMTRACE_SAMPLE="64K")
    process = subprocess.Popen([sys.executable, "-S", script], cwd=job.folder, env=env)
    wait_until(job.trace_files)
    return script, process


def await_compactions(job, count):
    (trace,) = job.trace_files()
    sizes = [0]

    def enough():
        sizes.append(trace.stat().st_size)
        assert sizes[-1] <= CAP
        return sum(later < size for size, later in itertools.pairwise(sizes)) >= count

    wait_until(enough)


def test_a_run_outlasts_its_cap_and_watch_follows_it(job):
    script, process = start_leaking(job)
    with process:
        try:
            command = [COMMAND, "watch", job.traces, "--interval", "500ms"]
            watch = subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, text=True)
            await_compactions(job, 3)
        finally:
            (job.folder / "stop").touch()
    (leak,), (late,) = lines_marked(script), lines_marked(script, "LATE")
    assert f"train.py:{late}" in watch.communicate(timeout=60)[0]
    (trace,) = job.traces.iterdir()
    facts = Facts(trace)
    assert facts.chunk.end.reason == 0 and total(facts, "lost_allocations") == 0
    # It was last defined before the first compaction.
    assert {facts.line_in(site.python, script) for site, _ in facts.live()} >= {leak, late}
    assert all(facts.stack(site.python) for site in facts.sites.values() if site.python)
    assert "?" not in {frame.file for id in facts.frames for frame in facts.stack(id)}
    report = job.report()
    assert report["complete"] and growing(report)[0]["location"]["line"] == leak
    assert {keeper["path"] for keeper in growing(report)[0]["kept_by"]} <= {"kept[…]"}


def test_a_kill_after_a_compaction_leaves_the_whole_run(job):
    script, process = start_leaking(job)
    with process:
        try:
            await_compactions(job, 1)
        finally:
            process.send_signal(signal.SIGKILL)
    facts = Facts(*job.trace_files())
    site, size = facts.live()[0]
    assert [facts.line_in(site.python, script)] == lines_marked(script) and size > MIB
    assert facts.chunk.process.pid == process.pid


def test_the_trace_ends_when_nothing_more_can_be_won(job):
    script = job.script("""
        import ctypes, os, time
        for number in range(3000):
            ctypes.CDLL(None).tfmemtrace_mark(os.urandom(50).hex().encode())
            if number % 20 == 0:
                try:
                    os.execv("/", ["/"])  # Waits for the writer.
                except OSError:
                    pass
    """)
    done = job.python("-S", script, TFMEMTRACE_MAX_SIZE=CAP)
    assert done.stderr.count("size cap") == 1
    (trace,) = job.traces.iterdir()
    assert 0.85 * CAP < trace.stat().st_size <= CAP
    assert Facts(trace).chunk.end.reason == 2 and len(Facts(trace).chunk.notes) > 1000
