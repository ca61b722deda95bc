"""Small files that ask for much. Each gets a refusal or a report in 1 GiB and little CPU time."""

import itertools
import struct

import pytest
import zstandard
from facts import Chunk
from handwritten import (
    CHUNK_MAGIC,
    HEADER,
    LEAK_LINE,
    definitions,
    framed,
    growing_lines,
    leaky,
    levels,
    report,
    run_of,
    text,
    tick,
)
from harness import COMMAND, MIB, execute, refusal

LONG = b"x" * 4097
# The CPU limit is many times what any of these takes, and far below what a quadratic loop would.
CAPPED = ["prlimit", f"--as={1024 * MIB}", "--cpu=20", COMMAND, "report"]


def capped(path, *options, status=None):
    assert path.stat().st_size < 2 * MIB
    return execute([*CAPPED, path, *options], status=status)


def full_of(chunk):
    """The largest chunk that repeats this one."""
    one = chunk.SerializeToString()
    return one * (4 * MIB // len(one))


def many_sites(count, first=10):
    return Chunk(sites=[dict(id=id, python=id) for id in range(first, first + count)])


def rows(count, step, number=1):
    return Chunk(ticks=[dict(time=number, levels=dict(site_steps=[step] * count))])


def packed(**symbol):
    count = symbol.pop("count", 1)
    return Chunk(symbols=[dict(module=1, addresses=[dict(symbols=[symbol] * count)])])


def long_names():
    for first in range(0, 60_000, 1000):
        yield Chunk(texts=[dict(id=first + n, value=LONG[:4096]) for n in range(1000)])


REFUSED = {
    "native stack": (lambda: [Chunk(sites=[dict(addresses=[1] * 129)])], "stack depth"),
    "inlined calls": (lambda: [packed(count=65)], "stack depth"),
    "text": (lambda: [Chunk(texts=[dict(value=LONG)])], "length of a name"),
    "host": (lambda: [Chunk(process=dict(host=LONG))], "length of a name"),
    "module": (lambda: [Chunk(modules=[dict(path=LONG)])], "length of a name"),
    "note": (lambda: [Chunk(notes=[dict(name=LONG)])], "length of a name"),
    "symbol": (lambda: [packed(function=LONG)], "length of a name"),
    "memory": (lambda: [Chunk(memories=[dict(id=256)])], "pools and devices"),
    "memory of a site": (lambda: [Chunk(sites=[dict(memory=2**32 - 1)])], "pools and devices"),
    "totals": (lambda: [Chunk(ticks=[dict(totals=[dict(memory=256)])])], "pools and devices"),
    "time of a pulse": (lambda: [Chunk(pulse=dict(time=2**63))], "length of a run"),
    "time": (lambda: [Chunk(ticks=[dict(time=2**63)])], "length of a run"),
    "empty messages": (
        lambda: [full_of(Chunk(**{field: [{}]})) for field in ("ticks", "sites", "notes")] * 4,
        "decompression",
    ),
    "unparsable chunks": (lambda: [full_of(Chunk(ops=[{}]))[:-1]] * 50, "decompression"),
    "long names": (long_names, "decompression"),
    "scattered ids": (lambda: [rows(4_000_000, 127)], "sites, frames and names"),
    "busy sites": (
        lambda: [many_sites(50_000, 1), *(rows(50_000, 1, n) for n in range(200))],
        "sites, frames and names",
    ),
    "symbols": (
        lambda: [
            Chunk(symbols=[dict(module=1, addresses=[dict(symbols=[{}] * 64)])]).SerializeToString()
            * 30_000
        ],
        "sites, frames and names",
    ),
    "failures": (
        lambda: [
            many_sites(20_000),
            *[Chunk(ticks=[dict(failure=dict(requested=n)) for n in range(1000)])] * 20,
        ],
        "failed allocations",
    ),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_trace_past_a_limit_is_refused(trace, kind):
    chunks, limit = REFUSED[kind]
    line = refusal(capped(trace([definitions(), *chunks()])))
    assert "exceeds the limit on" in line and limit in line


def chunk_of(frame, size=None):
    return CHUNK_MAGIC + struct.pack("<I", size or len(frame)) + frame


@pytest.mark.parametrize("size", [MIB, 4 * MIB])
def test_endless_false_headers_are_refused(tmp_path, size):
    path = tmp_path / "false.tfmt"
    path.write_bytes(HEADER + chunk_of(b"", size) * 200_000)
    assert "limit on damaged chunks" in refusal(capped(path))


@pytest.mark.parametrize("kind", ["large", "large when decompressed", "of unknown size"])
def test_an_oversized_chunk_is_skipped_as_damage(tmp_path, kind):
    compressor = zstandard.ZstdCompressor(write_content_size=kind != "of unknown size")
    frame = compressor.compress(full_of(Chunk(ops=[{}])) + Chunk(ops=[{}]).SerializeToString())
    parts = [framed(chunk) for chunk in leaky()]
    parts.insert(50, chunk_of(frame, 2**32 - 1 if kind == "large" else None))
    path = tmp_path / "large.tfmt"
    path.write_bytes(HEADER + b"".join(parts))
    shown = capped(path, status=0).stdout
    assert shown.startswith("GROWING") and "damaged in 1 place" in shown


def cycles():
    first = definitions()
    first.frames[0].caller = 1
    first.stages.add(id=1, consumer=1)
    first.sites[0].holder = 1
    return leaky(first)


def deep_stack():
    first = definitions()
    first.frames.extend(Chunk(frames=[dict(id=n, caller=n + 1) for n in range(10, 90_000)]).frames)
    first.frames[0].caller = 10
    return leaky(first)


def colliding_ids():
    # libstdc++ hashes an integer to itself, and has this many buckets for 85,230 keys or more.
    frames = [dict(id=172_933 * n) for n in range(1, 170_000)]
    return [Chunk(frames=frames), *leaky()]


def lines(first, count, **fields):
    """Sites from 10 on, each on a line of its own."""
    for id in range(10, 10 + count):
        first.frames.add(id=id, line=100 + id, file=first.frames[0].file)
        first.sites.add(id=id, python=id, **fields)
    return first


def many_lines():
    first = lines(definitions(), 40_000)
    first.ticks.add(levels=levels(dict.fromkeys(range(10, 40_010), 100)))
    ticks = (tick(n, {1: n * MIB}) for n in range(500))
    return [first, *ticks, Chunk(end={})]


def many_stages_and_counts():
    first = definitions()
    kind = text(first, "Map")
    for id in range(1, 30_000):
        first.stages.add(id=id, consumer=id - 1, kind=kind)
    first.sites[0].holder = 1
    first.ticks.add(counts=[dict(kind="STEPS", frame=id, change=1) for id in range(50_000)])
    return leaky(first)


@pytest.mark.parametrize(
    "chunks", [cycles, deep_stack, colliding_ids, many_lines, many_stages_and_counts]
)
def test_a_leak_is_found_among_awkward_definitions(trace, chunks):
    shown = capped(trace(chunks()), "--stacks", "--peak", "--top", 0, status=0).stdout
    assert shown.startswith("GROWING") and f"train.py:{LEAK_LINE}" in shown
    assert ("other events were lost" in shown) == (chunks is many_stages_and_counts)


def test_thousands_of_leaks_in_a_long_pipeline_get_a_report(trace):
    first = lines(definitions(), 3000, maker=1)
    for id in range(1, 4000):
        first.stages.add(id=id, consumer=id - 1)
    first.ticks.add(counts=[dict(kind="STEPS", frame=id, change=1) for id in range(10, 3010)])
    chunks = run_of(lambda n: dict.fromkeys(range(10, 3010), MIB * n) if n % 4 == 0 else {}, first)
    for site in first.sites[2:5]:
        site.holder = 1
    assert capped(trace(chunks), "--top", 0, status=0).stdout.startswith("GROWING")


def test_a_site_that_is_defined_ever_anew_is_one_site(trace):
    chunks = [definitions()]
    for number, id in zip(range(1000), itertools.count(10), strict=False):
        chunks += [Chunk(sites=[dict(id=id, python=1)]), tick(number, {id - 1: MIB, id: 3 * MIB})]
    result = report(trace([*chunks, Chunk(end={})]))
    assert growing_lines(result) == [LEAK_LINE]
    assert result["peaks"][0]["holders"][0]["bytes"] == 1002 * MIB
