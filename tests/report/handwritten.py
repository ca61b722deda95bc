"""Writes traces by hand, as docs/trace-format.md describes them."""

import struct
import zlib

import zstandard
from facts import Chunk
from harness import MIB, as_json, growing

MAGIC = b"\x89TFMT\r\n\x1a"
CHUNK_MAGIC = b"\xc7CHK"
HEADER = MAGIC + struct.pack("<I", 1)
LIMIT = 1024 * MIB
LEAK_LINE, LEVEL_LINE = 20, 10
TICKS = 100  # Ten a second.

_compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)


def framed(chunk):
    frame = _compressor.compress(chunk if isinstance(chunk, bytes) else chunk.SerializeToString())
    return CHUNK_MAGIC + struct.pack("<I", len(frame)) + frame


def write(path, chunks):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(HEADER + b"".join(map(framed, chunks)))
    return path


def text(chunk, value):
    """Defines a text, and returns its id."""
    value = value if isinstance(value, bytes) else value.encode()
    return chunk.texts.add(id=zlib.crc32(value) + 1, value=value).id


def definitions(file="/job/train.py", function="train", run="first", start=1000, pid=7):
    """Site 1 is at LEAK_LINE, and site 2 at LEVEL_LINE."""
    process = dict(run=run.encode(), host=b"node", pid=pid, start_unix_ms=1000 * start)
    chunk = Chunk(process=process)
    names = dict(file=text(chunk, file), function=text(chunk, function))
    chunk.frames.add(id=3, line=99, file=names["file"], function=text(chunk, "<module>"))
    for site, line in enumerate([LEAK_LINE, LEVEL_LINE], 1):
        chunk.frames.add(id=site, caller=3, line=line, **names)
        chunk.sites.add(id=site, python=site)
    return chunk


def called_through(*calls):
    """The leaking line calls each "file:function" of a library in turn."""
    first = definitions()
    for id, call in enumerate(calls, 4):
        file, function = f"/env/site-packages/{call}".split(":")
        names = dict(file=text(first, file), function=text(first, function))
        first.frames.add(id=id, caller=first.sites[0].python, line=1, **names)
        first.sites[0].python = id
    return first


def levels(by_site):
    sites = sorted(by_site)
    steps = [site - before for before, site in zip([0, *sites], sites, strict=False)]
    return dict(site_steps=steps, bytes=[by_site[site] for site in sites], blocks=[1] * len(sites))


def tick(number, by_site, **fields):
    live = sum(by_site.values()) // 1024
    system = dict(rss=live, usage=live, limit=LIMIT // 1024, cgroup_limit=True)
    fields = dict(levels=levels(by_site), system=system, allocated_kib=1024) | fields
    return Chunk(ticks=[dict(time=100 * number, **fields)])


def run_of(sizes, first=None, exits=True):
    """The chunks of a run in which `sizes(tick number)` gives each site's bytes."""
    ticks = [tick(number, sizes(number)) for number in range(TICKS + 1)]
    return [first or definitions(), *ticks, *([Chunk(end={})] if exits else [])]


def leaky(first=None, step=MIB, **options):
    return run_of(lambda number: {1: number * step, 2: 50 * MIB}, first, **options)


def steady(first=None, **options):
    return run_of(lambda _: {1: MIB, 2: 50 * MIB}, first, **options)


def report(*arguments, **options):
    return as_json("report", *arguments, **options)


def growing_lines(result):
    return [(finding["location"] or {}).get("line") for finding in growing(result)]


def named_everywhere(name):
    """A leak in a pool, with `name` in every place where a trace has text."""
    first = definitions(file=b"/job/" + name + b".py", function=name)
    for field in ("run", "host", "executable", "directory", "allocator"):
        setattr(first.process, field, name)
    named = text(first, name)
    first.modules.add(id=1, path=b"/lib/" + name, build_id=name)
    first.modules.add(id=2, path=b"/lib/packed" + name)
    symbols = [dict(function=name, file=name, line=1)]
    first.symbols.add(module=2, addresses=[dict(address=2, symbols=symbols)])
    first.ops.add(id=1, name=named, type=named)
    first.stages.add(id=1, kind=named, built_at=1)
    first.memories.add(id=1, name=named, kind="HOST_POOL")
    site = dict(memory=1, op=1, maker=1, holder=1, modules=[1, 2], addresses=[1, 2])
    first.sites[0].MergeFrom(type(first.sites[0])(**site))
    first.notes.add(kind="UNAVAILABLE", name=name, value=name)
    first.notes.add(kind="AVAILABLE", name=b"tensorflow", value=name)
    first.notes.add(kind="SETTING", name=b"SLURM_PROCID", value=name)
    for second in range(11):
        first.notes.add(kind="MARK", time=1000 * second, name=name)
    chunks = leaky(first)
    for chunk in chunks[1:-1]:
        chunk.ticks[0].totals.add(memory=1, in_use=MIB, peak_in_use=MIB, limit=200 * MIB)
    chunks[-2].ticks[0].failure.MergeFrom(type(chunks[-2].ticks[0].failure)(site=1, requested=MIB))
    return chunks
